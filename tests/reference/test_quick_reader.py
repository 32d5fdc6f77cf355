"""The plain reader and the quick one give the same value or the same error, and both pass the corpus."""

import gc
import io
import pickle
import random
from collections import OrderedDict

import pytest

import plain_reference
import ptformat
from ptformat import records
from ptformat.files import quick
from ptformat.writing.zip import ZipOutput
from ptformat_conformance.drivers.in_process import InProcess
from ptformat_conformance.judge.outcomes import judge
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.protocol import Declaration


def damaged_pickles(folder):
    """A shortcut has to stop at each kind of fault, and leave the machine as it should be."""
    sample = pickle.dumps([OrderedDict(), ("é", 300), (1,), (), False, ("a", "a", 2, 3), list(map(str, range(300)))], 2)
    for at in range(90):
        for name, data in (("cut", sample[:at]), ("gap", sample[:at] + sample[at + 1 :])):
            (path := folder / f"{name}-{at}").write_bytes(data + b"......")
            yield path
    reader, dice = records.ZipReader(frozen_corpus().case("core/two-views").path), random.Random(1)
    for number in range(500):
        data = bytearray(reader.read("data.pkl"))
        data[dice.randrange(len(data))] = dice.choice(b"\0\1\2\3\xffKMJNR)]}\x85\x86\x88\x89")
        with records.write_zip(path := folder / f"edit-{number}") as writer:
            for name in reader.names():
                writer.write(name, data if name == "data.pkl" else reader.read(name))
        yield path


def outcome(load, path, resource):
    try:
        value = load(path, resource=resource)
        return repr([ptformat.listing(value), ptformat.canonical(value)])
    except ptformat.FormatError as error:
        return f"{error.code}: {error}"


@pytest.mark.slow
def test_both_readers_give_the_same(tmp_path):
    inputs = [(str(case.entry), case.resource) for case in frozen_corpus().cases()]
    inputs += [(str(path), None) for path in damaged_pickles(tmp_path)]
    plain = {given: outcome(plain_reference.load, *given) for given in inputs}
    assert [given for given in inputs if outcome(ptformat.load, *given) != plain[given]] == []
    assert len(set(plain.values())) > 1000


def test_the_plain_reader_passes_the_corpus():
    """`make score`, and the tests of the runner, score the quick one."""
    corpus = frozen_corpus()
    declaration = Declaration.parse(plain_reference.PTFORMAT_DECLARATION | {"resources": True}, corpus)
    loader = InProcess(plain_reference.load, declaration, plain_reference)
    outcomes = {case.id: judge(case, loader, corpus.case).outcome for case in corpus.cases()}
    may_refuse = dict.fromkeys(["zip/wrong-crc-pickle", "zip/wrong-crc-storage"], "skipped")
    assert outcomes == dict.fromkeys(corpus.ids, "pass") | may_refuse


def test_both_writers_give_the_same_zip():
    files = io.BytesIO(), io.BytesIO()
    for output in ZipOutput(files[0]), quick.QuickZipOutput(files[1]):
        output.add("long", 2 << 20, [b"ab" * (1 << 20)])
        output.finish()
    assert files[0].getvalue() == files[1].getvalue()


def test_the_collector_is_left_as_it_was_found_however_threads_interleave(monkeypatch):
    """The worst turn: another thread's pause ends just after this one has seen the collector stopped."""
    other = quick.collector_paused()
    other.__enter__()
    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", lambda: bool(other.__exit__(None, None, None)))
        ptformat.listing({})
    assert gc.isenabled()
    gc.disable()
    try:
        ptformat.listing({})
        assert not gc.isenabled()
    finally:
        gc.enable()
