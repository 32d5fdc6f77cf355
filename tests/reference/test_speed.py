"""`speed.py` can be deleted: with it and without it, every file gives the same value or the same error."""

import gc
import json
import pickle
import random
import shutil
import subprocess
import sys
from collections import OrderedDict
from pathlib import Path

import ptformat
from ptformat import records, speed
from ptformat_conformance.model.corpus import frozen_corpus

READ_ALL = """
import hashlib, io, json, sys
sys.path.insert(0, sys.argv[1])
import ptformat

def read(path, resource):
    try:
        value = ptformat.load(path, resource=resource)
        return repr([ptformat.listing(value), ptformat.canonical(value)])
    except ptformat.FormatError as error:
        return f"{error.code}: {error}"

with open(sys.argv[2]) as inputs:
    results = {name: read(*source) for name, source in json.load(inputs).items()}
ptformat.save({"long": ptformat.Storage("uint8", 1 << 21, "cpu", lambda: ptformat.spans.Span.of(b"ab" * (1 << 20)))},
              file := io.BytesIO())
results["saved"] = file.getvalue().hex()
digests = {name: hashlib.sha256(text.encode("utf-8", "replace")).hexdigest() for name, text in results.items()}
print(json.dumps([ptformat.__file__, "ptformat.speed" in sys.modules, digests]))
"""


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


def test_the_corpus_reads_the_same_without_the_shortcuts(tmp_path):
    inputs = {case.id: (str(case.entry), case.resource) for case in frozen_corpus().cases()}
    inputs |= {path.name: (str(path), None) for path in damaged_pickles(tmp_path)}
    (tmp_path / "inputs.json").write_text(json.dumps(inputs))
    results = {}
    for name, left_out in (("quick", ()), ("plain", ("speed.py",))):
        ignore = shutil.ignore_patterns("__pycache__", *left_out)
        shutil.copytree(Path(ptformat.__file__).parent, tmp_path / name / "ptformat", ignore=ignore)
        output = subprocess.check_output([sys.executable, "-c", READ_ALL, tmp_path / name, tmp_path / "inputs.json"])
        source, has_speed, results[name] = json.loads(output)
        assert (Path(source).parents[1], has_speed) == (tmp_path / name, name == "quick")
    assert [name for name, digest in results["plain"].items() if results["quick"][name] != digest] == []
    assert len(set(results["plain"].values())) > 1000


def test_the_collector_is_left_as_it_was_found_however_threads_interleave(monkeypatch):
    """The worst turn: another thread's pause ends just after this one has seen the collector stopped."""
    other = speed.collector_paused()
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
