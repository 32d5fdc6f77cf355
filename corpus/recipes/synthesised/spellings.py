"""Cases from a few opcodes and the value that they spell.

Where a spelling only decides the value, it is a bare pickle. Where a loader that wants nothing but tensors could
also lose its way in it, `both` puts it in a checkpoint as well, ahead of a tensor.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ptformat_conformance.generator.canonical import canonical
from ptformat_conformance.generator.encoding import Encoding
from ptformat_conformance.generator.model import Global, Raw
from ptformat_conformance.model.expectations import expectation
from ptformat_inspector.encoders.assembler import OPCODES, assemble, op
from ptformat_inspector.encoders.zip_builder import Archive
from recipes.drafts import Draft
from recipes.synthesised.making import SYNTHESISED, Edit, faulty, made, then_control

Instruction = str | bytes | tuple[str, Any]
Program = tuple[Instruction, ...]
BARE: dict[str, Any] = {"container": "pickle", "suffix": ".pkl"}
# The pickle around a spelling keeps out of the memo, which is the spelling's to use.
NO_MEMO = Encoding(memo="needed")


def small(*numbers: int) -> bytes:
    return b"".join(op("BININT1", number) for number in numbers)


def text(*strings: str) -> bytes:
    return b"".join(op("BINUNICODE", string) for string in strings)


def named(target: Global) -> bytes:
    return op("GLOBAL", (target.module, target.name))


def _opcodes(program: Program) -> list[str]:
    steps = (step for step in program if not isinstance(step, bytes))
    return [name for step in steps for name in (step if isinstance(step, str) else step[0]).split()]


def _protocol(program: Program) -> int:
    """The earliest that has all the opcodes. Ready bytes are taken to be of protocol 1."""
    return max(
        [int(any(isinstance(step, bytes) for step in program)), *(OPCODES[n]["protocol"] for n in _opcodes(program))]
    )


def _tags(program: Program) -> str:
    return " ".join(f"opcode-{name.lower().replace('_', '-')}" for name in _opcodes(program))


def whole(*program: Instruction) -> bytes:
    protocol = _protocol(program)
    return assemble(*[("PROTO", protocol)] * (protocol >= 2), *program, "STOP")


def announcing(protocol: int) -> Edit:
    def edit(archive: Archive) -> None:
        archive["data.pkl"].data = op("PROTO", protocol) + archive["data.pkl"].data[2:]

    return edit


def bare_file(name: str, description: str, rules: str, value: Any, content: bytes, **fields: Any) -> Draft:
    expect = expectation(canonical(value))
    draft = Draft(f"bare-pickle/{name}", description, "bare-pickle", rules, content, expect, synthesised=SYNTHESISED)
    return replace(draft, **BARE, **fields)


def bare(name: str, description: str, rules: str, value: Any, *program: Instruction, **fields: Any) -> Draft:
    return bare_file(name, description, rules, value, whole(*program), tags=_tags(program), **fields)


def both(name: str, description: str, rules: str, value: Any, *program: Instruction, **fields: Any) -> Iterator[Draft]:
    yield bare(name, description, rules, value, *program, **fields)
    yield made(
        f"pickle/{name}",
        f"{description} A tensor follows.",
        rules,
        then_control(feature=value),
        NO_MEMO,
        written=then_control(feature=Raw(assemble(*program))),
        edit=announcing(max(2, _protocol(program))),
        tags=_tags(program),
        **fields,
    )


def broken_file(name: str, description: str, rules: str, twin: str, content: bytes, **fields: Any) -> Draft:
    return faulty(f"bare-pickle/{name}", description, rules, f"bare-pickle/{twin}", content, **BARE, **fields)


def broken(name: str, description: str, rules: str, twin: str, *program: Instruction) -> Draft:
    """A bare pickle that has to be refused."""
    return broken_file(name, description, rules, twin, whole(*program), tags=_tags(program))
