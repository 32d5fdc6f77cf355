import base64
import bz2
import contextlib
import gzip
import io
import lzma
import re
import zipfile

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

from ptformat_conformance.model.corpus import frozen_corpus, read_json
from ptformat_conformance.model.expectations import expectation
from recipes import crosscheck, frameworks, releases

CORPUS = frozen_corpus()
CASES = CORPUS.cases()
OF_FRAMEWORKS = [case for case in CASES if frameworks.wrote(case)]
# TorchScript names its records after the classes, under __torch__.
LOCAL_PATH = re.compile(rb"/(root|home|tmp|work|Users)/|site-packages|\.cache/|(?<!__torch__/)torch/nn/modules")
# Docstrings, licences and torch's functional calls, none of which is in generated code.
SOURCE = re.compile(rb'"""[A-Z\n]|>>> \w|\bArgs:\n|:math:`|Copyright|\bF\.\w{4,}\(')
CODE = re.compile(rb"\bdef \w+\(|CodeType|_create_code")
DECOMPRESSORS = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
MOST_UNPACKED = 1 << 20


def validator(name):
    schemas = [(path.name, Resource.from_contents(read_json(path))) for path in (CORPUS.root / "schemas").iterdir()]
    return Draft202012Validator(read_json(CORPUS.root / "schemas" / name), registry=Registry().with_resources(schemas))


def files_of(case):
    return [path for path in case.path.rglob("*") if path.is_file()] if case.path.is_dir() else [case.path]


def unpacked(data, depth=0):
    """The bytes, and whatever is zipped, compressed or in base64 inside them."""
    yield data
    for inner in packed_in(data) if depth < 3 else ():
        yield from unpacked(inner, depth + 1)


def packed_in(data):
    found = []
    with contextlib.suppress(Exception):  # Many cases are broken on purpose.
        found += map(base64.b64decode, re.findall(rb'":serialized:": "([^"]+)"', data))  # stable-baselines3's pickles
        for start, opener in DECOMPRESSORS.items():
            if data.startswith(start):
                found.append(opener(io.BytesIO(data)).read(MOST_UNPACKED))
        archive = zipfile.ZipFile(io.BytesIO(data))
        for member in archive.infolist()[:1000]:
            with contextlib.suppress(Exception):
                found.append(archive.open(member).read(MOST_UNPACKED))
    return found


def matches(pattern, paths):
    return {match[0] for path in paths for data in unpacked(path.read_bytes()) if (match := pattern.search(data))}


def zipped(data, method):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        archive.writestr("member", data)
    return buffer.getvalue()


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


def test_no_file_holds_a_local_path_or_anybodys_source():
    either = re.compile(LOCAL_PATH.pattern + b"|" + SOURCE.pattern)
    assert {case.id: found for case in CASES if (found := matches(either, files_of(case)))} == {}


def test_no_description_of_a_frameworks_file_holds_a_local_path():
    assert matches(LOCAL_PATH, [CORPUS.root / f"{case.id}.json" for case in OF_FRAMEWORKS]) == set()


def test_the_only_code_in_a_frameworks_file_is_the_recipes_own_or_generated_from_its_model():
    with_code = {case.id.removeprefix("ecosystem/") for case in OF_FRAMEWORKS if matches(CODE, files_of(case))}
    assert with_code == {"cloudpickle-whole", "dill-whole", "frozen", "fx-whole", "scripted", "traced"}


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        lambda data: zipped(zipped(data, zipfile.ZIP_DEFLATED), zipfile.ZIP_STORED),
        lambda data: zipped(b'{":serialized:": "%s"}' % base64.b64encode(data), zipfile.ZIP_DEFLATED),
    ],
)
def test_the_search_looks_inside_what_is_packed(pack, tmp_path):
    (path := tmp_path / "file").write_bytes(packed := pack(b"/home/user/train.py\nArgs:\n" * 20))
    assert not LOCAL_PATH.search(packed)
    assert (matches(LOCAL_PATH, [path]), matches(SOURCE, [path])) == ({b"/home/"}, {b"Args:\n"})


def test_frameworks_wrote_the_ecosystem_and_imitations_say_that_they_are():
    assert [case for case in CASES if case.profile == "ecosystem"] == OF_FRAMEWORKS
    imitations = [case for case in OF_FRAMEWORKS if "imitation" in case.data["tags"]]
    assert len(OF_FRAMEWORKS) - len(imitations) >= 80
    assert imitations == [c for c in OF_FRAMEWORKS if "imitation" in c.data["provenance"].get("synthesised", "")]


def test_a_frameworks_file_has_the_record_of_current_torch():
    # `make derived` cannot remake these: `python -m recipes.crosscheck --frameworks --record` does.
    recorded = {case.id: case.data.get("torch", {}).get("release") for case in OF_FRAMEWORKS if crosscheck.modes(case)}
    assert recorded == dict.fromkeys(recorded, releases.BASE)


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


def test_the_corpus_is_under_seventeen_megabytes_and_its_index_under_two():
    sizes = {path: path.stat().st_size for path in CORPUS.root.rglob("*") if path.is_file()}
    assert sizes.pop(CORPUS.root / "index.json") < 2_000_000
    assert sum(sizes.values()) < 17_000_000
