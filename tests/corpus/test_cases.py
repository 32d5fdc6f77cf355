import gzip
import io
import re
import zipfile

from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from ptformat_conformance.model.corpus import frozen_corpus, read_json
from ptformat_conformance.model.expectations import expectation

CORPUS = frozen_corpus()
CASES = CORPUS.cases()
LOCAL_TRACES = re.compile(rb"/(root|home|tmp|work|Users)/|site-packages|torch/nn/modules|F\.conv2d\(")


def validator(name):
    schemas = [(path.name, Resource.from_contents(read_json(path))) for path in (CORPUS.root / "schemas").iterdir()]
    return Draft202012Validator(read_json(CORPUS.root / "schemas" / name), registry=Registry().with_resources(schemas))


def files_of(case):
    return [path for path in case.path.rglob("*") if path.is_file()] if case.path.is_dir() else [case.path]


def unpacked(data, depth=0):
    """The bytes, and whatever is compressed inside them."""
    yield data
    try:
        if data.startswith(b"\x1f\x8b"):
            yield gzip.GzipFile(fileobj=io.BytesIO(data)).read(1 << 20)
        elif depth < 2:
            archive = zipfile.ZipFile(io.BytesIO(data))
            for member in archive.infolist():
                if member.compress_type:
                    yield from unpacked(archive.open(member).read(1 << 20), depth + 1)
    except Exception:  # Many cases are broken on purpose.
        return


def without_value(case):
    expect = {"expect": {"tensors": case.expect["tensors"]}} if case.expect else {}
    return case.data | expect


def test_every_case_follows_the_schema():
    case_schema = validator("case.json")
    assert [(case.id, e.message) for case in CASES for e in case_schema.iter_errors(without_value(case))] == []


def test_a_sample_of_every_type_of_value_follows_the_schema():
    # Validating every tree takes a minute; the judge reads them all in any case.
    value_schema, samples = validator("value.json"), {}
    for case in CASES:
        text = (CORPUS.root / f"{case.id}.json").read_text()
        if "value" in case.expect and len(text) < 20_000:
            samples.setdefault(frozenset(re.findall(r'"(?:type|kind)": "\w+"', text)), case)
    assert len(samples) > 30
    assert [(c.id, e.message) for c in samples.values() for e in value_schema.iter_errors(c.expect["value"])] == []


def test_the_schema_refuses_a_case_without_a_twin():
    faulty = dict(next(case for case in CASES if case.verdict == "reject").data)
    del faulty["twin"]
    assert not validator("case.json").is_valid(faulty)


def test_every_file_belongs_to_a_case():
    owned = {path for case in CASES for path in (*files_of(case), CORPUS.root / f"{case.id}.json")}
    present = {path for path in CORPUS.root.glob("*/**/*") if path.is_file() and path.parent.name != "schemas"}
    assert present == owned


def test_cases_cite_real_rules_and_profiles():
    assert [(c.id, rule) for c in CASES for rule in c.data["rules"] if rule not in CORPUS.rules] == []
    assert {case.profile for case in CASES} <= set(CORPUS.profiles)


def test_a_twin_is_a_valid_case_of_the_same_profile():
    for case in CASES:
        if case.verdict in ("reject", "contain"):
            twin = CORPUS.case(case.data["twin"])
            assert twin.verdict in ("load", "either"), case.id
            assert twin.profile == case.profile, case.id


def test_no_two_cases_have_the_same_input():
    inputs = {}
    for case in CASES:
        key = (
            tuple(path.read_bytes() for path in sorted(files_of(case))),
            case.resource,
            case.data["input"].get("entry"),
        )
        inputs.setdefault(key, []).append(case.id)
    assert [ids for ids in inputs.values() if len(ids) > 1] == []


def test_the_flat_list_of_tensors_agrees_with_the_value():
    for case in CASES:
        if "value" in case.expect and case.profile != "safety":
            assert expectation(case.expect["value"])["tensors"] == case.expect["tensors"], case.id


def test_no_file_holds_a_local_path_or_the_source_of_torch():
    found = [
        (case.id, match[0])
        for case in CASES
        for path in files_of(case)
        for data in unpacked(path.read_bytes())
        if (match := LOCAL_TRACES.search(data))
    ]
    assert found == []


def test_every_case_says_who_wrote_it_or_that_it_was_synthesised():
    assert [case.id for case in CASES if not {"writer", "synthesised"} & set(case.data["provenance"])] == []


def test_a_load_case_is_read_by_current_torch_or_says_by_whom():
    unread = [
        case.id
        for case in CASES
        if case.verdict == "load"
        and "pass" not in case.data.get("torch", {}).get("outcomes", {}).values()
        and "read_by" not in case.data["provenance"]
    ]
    assert unread == []


def test_the_corpus_is_under_fifteen_megabytes():
    assert sum(path.stat().st_size for path in CORPUS.root.rglob("*") if path.is_file()) < 15_000_000
