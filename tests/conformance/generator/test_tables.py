"""Each row of the tables of edge cases does to the reference what it says, with a drawn tensor and encoding."""

import re
from collections import Counter

import pytest

import ptformat
from ptformat_conformance.drivers.in_process import InProcess
from ptformat_conformance.drivers.python_worker import reference
from ptformat_conformance.fuzzing.search import Search, judge_file
from ptformat_conformance.generator import scale
from ptformat_conformance.generator.drawing.files import PROFILES
from ptformat_conformance.generator.drawing.rows import draw_row, rows_within
from ptformat_conformance.generator.drawing.sources import Randomness, Recorder
from ptformat_conformance.generator.tables.catalogue import ROWS
from ptformat_conformance.judge.outcomes import judge
from ptformat_conformance.model.containers import CONTAINERS
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.protocol import Declaration

DECLARATION = Declaration.parse(reference.PTFORMAT_DECLARATION | {"resources": True}, frozen_corpus())
REFERENCE = InProcess(reference.load, DECLARATION, reference)
DRAWN = [row for row in rows_within(PROFILES, CONTAINERS) if row.table != "sizes"]


@pytest.mark.parametrize("share", [0, *(pytest.param(share, marks=pytest.mark.slow) for share in (1, 2, 3))])
def test_a_row_is_read_or_breaks_its_own_rule(share, tmp_path):
    for row in DRAWN[share::4]:
        if row.case in frozen_corpus().ids and not row.layers:
            continue  # The fuzzer's file would be the frozen one, but for its first tensor.
        file = draw_row(Recorder(Randomness(row.name)), PROFILES, row)
        valid = file.twin or file
        assert judge_file(valid, REFERENCE).outcome == "pass", row.name
        if row.refused:
            with pytest.raises(ptformat.FormatError) as caught:
                value = ptformat.load(file.write(tmp_path, row.name), resource=file.resource)
                ptformat.listing(value), ptformat.canonical(value)
            assert (file.verdict, caught.value.rule) == ("reject", row.rule), row.name


def test_rows_have_names_of_their_own_and_real_rules():
    assert [case for case, count in Counter(row.case for row in ROWS).items() if count > 1] == []
    assert {row.rule for row in ROWS} <= frozen_corpus().rules.keys()


def test_a_search_tries_no_row_twice():
    search = Search(REFERENCE, 1, ["legacy"])
    tags = (search.fresh(number)[0].tags for number in range(60))
    rows = [tag for own in tags for tag in own if tag.startswith(("fault:", "edge:"))]
    assert 25 < len(rows) == len(set(rows))


@pytest.mark.slow
def test_a_loader_of_bare_pickles_alone_is_given_no_file_that_names_torch():
    files = {row.name: draw_row(Recorder(), PROFILES, row) for row in rows_within(["bare-pickle"], ["pickle"])}
    naming = {name for name, file in files.items() if re.search(rb"[ci]torch[.\n]", file.content)}
    assert {"call-of-set-of-a-size", "append-on-a-device"} <= naming
    assert [name for name in naming if "bundles" not in files[name].profiles] == []
    assert files["append-on-a-bytearray"].profiles == ("bare-pickle",)


@pytest.mark.slow
def test_each_container_is_made_past_a_mebibyte():
    corpus = scale.extended(frozen_corpus())
    for container in CONTAINERS:
        case = corpus.case(f"scale/over-1-mib-in-the-container-{container}")
        files = list(case.path.iterdir()) if case.path.is_dir() else [case.path]
        assert max(path.stat().st_size for path in files) > 1 << 20
        loader = InProcess(
            reference.load,
            Declaration.parse({"profiles": ["scale"], "resources": True, "level": "values"}, corpus),
            reference,
        )
        assert judge(case, loader, corpus.case).outcome == "pass", case.id


def test_a_folder_is_not_mended_by_what_an_earlier_file_left(tmp_path):
    file = draw_row(Recorder(), PROFILES, next(row for row in ROWS if row.name == "shards-with-a-shard-missing"))
    twin = file.twin.write(tmp_path)
    with pytest.raises(ptformat.FormatError, match=r"bundle\.missing"):
        ptformat.load(file.write(tmp_path))
    assert list(ptformat.load(twin)) == ["first", "control"]
