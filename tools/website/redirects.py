"""Pages of the manual that have moved. Each old address leads on to the new one."""

from pathlib import Path

from website.rendering import render

# For each page, where each of its anchors went. Any other goes where the page itself, "", did.
MOVED = {
    "benchmarks": {"": "measurements.html#speed-and-memory"},
    "commands": {
        "": "diagnosis.html",
        "ls-and-dump": "diagnosis.html#ls-and-dump",
        "subclasses-and-shards": "diagnosis.html#subclasses-and-shards",
        "what-is-not-listed": "diagnosis.html#what-is-not-listed",
        "convert": "diagnosis.html#convert",
    },
    "formats": {
        "": "library.html#formats",
        "not-read": "library.html#not-read",
        "resources": "library.html#resources",
        "warnings": "diagnosis.html#what-is-not-listed",
        "files-as-people-have-them": "diagnosis.html#what-you-can-give-them",
    },
    "limits": {
        "": "library.html#limits",
        "fuzzing-the-reference": "measurements.html#fuzzing-the-reference",
    },
    "loaders": {
        "": "matrix.html",
        "the-loaders": "scoring.html#bundled-loaders",
        "reading-a-row-fairly": "matrix.html#reading-a-row-fairly",
        "disputing-a-verdict": "matrix.html#disputing-a-verdict",
        "how-long-a-run-takes": "measurements.html#cost-of-a-run",
        "fuzzing-them": "fuzzing.html",
        "adding-or-refreshing-a-row": "contributing.html#publishing-a-result",
        "the-files": "contributing.html#publishing-a-result",
        "bundling-an-adapter": "contributing.html#bundling-an-adapter",
    },
    "options": {
        "": "scoring.html#options",
        "the-declaration": "scoring.html#declarations",
        "which-cases": "scoring.html#which-cases",
        "limits": "scoring.html#time-and-memory",
        "output": "scoring.html#output",
        "exit-status": "scoring.html#exit-status",
    },
    "strategies": {
        "": "fuzzing.html#hypothesis-strategies",
        "file": "fuzzing.html#file",
        "values": "fuzzing.html#values",
        "encodings": "fuzzing.html#encodings",
    },
    "suite-strength": {
        "": "measurements.html",
        "mechanical-mutants": "measurements.html#mechanical-mutants",
        "the-specification-against-torch": "measurements.html#the-specification-against-torch",
        "planted-bugs": "measurements.html#planted-bugs",
        "naming-the-rule": "measurements.html#naming-the-rule",
        "coverage-of-the-reference": "measurements.html#coverage-of-the-reference",
        "cost-of-a-run": "measurements.html#cost-of-a-run",
        "hostile-files": "corpus.html#hostile-files",
        "large-files": "corpus.html#large-files",
        "loaders-that-cheat": "measurements.html#loaders-that-cheat",
    },
    "vendoring": {
        "": "corpus.html#using-the-corpus-without-python",
        "the-index": "corpus.html#the-index",
    },
    "website": {"": "contributing.html#the-specification-and-the-site"},
}


def write_redirects(site: Path) -> None:
    """A page that is still there is left alone."""
    for name, targets in MOVED.items():
        page = site / "docs" / f"{name}.html"
        if not page.exists():
            page.write_text(render("redirect", f"docs/{name}", targets=targets), encoding="utf-8")
