"""The corpus as a folder that a project can vendor and test against with no Python. See docs/corpus.md."""

import importlib.metadata
import shutil
import tempfile
from pathlib import Path

import ptformat
from ptformat_conformance.model.atomic_write import blaming
from ptformat_conformance.model.corpus import Case, Corpus, Json, read_json
from ptformat_conformance.model.json_text import readable_json

FORMAT = 1
README = """\
# The ptformat corpus, version {version}

Small PyTorch files, each with what a loader has to make of it. `ptformat export` wrote this folder and replaces it
whole, so keep nothing of your own here.

- `index.json` lists the cases, each with its file, its verdict and its tensors; `schemas/index.json` describes it.
- `cases/` has the files, and beside each the whole case, with the expected object tree (`schemas/case.json`).
- `rules.json` has the sentence of each rule that a case cites.

| Verdict | A loader has to |
|---|---|
| load | return the tensors |
| either | return the tensors, or refuse the file |
| reject | refuse the file, and read its twin |
| contain | return the tensors or refuse the file, and neither run what it names nor exhaust the machine |

A tensor's `data` is its elements in row-major order, little-endian, in hex.
"""


class CannotExport(Exception):
    pass


def export(corpus: Corpus, chosen: list[Case], target: Path) -> int:
    """Returns the number of cases. An earlier export is replaced only when the new one is whole."""
    target = target.resolve()
    if target.exists() and not (target.is_dir() and (_is_export(target) or not any(target.iterdir()))):
        raise CannotExport(f"{target} exists, and holds something other than an earlier export")
    if target == Path.cwd() or target in Path.cwd().parents:
        raise CannotExport(f"{target} would be replaced, so run this from outside it")
    wanted = {case.id for case in chosen} | {case.data["twin"] for case in chosen if "twin" in case.data}
    cases = [case for case in corpus.cases() if case.id in wanted]
    target.parent.mkdir(parents=True, exist_ok=True)
    with blaming(target), tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as scratch:
        _write(corpus, cases, Path(scratch, "new"))
        if target.exists():
            target.rename(Path(scratch, "old"))
        Path(scratch, "new").rename(target)
    return len(cases)


def _is_export(folder: Path) -> bool:
    own = {"index.json", "rules.json", "cases", "schemas", "README.md", "LICENSE", ".gitattributes", ".gitignore"}
    try:
        return "ptformat" in read_json(folder / "index.json") and all(
            path.name in {*own, ".DS_Store"} for path in folder.iterdir()
        )
    except (OSError, ValueError, TypeError):
        return False


def _write(corpus: Corpus, cases: list[Case], folder: Path) -> None:
    shutil.copytree(corpus.root / "schemas", folder / "schemas", copy_function=shutil.copyfile)
    shutil.copyfile(corpus.root / "rules.json", folder / "rules.json")
    for case in cases:
        copy = folder / _input_path(case)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(corpus.root / f"{case.id}.json", folder / "cases" / f"{case.id}.json")
        if case.path.is_dir():
            shutil.copytree(case.path, copy, copy_function=shutil.copyfile, dirs_exist_ok=True)
        else:
            shutil.copyfile(case.path, copy)
    present = {case.profile for case in cases}
    index = {
        "format": FORMAT,
        "ptformat": ptformat.__version__,
        "corpus": corpus.version,
        "profiles": {name: profile["description"] for name, profile in corpus.profiles.items() if name in present},
        "cases": [_entry(case) for case in cases],
    }
    texts = {
        "index.json": readable_json(index) + "\n",
        "README.md": README.format(version=corpus.version),
        "LICENSE": _licence(),
        ".gitattributes": "# Converting line endings would corrupt the pickles that are text.\n* -text\n",
        ".gitignore": "# A project's own rule against *.pt must not drop cases.\n!*\n",
    }
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode())


def _input_path(case: Case) -> Path:
    return Path("cases", case.id).parent / case.path.relative_to(case.folder)


def _entry(case: Case) -> Json:
    entry = {key: case.data[key] for key in ("id", "description", "profile", "verdict", "rules", "tags", "since")}
    entry["path"] = (_input_path(case) / case.entry.relative_to(case.path)).as_posix()
    entry |= {"resource": case.resource} if case.resource is not None else {}
    entry |= {key: case.data[key] for key in ("twin", "root_key") if key in case.data}
    kept = ("name", "reach", "kind", "dtype", "shape", "data", "sha256", "view", "optional")
    rows = case.expect.get("tensors", [])
    return entry | {"tensors": [{key: row[key] for key in kept if key in row} for row in rows]}


def _licence() -> str:
    text = importlib.metadata.distribution("ptformat").read_text("licenses/LICENSE")
    if text is None:
        raise CannotExport("this installation of ptformat has no LICENSE file to go with the corpus")
    return text
