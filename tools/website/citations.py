"""Where the code cites rules."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# An error's code may add a clause.
RULE_ID = re.compile(r"([a-z0-9-]+\.[a-z0-9-]+)(:[a-z-]*)?")


class Citation(NamedTuple):
    rule: str
    path: str
    line: int
    certain: bool
    """Whether the text is passed as a rule. If not, it only looks like an id."""


def read_sources(project: Path, *folders: str) -> dict[str, str]:
    files = (file for folder in folders for file in sorted((project / folder).rglob("*.py")))
    return {file.relative_to(project).as_posix(): file.read_text(encoding="utf-8") for file in files}


def citations(sources: dict[str, str]) -> list[Citation]:
    trees = {path: list(ast.walk(ast.parse(text, path))) for path, text in sources.items()}
    positions: defaultdict[str, set[int]] = defaultdict(set)
    for nodes in trees.values():
        for name, parameters in _signatures(nodes):
            positions[name] |= {parameters.index("rule")} if "rule" in parameters else set()
    found = []
    for path, nodes in trees.items():
        certain = {id(argument) for node in nodes for argument in _rule_arguments(node, positions)}
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and RULE_ID.fullmatch(node.value):
                found.append(Citation(node.value.partition(":")[0], path, node.lineno, id(node) in certain))
    return sorted(found)


def _signatures(nodes: list[ast.AST]) -> Iterator[tuple[str, list[str]]]:
    """The parameters of each function, and of each class as it is called."""
    for node in nodes:
        if isinstance(node, ast.FunctionDef):
            yield node.name, _parameters(node)
        elif isinstance(node, ast.ClassDef):
            yield node.name, [ast.unparse(field.target) for field in node.body if isinstance(field, ast.AnnAssign)]
            for method in node.body:
                if isinstance(method, ast.FunctionDef) and method.name == "__init__":
                    yield node.name, _parameters(method)


def _parameters(function: ast.FunctionDef) -> list[str]:
    return [parameter.arg for parameter in function.args.args if parameter.arg != "self"]


def _rule_arguments(node: ast.AST, positions: dict[str, set[int]]) -> list[ast.expr]:
    """What a call passes, or a function takes by default, as a parameter named `rule`."""
    if isinstance(node, ast.FunctionDef):
        defaults = zip(reversed(_parameters(node)), reversed(node.args.defaults), strict=False)
        return [default for name, default in defaults if name == "rule"]
    if not isinstance(node, ast.Call):
        return []
    name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
    by_position = [argument for index, argument in enumerate(node.args) if index in positions.get(name, ())]
    return by_position + [keyword.value for keyword in node.keywords if keyword.arg == "rule"]
