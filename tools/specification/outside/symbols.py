"""Each symbol that a rule cites is in the file that it names, for the releases that this interpreter has."""

import ast
import re
import sys
import sysconfig
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, distribution, version
from pathlib import Path
from platform import python_version

from specification.rules import read_chapters, read_rules
from specification.sources import Source, sources_in


def differences() -> Iterator[str]:
    unconfirmed = set()
    for identifier, rule in read_rules(read_chapters()).items():
        for source in sources_in(rule.get("source", "")):
            if not is_installed(source):
                unconfirmed.add(f"{source.project}@{source.tag}")
            elif not has_symbol(installed_file(source), source.symbol):
                yield f"{identifier} cites {source.symbol}, which is not in {source.path} of {source.tag}"
    print("symbols: not confirmed, since these are not installed:", ", ".join(sorted(unconfirmed)) or "none")


def is_installed(source: Source) -> bool:
    """CPython's patch releases keep their symbols. Of torch's C++, only the headers are installed."""
    if source.project == "cpython":
        return source.tag.rpartition(".")[0] == f"v{python_version()}".rpartition(".")[0]
    try:
        return source.tag.removeprefix("v") == version(source.project) and source.path.endswith((".py", ".h"))
    except PackageNotFoundError:
        return False


def installed_file(source: Source) -> Path:
    if source.project == "cpython":
        return Path(sysconfig.get_path("stdlib"), source.path.removeprefix("Lib/"))
    if source.path.endswith(".h"):  # conda-forge's torch keeps its headers in the environment's own folder.
        return Path(sys.base_prefix, "include", source.path.removeprefix("aten/src/"))
    return Path(str(distribution(source.project).locate_file(source.path.removeprefix("src/"))))


def has_symbol(file: Path, symbol: str) -> bool:
    if not file.is_file():
        return False
    if file.suffix != ".py":
        return all(re.search(rf"\b{re.escape(part)}\b", file.read_text("utf-8")) for part in symbol.split("::"))
    scopes: list[ast.AST] = [ast.parse(file.read_bytes())]
    for name in symbol.split("."):
        scopes = [node for scope in scopes for node in ast.walk(scope) if node is not scope and defines(node, name)]
    return bool(scopes)


def defines(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.Name):
        return node.id == name and isinstance(node.ctx, ast.Store)
    return isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name
