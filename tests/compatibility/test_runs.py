"""docs/scoring.md, fuzzing.md and ci.md: Python loaders, and the options of a run.

A run is slow to start, so each test uses one form of --impl together with several options.
"""

import re
import sys
from pathlib import Path

import pytest

import ptformat

from .user import CONFORMANCE, LOADERS, PYTEST, assert_has, installed, outcomes, read_json, run, score

FLAWED = LOADERS / "flawed.py"

READS = """
import ptformat

def read(path, resource=None):
    return {row.name: row.tensor.numpy() for row in ptformat.listing(ptformat.load(path, resource=resource))}
"""

DECLARES = """
import numpy as np
import ptformat

PTFORMAT_DECLARATION = {
    "name": "declared", "version": "4.5", "profiles": ["core", "package"], "reach": "root", "conversions": []
}

class Shaped:
    def __init__(self, tensor):
        self.shape, self._array = tensor.shape, np.array(tensor.numpy())

class WithNumpy(Shaped):
    def numpy(self):
        return self._array

class WithArray(Shaped):
    def __array__(self, dtype=None, copy=None):
        return self._array

class WithDlpack(Shaped):
    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()

class WithBytes(Shaped):
    @property
    def dtype(self):
        return self._array.dtype.name

    def tobytes(self):
        return self._array.tobytes()

def load(path, root_key=None, resource=None):
    value = ptformat.load(path, resource=resource)
    kinds = [WithNumpy, WithArray, WithDlpack, WithBytes]
    entries = (value if root_key is None else value[root_key]).items()
    return {name: kinds[n % 4](item) for n, (name, item) in enumerate(entries) if isinstance(item, ptformat.Tensor)}
"""


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)


def register(entry_point):
    write("mylib-7.8.9.dist-info/METADATA", "Metadata-Version: 2.1\nName: mylib\nVersion: 7.8.9\n")
    write("mylib-7.8.9.dist-info/entry_points.txt", f"[ptformat.adapters]\nmylib = {entry_point}\n")
    write("mylib/__init__.py", "def load(path):\n    raise ValueError('the entry point was passed over')\n")


def test_an_adapter_file_with_a_declaration_and_each_kind_of_tensor():
    write("adapter.py", DECLARES)
    # ptformat-conformance ignores the user's own pytest settings.
    write("conftest.py", "raise RuntimeError")
    write("pytest.ini", "[pytest]\naddopts = --no-such-option\n")
    expected = {
        "core/trainer-checkpoint": "pass",
        "package/second-of-two-pickles": "pass",
        "core/root-tensor": "skipped",
        "legacy/one-tensor": "skipped",
    }
    result = score("--impl=adapter.py", cases=expected, program=installed(CONFORMANCE))
    assert outcomes(result) == expected
    assert_has(result["impl"], {"name": "declared", "version": "4.5", "language": "Python"})
    assert_has(result["declaration"], {"reach": "root", "conversions": [], "resources": True, "root_keys": True})
    assert_has(result, {"format": 1, "suite": ptformat.__version__, "partial": True})


def test_an_entry_point_to_a_module_and_every_kind_of_selection(corpus):
    register("mylib.conformance")
    write("mylib/conformance.py", READS + "load = read\n")
    selection = ["--profile=core,zip", "--profile=leg*", "--tag=strides,offset", "--tag=scal*"]
    selection += ["--rule=tensor.str*", "--rule=tensor.offset", "-k", "not column"]
    result = score("conformance", "--impl=mylib", *selection, program=PYTEST)
    assert_has(outcomes(result), {"core/every-second": "pass", "core/offset": "pass", "legacy/transposed": "pass"})
    for case in map(corpus.cases.get, result["cases"]):
        assert case["profile"] in ("core", "zip", "legacy")
        assert any(tag in ("strides", "offset") or tag.startswith("scal") for tag in case["tags"])
        assert any(rule == "tensor.offset" or rule.startswith("tensor.str") for rule in case["rules"])
        assert "column" not in case["id"]
    assert_has(result["impl"], {"name": "mylib", "version": "7.8.9"})


@pytest.mark.slow
def test_a_library_and_a_function_with_x_and_lf():
    write("mylib/__init__.py", "def load(path):\n    raise ValueError('not written yet')\n")
    write("mylib/mended.py", READS)
    cases = ["core/column", "core/offset", "core/scalar"]
    first = outcomes(score("--impl=mylib", "-x", cases=cases, status=1, program=PYTEST))
    assert list(first.values()) == ["refused"]
    second = score("conformance", "--impl=mylib.mended:read", "--lf", program=PYTEST)
    assert outcomes(second) == dict.fromkeys(first, "pass")


