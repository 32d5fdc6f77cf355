"""The terminals of the grammar for the pickle."""

import pickle
import pickletools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ptformat_inspector.spec_data import facts
from specification.grammar import State, Terminal

INTEGERS, PUTS, GETS = ("BININT1", "BININT2", "BININT", "LONG1"), ("BINPUT", "LONG_BINPUT"), ("BINGET", "LONG_BINGET")
DTYPES = [dtype for dtype in facts("dtypes")["dtypes"] if dtype["kind"] != "quantized"]
STORAGE_CLASSES = {f"torch.{dtype['storage_class']}": dtype for dtype in DTYPES if dtype["storage_class"]}
UNTYPED_DTYPES = {f"torch.{dtype['name']}": dtype for dtype in DTYPES if not dtype["storage_class"]}


class Token(NamedTuple):
    kind: str
    """An opcode's name, or `text`, `global` or `earlier-tensor`, which take in their use of the memo."""
    value: Any = None


MISSPELLED = Token("misspelled")


def tokens_of(data: bytes) -> list[Token]:
    """The pickle's opcodes. One whose operand is not as the chapter says becomes `MISSPELLED`."""
    tokens: list[Token] = []
    memo: list[Token] = []
    named: set[str] = set()
    operations = list(pickletools.genops(data))
    ends = [position for _, _, position in operations[1:]] + [len(data)]
    for (opcode, operand, start), end in zip(operations, ends, strict=True):
        token, spelling = Token(opcode.name, operand), data[start:end]
        if opcode.name in PUTS or opcode.name in GETS:
            index: Any = operand
            is_known = index == len(memo) if opcode.name in PUTS else index < len(memo)
            if not is_known or opcode.name.startswith("LONG") != (index > 255):
                token = MISSPELLED
            elif opcode.name in GETS:
                token = memo[index]
            elif tokens[-1].kind in ("BINUNICODE", "GLOBAL"):
                memo.append(token := _literal(tokens.pop(), named))
            else:
                is_tensor = tokens[-1].kind == "REDUCE" and tokens[-2].kind != "EMPTY_TUPLE"
                memo.append(Token("earlier-tensor") if is_tensor else MISSPELLED)
        elif not _is_usual(token, spelling):
            token = MISSPELLED
        tokens.append(token)
    return tokens


def _literal(token: Token, named: set[str]) -> Token:
    if token.kind == "BINUNICODE":
        return Token("text", token.value)
    if token.value in named:
        return MISSPELLED
    named.add(token.value)
    return Token("global", token.value.replace(" ", "."))


def _is_usual(token: Token, spelling: bytes) -> bool:
    if token.kind in INTEGERS:
        return bool(token.value >= 0) and spelling == pickle.dumps(token.value, 2)[2:-1]
    return {"PROTO": b"\x80\x02", "STOP": b"."}.get(token.kind, spelling) == spelling


def one(kind: str, fits: Callable[[Any], object] = lambda value: True) -> Terminal:
    def terminal(tokens: list[Token], state: State) -> list[tuple[State, None]]:
        if state.at < len(tokens) and tokens[state.at].kind == kind and fits(tokens[state.at].value):
            return [(State(state.at + 1, state.fields), None)]
        return []

    return terminal


def counter(tokens: list[Token], state: State) -> list[tuple[State, None]]:
    """The key of a storage that was mentioned before, or the next number."""
    count = state.fields.get("keys", 0)
    if one("text", lambda key: key == str(count))(tokens, state):
        return [(State(state.at + 1, {**state.fields, "keys": count + 1}), None)]
    return list(one("text", lambda key: re.fullmatch("0|[1-9][0-9]*", key) and int(key) < count)(tokens, state))


def terminals(grammar: str) -> dict[str, Terminal]:
    texts = {f"⟨'{text}'⟩": one("text", text.__eq__) for text in re.findall(r"⟨'(.*?)'⟩", grammar)}
    names = {f"⟨{name}⟩": one("global", name.__eq__) for name in re.findall(r"⟨([^'⟩]+)⟩", grammar)}
    return {
        **{opcode.name: one(opcode.name) for opcode in pickletools.opcodes},
        **texts,
        **names,
        "text": one("text"),
        "earlier-tensor": one("earlier-tensor"),
        "counter": counter,
        "address": one("text", re.compile("[1-9][0-9]{5,}").fullmatch),
        "location": one("text", re.compile("cpu|(?!cpu|meta)[a-z]+(:[0-9]+)?").fullmatch),
        "storage-class": one("global", STORAGE_CLASSES.__contains__),
        "untyped-dtype": one("global", UNTYPED_DTYPES.__contains__),
    }
