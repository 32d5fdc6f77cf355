"""The edits. They are made on a syntax tree, in the same way for Python and for Go."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tree_sitter_go
import tree_sitter_python
from tree_sitter import Language, Node, Parser

LANGUAGES = {".py": tree_sitter_python, ".go": tree_sitter_go}

SWAPS = {
    "<": "<=",
    "<=": "<",
    ">": ">=",
    ">=": ">",
    "==": "!=",
    "!=": "==",
    "and": "or",
    "or": "and",
    "&&": "||",
    "||": "&&",
    "in": "not in",
    "not in": "in",
    "is": "is not",
    "is not": "is",
    "+": "-",
    "-": "+",
    "*": "+",
    "/": "*",
    "//": "*",
    "%": "*",
    "<<": ">>",
    ">>": "<<",
    "&": "|",
    "|": "&",
    "+=": "-=",
    "-=": "+=",
    "|=": "&=",
    "^=": "|=",
}
WORDS = {
    "True": "False",
    "False": "True",
    "true": "false",
    "false": "true",
    "all": "any",
    "any": "all",
    "min": "max",
    "max": "min",
    "break": "continue",
    "continue": "break",
    "signed": "unsigned",
    "unsigned": "signed",
    **{f"{a}int{bits}": f"{b}int{bits}" for a, b in (("u", ""), ("", "u")) for bits in (8, 16, 32, 64)},
}
OPERATIONS = ("comparison_operator", "boolean_operator", "binary_operator", "binary_expression")
ASSIGNMENTS = ("augmented_assignment", "assignment_statement")
# Nothing in these bears on what a file is read as.
PASSED_OVER = ("type", "decorator", "import_statement", "import_from_statement", "import_declaration", "comment")
CHECKS, REPORTS = r"_?require(_resource)?", r"refuse|warn|Errorf|fail|errorf|Sprintf"


@dataclass(frozen=True)
class Mutant:
    path: Path
    start: int
    end: int
    replacement: bytes
    line: int
    name: str
    """It lasts as long as the line's text does."""

    def rank(self, seed: int) -> int:
        """Its place in a seed's order. It comes from the name, so an edit elsewhere does not move it."""
        return random.Random(f"{seed} {self.name}").getrandbits(32)

    def source(self) -> bytes:
        original = self.path.read_bytes()
        return original[: self.start] + self.replacement + original[self.end :]


def mutants_of(path: Path, root: Path) -> Iterator[Mutant]:
    source, seen = path.read_bytes(), Counter[str]()
    tree = Parser(Language(LANGUAGES[path.suffix].language())).parse(source)
    for node, new in _edits(tree.root_node, path.suffix == ".go"):
        start, end = node.start_byte, node.end_byte
        before, after = source[source.rfind(b"\n", 0, start) + 1 : start], source[end : source.find(b"\n", end)]
        shown = f"{before.decode()[-50:]}«{_text(node)[:90]} → {new[:90]}»{after.decode()[:40]}"
        name = f"{path.relative_to(root).as_posix()}: {' '.join(shown.split())}"
        seen[name] += 1
        numbered = f"{name} #{seen[name]}" if seen[name] > 1 else name
        yield Mutant(path, start, end, new.encode(), node.start_point.row + 1, numbered)


def _text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def _edits(node: Node, is_go: bool) -> Iterator[tuple[Node, str]]:
    if node.type in PASSED_OVER or _text(node.child_by_field_name("name")) == "__repr__":
        return
    yield from _own_edits(node, is_go)
    children = node.children
    if node.type in ("call", "call_expression") and (arguments := node.child_by_field_name("arguments")):
        callee = _text(node.child_by_field_name("function")).rpartition(".")[2]
        if re.fullmatch(f"{CHECKS}|{REPORTS}", callee):  # Only a condition counts, and no part of a message.
            children = arguments.named_children[: bool(re.fullmatch(CHECKS, callee))]
    for child in children:
        yield from _edits(child, is_go)


def _own_edits(node: Node, is_go: bool) -> Iterator[tuple[Node, str]]:
    kind, text, parent = node.type, _text(node), node.parent.type if node.parent else ""
    if kind in SWAPS and parent in (*OPERATIONS, *ASSIGNMENTS):
        yield node, SWAPS[kind]
    if kind in OPERATIONS and _text(node.child_by_field_name("operator")) in ("and", "or", "&&", "||"):
        yield from ((node, _text(node.child_by_field_name(side))) for side in ("left", "right"))
    if kind == "not_operator" or (kind == "unary_expression" and text.startswith("!")):
        yield node, _text(node.named_children[0])
    if kind in ("integer", "int_literal"):
        yield from ((node, str(int(text, 0) + step)) for step in (1, -1))
    if text in WORDS and not node.children and kind != "string_content" and _is_used(node):
        yield node, WORDS[text]
    if kind == "string_content" and re.fullmatch(r"<[0-9a-zA-Z]+", text):  # A layout: flip the sign of each field.
        for field in re.finditer("[hiqHIQ]", text):
            yield node, text[: field.start()] + field[0].swapcase() + text[field.end() :]
    branch = node.parent if parent in ("if_statement", "elif_clause", "if_clause") else None
    if branch and node == (branch.child_by_field_name("condition") or branch.named_children[0]):
        yield node, f"({text}) && false" if is_go else f"({text}) and False"
    if _is_deletable(node):
        yield node, "" if is_go else "pass"


def _is_used(word: Node) -> bool:
    """As opposed to being defined, or being the name of a type in a declaration."""
    declaring = ("function_definition", "keyword_argument", "parameter_declaration", "field_declaration")
    return word.type in ("true", "false") or not word.parent or word.parent.type not in declaring


def _is_deletable(node: Node) -> bool:
    if node.type == "assignment_statement":
        return True
    if node.type != "expression_statement":
        return False
    inner = node.named_children[0]
    target = inner.child_by_field_name("left")
    is_update = inner.type == "assignment" and target is not None and target.type != "identifier"
    return is_update or inner.type in ("call", "call_expression", "augmented_assignment", "yield")
