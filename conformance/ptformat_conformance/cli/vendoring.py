"""The corpus as a folder that a project can vendor and test against with no Python. See docs/corpus.md."""

import hashlib
import importlib.metadata
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ptformat_conformance.cli.case_index import index_text
from ptformat_conformance.model.corpus import Case, Corpus, read_json
from ptformat_inspector import spec_data
from ptformat_inspector.atomic_write import blaming, require_replaceable

MANIFEST = "SHA256SUMS"
# The Finder leaves one in any folder that it shows. They are carried over.
FINDER_FILE = ".DS_Store"
README = """\
# The ptformat corpus, version {version}

Small PyTorch files, each with what a loader has to make of it. `ptformat export` wrote this folder and replaces it
whole. It refuses to if a file was added or changed, so keep nothing of your own here.

- `index.json` lists the cases, each with its file, its verdict and its tensors; `schemas/index.json` describes it.
- `cases/` has the files, and beside each the whole case, with the expected object tree (`schemas/case.json`).
- `rules.json` has each rule that a case cites.
- `data/` has the specification's tables, such as its dtypes and opcodes; `data/schemas/` describes them.
- `SHA256SUMS` lists the files that were written.

| Verdict | A loader has to |
|---|---|
| load | return the tensors |
| either | return the tensors, or refuse the file |
| reject | refuse the file, and read its twin |
| contain | return the tensors or refuse the file, and neither run what it names nor exhaust the machine |

A tensor's `data` is its elements in row-major order, little-endian, in hex. ptformat's source has tests
for Go, Rust and Node in `examples`, which judge a loader by this index.
"""


class CannotExport(Exception):
    pass


def export(corpus: Corpus, chosen: list[Case], target: Path) -> int:
    """Write the cases and their twins, and return how many. An earlier export is replaced only by a whole one."""
    target = target.resolve()
    if target == Path.cwd() or target in Path.cwd().parents:
        raise CannotExport(f"{target} would be replaced, so run this from outside it")
    if target.exists():
        _require_only_an_export(target)
    wanted = {case.id for case in chosen} | {case.data["twin"] for case in chosen if "twin" in case.data}
    cases = [case for case in corpus.cases() if case.id in wanted]
    target.parent.mkdir(parents=True, exist_ok=True)
    with blaming(target), tempfile.TemporaryDirectory(".tmp", f"{target.name}.", target.parent) as scratch:
        new = Path(scratch, "new")
        _write(corpus, cases, new)
        if target.exists():
            for name in (name for name in _files(target) if Path(name).name == FINDER_FILE):
                (new / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(target / name, new / name)
            target.rename(Path(scratch, "old"))
        new.rename(target)
    return len(cases)


def _require_only_an_export(folder: Path) -> None:
    refusal = f"{folder} exists, and holds something other than an earlier export"
    if not folder.is_dir():
        raise CannotExport(refusal)
    written = _written_earlier(folder)
    for name in (name for name in _files(folder) if Path(name).name != FINDER_FILE):
        path = folder / name
        if name not in written or path.is_symlink() or not path.is_file():
            raise CannotExport(f"{refusal}: move {name} out of it")
        if written[name] not in (None, _digest(path)):
            raise CannotExport(f"{refusal}: {name} was changed, so move it out, or remove it")
        require_replaceable(path)


def _written_earlier(folder: Path) -> dict[str, str | None]:
    """The files of the export in `folder`, each with its hash. The manifest itself has none."""
    try:
        if "ptformat" not in read_json(folder / "index.json"):
            return {}
        lines = (line.partition("  ") for line in (folder / MANIFEST).read_text("utf-8").splitlines())
        return {MANIFEST: None, **{name: digest for digest, _, name in lines}}
    except (OSError, ValueError, TypeError):
        return {}


def _files(folder: Path, prefix: str = "") -> Iterator[str]:
    """List the files and links under a folder. Unlike a glob, it fails on a folder that cannot be read."""
    for path in sorted(folder.iterdir()):
        if path.is_dir() and not path.is_symlink():
            yield from _files(path, f"{prefix}{path.name}/")
        else:
            yield prefix + path.name


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _write(corpus: Corpus, cases: list[Case], folder: Path) -> None:
    shutil.copytree(corpus.root / "schemas", folder / "schemas", copy_function=shutil.copyfile)
    shutil.copyfile(corpus.root / "rules.json", folder / "rules.json")
    shutil.copytree(spec_data.FOLDER, folder / "data", copy_function=shutil.copyfile)
    for case in cases:
        copy = (folder / "cases" / case.id).parent / case.path.relative_to(case.folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(corpus.root / f"{case.id}.json", folder / "cases" / f"{case.id}.json")
        if case.path.is_dir():
            shutil.copytree(case.path, copy, copy_function=shutil.copyfile, dirs_exist_ok=True)
        else:
            shutil.copyfile(case.path, copy)
    texts = {
        "index.json": index_text(corpus, cases, "cases"),
        "README.md": README.format(version=corpus.version),
        "LICENSE": _licence(),
        ".gitattributes": "# Converting line endings would corrupt the pickles that are text.\n* -text\n",
        ".gitignore": "# A project's own rule against *.pt must not drop cases.\n!*\n",
    }
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode())
    (folder / MANIFEST).write_bytes("".join(f"{_digest(folder / name)}  {name}\n" for name in _files(folder)).encode())


def _licence() -> str:
    text = importlib.metadata.distribution("ptformat").read_text("licenses/LICENSE")
    if text is None:
        raise CannotExport("this installation of ptformat has no LICENSE file to go with the corpus")
    return text