@pytest.mark.slow
def test_the_reference_in_several_processes():
    cases = ["core/column", "zip/record-too-short", "safety/run-by-reduce", "bundles/shards", "bundles/distributed"]
    result = score("--impl=reference", "-n", "2", cases=cases, program=installed(CONFORMANCE))
    assert outcomes(result) == dict.fromkeys(cases, "pass")
    assert_has(result["total"], {"passed": 5, "counted": 5, "outcomes": {"pass": 5, "wrong": 0}})


def test_the_released_bundled_loaders_are_still_offered():
    done = run(CONFORMANCE, "--impl=bundled:no-such-loader", status=4)
    assert set(re.findall(r"[\w-]+", done.stdout + done.stderr)) >= {
        *("torch", "torch-weights-only", "torch-mmap", "tinygrad", "ptloader", "ztensor", "pt-safe-loader", "candle"),
        *("pytorch-reader", "serde-pickle", "gopickle", "netron", "pickleparser", "razorvine-pickle", "ptformat-go"),
    }


def test_a_selection_that_leaves_no_case():
    run(CONFORMANCE, "--impl=reference", "--profile=core", "-k", "nothing_is_called_this", status=5)


def test_updating_known_failures_keeps_comments_and_globs():
    lines = ["# Ours to keep.", "zip/big-endian-int* refused|crash  # not planned", "core/one-tensor wrong"]
    Path("known.txt").write_text("\r\n".join([*lines, "core/scalar refused", ""]), encoding="utf-16")
    cases = ["zip/big-endian-int16", "core/one-tensor", "core/scalar", "core/offset"]
    score(f"--impl={FLAWED}", "--known-failures=known.txt", "--update-known-failures", cases=cases)
    content = Path("known.txt").read_bytes()
    text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    entries = dict(words for line in text.splitlines() if (words := line.partition("#")[0].split()))
    assert_has(entries, {"zip/big-endian-int*": "refused|crash", "core/scalar": "dropped", "core/offset": "wrong"})
    assert "core/one-tensor" not in entries
    assert "# Ours to keep." in text
    assert "# not planned" in text


@pytest.mark.parametrize(("case", "outcome"), [("core/one-tensor", "pass"), ("core/offset", "wrong")])
def test_a_listed_case_that_passes_or_an_unlisted_failure_fails_the_run(case, outcome):
    write("known.txt", "core/one-tensor wrong\n")
    assert outcomes(score(f"--impl={FLAWED}", "--known-failures=known.txt", cases=[case], status=1)) == {case: outcome}


def test_an_entry_point_to_a_function_fuzzed_twice_with_one_seed():
    register("mylib.conformance:invent")
    write("mylib/conformance.py", "import numpy\n\ndef invent(path):\n    return {'invented': numpy.full(7, 77.0)}\n")
    options = ["--impl=mylib", "--fuzz=3", "--fuzz-seed=1", "--profile=core"]

    result = score(*options, cases=["core/column"], status=1)
    assert outcomes(result) == {"core/column": "wrong"}
    done = run(CONFORMANCE, *options, "--fuzz-only", "--fuzz-out=again", "-v", status=1)
    assert "core/column" not in done.stdout

    finds = sorted(Path("ptformat-finds").glob("wrong-*.json"))
    assert finds
    assert {path.name for path in Path("again").iterdir()} == {path.name for path in Path("ptformat-finds").iterdir()}
    for find in finds:
        case = read_json(find)
        assert_has(case, {"verdict": "load", "profile": "core"})
        rows = ptformat.listing(ptformat.load(find.with_suffix(".pt")))
        assert [row.tensor.tobytes().hex() for row in rows] == [row["data"] for row in case["expect"]["tensors"]]
        assert "--fuzz-replay" in find.with_suffix(".txt").read_text(encoding="utf-8")


@pytest.mark.slow
def test_publishing_and_checking_a_row_of_results():
    results = [sys.executable, "-m", "ptformat_conformance.results"]
    Path("rows").mkdir()
    row = ["mine", f"--impl={FLAWED}:ignores_offsets", "--folder=rows", "--jobs=1", "--home=https://example.org/mine"]
    run(results, *row, "--", "--claim=core")
    published = read_json("rows/mine.json")
    assert_has(published, {"declaration": {"profiles": ["core"]}})
    assert_has(published["about"], {"bundled": False, "ours": False, "home": "https://example.org/mine"})
    assert_has(outcomes(published), {"core/one-tensor": "pass", "core/offset": "wrong", "legacy/offset": "skipped"})

    Path("rows/mine.json").write_text(Path("rows/mine.json").read_text().replace('"1.2.3"', '"0.0.1"'))
    before = Path("rows/mine.json").read_bytes()
    done = run(results, "--check", *row, "--", "--claim=core", status=1)
    assert "0.0.1" in done.stdout + done.stderr
    assert Path("rows/mine.json").read_bytes() == before
