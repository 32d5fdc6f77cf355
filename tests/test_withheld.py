"""The tree tells no withheld outcome, and the search that says so finds one."""

import json
import subprocess

import pytest

from ptformat_conformance.judge.outcomes import RAN
from tests import PROJECT, withheld

BAD = "zip/no-pickle"
TALLY = {"outcomes": {"pass": 1}}
SCORE = {"impl": {"name": "theirs"}, "total": TALLY, "profiles": {"zip": TALLY}, "cases": {"a": {"profile": "zip"}}}


def test_the_tree_has_no_withheld_outcome():
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    try:
        listed = subprocess.run(command, cwd=PROJECT, check=True, capture_output=True, encoding="utf-8").stdout
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("only git knows which files are published")
    paths = [path for path in listed.split("\0") if (PROJECT / path).is_file()]
    assert "docs/results/torch.json" in paths
    assert withheld.leaks((path, (PROJECT / path).read_bytes()) for path in paths) == []


@pytest.mark.parametrize(
    ("path", "text", "leak"),
    [
        ("docs/results/theirs.md", f"| `{BAD}` | accepted |", f"it is about theirs, and names {BAD}"),
        ("x/adapters/theirs/main.go", f"// See {BAD}.", f"it is about theirs, and names {BAD}"),
        ("loaders/theirs.html", f"<article><td>{RAN}", "it says that theirs ran code"),
        (f"cases/{BAD}.html", '<article><a href="../../loaders/theirs.html">', "it has a row for theirs"),
        ("README.md", f"theirs loads\n{BAD}.", f"it names theirs beside {BAD}"),
        ("spec/a.html", f'<p>theirs: <a href="../cases/{BAD}.html"></p>', f"it names theirs beside {BAD}"),
        ("a.py", f"# It gives {withheld.TELLTALES[0]}.", f"it says {withheld.TELLTALES[0]!r}"),
        ("a.json", SCORE | {"cases": {BAD: {"profile": "zip"}}}, f"it is about theirs, and names {BAD}"),
        ("a.json", SCORE | {"profiles": {"safety": TALLY}}, "its tally safety counts cases that it does not list"),
        ("a.json", SCORE | {"withheld": {"ran": 1}}, "its totals tell ['ran'] apart"),
        ("a.json", SCORE, None),
        ("README.md", f"theirs is a loader.\n\n{BAD} is a case.", None),
        ("docs/results/ours.md", f"| `{BAD}` | accepted |", None),
    ],
)
def test_the_search_finds_a_planted_leak(monkeypatch, path, text, leak):
    monkeypatch.setattr(withheld, "unreported", lambda: frozenset(["theirs"]))
    data = (text if isinstance(text, str) else json.dumps(text)).encode()
    assert withheld.leaks([(path, data)]) == ([f"{path}: {leak}"] if leak else [])
