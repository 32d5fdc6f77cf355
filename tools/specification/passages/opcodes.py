"""The tables of pickle-machine.md, from `opcodes.json`."""

from ptformat_inspector.spec_data import facts
from specification.markdown import code, table
from specification.rules import Json

HEADER = ("Opcode", "Byte", "Protocol", "Operand", "Transition", "Fails if")
FOOTER = "Each of these can also fail [as any opcode can](#failures-of-any-opcode)."
SLOTS = {"value": "{name}", "values": "{name}…", "pairs": "k v k v …", "mark": "▮"}


def opcodes(group: str) -> str:
    rows = [_row(opcode) for opcode in facts("opcodes")["opcodes"] if opcode["group"] == group]
    return f"{table(HEADER, rows)}\n\n{FOOTER}"


def _row(opcode: Json) -> list[object]:
    operands = " ".join(map(_operand, opcode["operands"]))
    failures = [failure["when"] for failure in opcode["failures"]]
    if "operations" in opcode:
        failures.append(" or ".join(opcode["operations"]) + " fails")
    name, byte = code(opcode["name"]), code(f"{opcode['byte']:02X}")
    return [name, byte, opcode["protocol"], operands and code(operands), _transition(opcode), ", or ".join(failures)]


def _operand(operand: Json) -> str:
    if operand["layout"] == "counted":
        return f"n:{operand['length']} {operand['name']}"
    form: str = operand.get("type", "line")
    return f"{operand['name']}:{form}" if "name" in operand else form


def _transition(opcode: Json) -> str:
    before, after = opcode["before"], opcode["after"]
    if after is None:
        return ""
    if not before and not after:
        return "none"
    if after and after[0]["kind"] == "result":
        return f"{_arrow(before, [])} {opcode['effect']}"
    return ", ".join(filter(None, [_arrow(before, after), opcode["effect"]]))


def _arrow(before: list[Json], after: list[Json]) -> str:
    left, right = ([SLOTS[slot["kind"]].format(**slot) for slot in side] for side in (before, after))
    return code(" ".join([*left, "→", *right]))


PASSAGES = {"opcodes": opcodes}
