"""Reaches ptformat's commands and sample files as a user does."""

import hashlib
import io
import json
import os
import shlex
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib.metadata import distribution
from pathlib import Path
from unittest import mock

LOADERS = Path(__file__).parent / "loaders"
STORED = Path(__file__).parent / "stored"

# A command that is given by its name runs in this process, which is quicker. A list of words starts a process.
PTFORMAT, CONFORMANCE = "ptformat", "ptformat-conformance"
PYTEST = [sys.executable, "-m", "pytest"]


def installed(name):
    return [Path(sys.executable).with_name(name)]


def environment():
    # The outer pytest's variables would tell an inner one that it is an xdist worker.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    # Python loaders that a test writes are imported from its own folder.
    search_path = os.pathsep.join(filter(None, [os.getcwd(), inherited.get("PYTHONPATH")]))
    return {**inherited, "PYTHONPATH": search_path}


def run(program, *arguments, status=0, stdin=b""):
    words = [str(word) for word in arguments]
    if isinstance(program, str):
        done = _call_entry_point(program, words)
    else:
        command = [*map(str, program), *words]
        done = subprocess.run(command, input=stdin, capture_output=True, env=environment(), timeout=300, check=False)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, f"{shlex.join(done.args)} gave {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def _call_entry_point(name, words):
    main = distribution("ptformat").entry_points.select(group="console_scripts")[name].load()
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        mock.patch.dict(os.environ, environment(), clear=True),
        mock.patch.object(sys, "argv", [name, *words]),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
    ):
        try:
            status = main()
        except SystemExit as error:
            status = error.code
    return subprocess.CompletedProcess([name, *words], status, stdout.buffer.getvalue(), stderr.buffer.getvalue())


def printed_json(*arguments, **options):
    return json.loads(run(PTFORMAT, *arguments, **options).stdout)


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def score(*options, cases=(), status=0, program=CONFORMANCE):
    """Runs the suite, and returns the score file."""
    Path("score.json").unlink(missing_ok=True)
    run(program, *(f"conformance::{case}" for case in cases), *options, "--score-json=score.json", status=status)
    return read_json("score.json")


def outcomes(score_file):
    return {case: result["outcome"] for case, result in score_file["cases"].items()}


def assert_has(actual, expected):
    """Later releases may add fields, so dicts are compared on the expected keys only, at any depth."""
    assert _cut_to(actual, expected) == expected, f"wanted {expected}\ngot {_cut_to(actual, expected)}"


def _cut_to(actual, expected):
    if isinstance(actual, dict) and isinstance(expected, dict) and expected:
        return {key: _cut_to(actual[key], expected[key]) for key in expected if key in actual}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return [_cut_to(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


def python_command(script, *words):
    return shlex.join([sys.executable, str(LOADERS / script), *words])


class Corpus:
    """A folder that `ptformat export` wrote."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.index = read_json(self.folder / "index.json")
        self.cases = {case["id"]: case for case in self.index["cases"]}

    def path(self, case):
        return self.folder / self.cases[case]["path"]

    def digest(self, case):
        return hashlib.sha256(self.path(case).read_bytes()).hexdigest()

    def tensors(self, case):
        """The right answer at the tensors level."""
        return [{key: row[key] for key in ("name", "dtype", "shape", "data")} for row in self.cases[case]["tensors"]]

    def value(self, case):
        """The right answer at the values level."""
        return read_json(self.folder / "cases" / f"{case}.json")["expect"]["value"]
