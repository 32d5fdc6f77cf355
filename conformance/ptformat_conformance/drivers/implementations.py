"""From the text of `--impl` or `--writer` to a running loader or writer. The corpus says which."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Collection, Sequence
from pathlib import Path, PurePath

import ptformat
from ptformat_conformance.drivers import foreign_python
from ptformat_conformance.drivers.commands import REFUSAL_STATUSES, Converter, Once
from ptformat_conformance.drivers.driver import Driver
from ptformat_conformance.drivers.process import Caps
from ptformat_conformance.drivers.transcript import Transcript
from ptformat_conformance.drivers.workers import BundledWorker, PythonWorker, Worker
from ptformat_conformance.model.corpus import Corpus, Json
from ptformat_conformance.model.protocol import AdapterError
from ptformat_inspector import spec_data

PYTHON_WORKER = "ptformat_conformance.drivers.python_worker"
# Words of a command that do not name the loader.
LAUNCHER = re.compile(r"python[\d.]*|node|npx|deno|java|go|cargo|uvx?|run|(ba)?sh|env|-.*|.*[={].*|")


def start(
    impl: str,
    corpus: Corpus,
    caps: Caps,
    overrides: Json,
    import_paths: Sequence[str] = (),
    *,
    transcript: Transcript | None = None,
    refusals: Collection[int] = REFUSAL_STATUSES,
    python: str | None = None,
) -> Driver:
    """Start a loader or writer. `overrides` replaces fields of its declaration, and `python` is its interpreter."""
    kind, _, rest = impl.partition(":") if ":" in impl else ("", "", impl)
    declared = {"resolved": impl} | overrides
    if python is not None and kind in ("cmd", "bundled", "once", "convert"):
        own = f"a {kind}: {corpus.subject} has its own way of starting"
        raise AdapterError(f"--python is for a Python module or file; {own}")
    if kind == "cmd":
        return Worker(split_command(rest), corpus, caps, declared, transcript)
    if kind == "bundled":
        from ptformat_conformance.drivers import bundled

        command, described = bundled.command(rest, corpus.subject), bundled.description(rest, corpus.subject)
        if "convert" in described:
            words = [*command, *split_command(described["convert"])]
            return Converter(words, corpus, caps, described.get("declaration", {}) | declared, transcript, refusals)
        return BundledWorker(command, corpus, caps, declared, transcript)
    if corpus.subject == "writer" and (kind in ("once", "convert") or "{input}" in impl):
        raise AdapterError("a writer in another language is reached by cmd:, and answers the operation 'save'")
    if kind in ("once", "convert"):
        words = split_command(rest)
        way = Once if kind == "once" else Converter
        return way(words, corpus, caps, {"name": _program_name(words)} | declared, transcript, refusals)
    if "{input}" in impl:
        raise AdapterError("a command needs once: or convert: before it")
    target = f"{PYTHON_WORKER}.reference" if impl == "reference" else impl
    # -P: the caller's folder is searched for the loader, but must not shadow what the worker itself imports.
    worker = [sys.executable, "-P", "-m", PYTHON_WORKER]
    if python is not None:
        packages = [spec_data.PACKAGE, Path(ptformat.__file__).parent] if impl == "reference" else [spec_data.PACKAGE]
        lent = [f"--lend={package}" for package in packages]
        worker = [_interpreter(python), "-B", foreign_python.__file__, *lent]
    return PythonWorker([*worker, target, *import_paths, "."], corpus, caps, overrides, transcript)


def named_files(impl: str) -> list[str]:
    """What may be files of the adapter: a command's words, a Python file, or a module in the caller's folder."""
    kind, _, rest = impl.partition(":")
    if kind in ("cmd", "once", "convert"):
        words = split_command(rest)
        return [*words, *(word.partition("=")[2] for word in words)]
    module = kind.replace(".", "/")
    return [impl, impl.rpartition(":")[0], f"{module}.py", f"{module}/__init__.py"]


def _interpreter(given: str) -> str:
    """Find the interpreter for --python. A link is not followed, since Python knows its environment by its place."""
    place = Path(given).expanduser()
    inside = [place / "bin" / "python", place / "Scripts" / "python.exe", place / "python.exe"]
    for candidate in inside if place.is_dir() else [os.path.expanduser(given)]:
        if found := shutil.which(candidate):
            return os.path.abspath(found)
    raise AdapterError(f"--python={given} is neither a Python interpreter nor the folder of an environment")


def split_command(command: str, windows: bool = sys.platform == "win32") -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if windows:  # There a backslash separates folders.
        lexer.escape = ""
    try:
        words = list(lexer)
    except ValueError as error:
        raise AdapterError(f"the command cannot be split into words: {error}") from None
    if not words:
        raise AdapterError("the command is empty")
    return words


def _program_name(words: list[str]) -> str:
    names = (PurePath(word).name.removesuffix(".exe") for word in words)
    return next((PurePath(name).stem for name in names if not LAUNCHER.fullmatch(name)), "unknown")
