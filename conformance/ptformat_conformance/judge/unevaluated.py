"""The conversion `unevaluated-calls`: a library that knows pickle but not Python leaves every call as a record.

The judge then works out the calls that spell an ordinary value, from the arguments that the library reported.
"""

from collections.abc import Callable
from typing import Any

from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.expectations import definitions, type_of

PYTHON2_MODULES = {"__builtin__": "builtins", "copy_reg": "copyreg"}
PYTHON2_BUILTINS = {"xrange": "range", "unicode": "str", "long": "int"}


def evaluate_calls(answer: Any) -> None:
    """Replace each call that spells an ordinary value with that value. It works in place: the answer may be deep."""
    defined = definitions(answer)

    def follow(node: Any) -> Any:
        return defined[node["id"]] if type_of(node) == "ref" else node

    for node in _innermost_first(answer):
        if node["type"] == "global":
            node["module"] = PYTHON2_MODULES.get(node["module"], node["module"])
            if node["module"] == "builtins":
                node["name"] = PYTHON2_BUILTINS.get(node["name"], node["name"])
        elif node["type"] == "record" and type_of(called := follow(node["callable"])) == "global":
            args = [follow(argument) for argument in node.get("args", [])]
            node |= _value(f"{called['module']}.{called['name']}", args, node, follow) or {}


def _innermost_first(root: Any) -> list[Json]:
    """List the nodes in the order in which a pickle finishes them, so that each comes before any `ref` to it."""
    found, pending = [], [root]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            found += [node] if "type" in node else []
            pending.extend(node.values())
        elif isinstance(node, list):
            pending.extend(node)
    return found[::-1]


def _value(name: str, args: list[Any], record: Json, follow: Callable[[Any], Any]) -> Json | None:
    if name == "collections.OrderedDict" and not record.get("kwargs") and not record.get("items"):
        return _ordered_dict(args, record, follow)
    if name.startswith("copyreg."):
        return _instance(name, args, record)
    if record.get("state") is not None or any(record.get(part) for part in ("kwargs", "items", "entries")):
        return None
    kind = name.removeprefix("builtins.")
    match kind, args:
        case "bytes" | "bytearray", []:
            return {"type": kind, "hex": ""}
        case "bytes" | "bytearray", [{"type": "bytes", "hex": data}]:
            return {"type": kind, "hex": data}
        case "_codecs.encode" | "bytearray", [str(text), "latin1" | "latin-1"] if max(text, default="") <= "\xff":
            return {"type": "bytearray" if kind == "bytearray" else "bytes", "hex": text.encode("latin1").hex()}
        case "set" | "frozenset", []:
            return {"type": kind, "items": []}
        case "set" | "frozenset" | "torch.Size", [{"type": "list" | "tuple", "items": items}]:
            return {"type": "size" if kind == "torch.Size" else kind, "items": items}
        case "complex", [real, imaginary] if {type_of(real), type_of(imaginary)} <= {"int", "float"}:
            return {"type": "complex", "real": real, "imag": imaginary}
        case "torch.device", [str(device)]:
            return {"type": "device", "name": device, "index": None}
        case "torch.device", [str(device), int(index)]:
            return {"type": "device", "name": device, "index": index}
    return None


def _instance(name: str, args: list[Any], record: Json) -> Json | None:
    """Evaluate a call of copyreg, which is how protocols 0 and 1 spell NEWOBJ."""
    match name, args:
        case "copyreg.__newobj__", [cls, *rest]:
            return {"callable": cls, "args": rest}
        case "copyreg._reconstructor", [cls, {"module": "builtins", "name": "object"}, None]:
            return {"callable": cls, "args": []}
        case "copyreg._reconstructor", [cls, {"module": "builtins", "name": "list" | "dict" as base}, content]:
            part = "items" if base == "list" else "entries"
            given = content.get(part) if isinstance(content, dict) else None
            return None if given is None else {"callable": cls, "args": [], part: given + record.get(part, [])}
        case "copyreg._reconstructor", [cls, {"module": "builtins"}, content]:
            return {"callable": cls, "args": [content]}
    return None


def _ordered_dict(args: list[Any], record: Json, follow: Callable[[Any], Any]) -> Json | None:
    match args:
        case []:
            pairs = []
        case [{"type": "list", "items": items}]:  # Python 2's form.
            pairs = [follow(pair)["items"] for pair in items]
        case _:
            return None
    state = follow(record.get("state"))
    if type_of(state) not in ("dict", "none"):
        return None
    attributes = state["entries"] if state else []
    return {"type": "ordered_dict", "entries": pairs + record.get("entries", []), "attributes": attributes}
