"""The values level: comparing two trees in the canonical form, sharing included."""

import json
import struct
from collections.abc import Collection, Iterator
from math import copysign, isnan
from typing import Any

from ptformat_conformance.judge.content import Found, difference, is_dequantized
from ptformat_conformance.judge.results import Result, wrong
from ptformat_conformance.judge.tensors import MISSING
from ptformat_conformance.judge.unevaluated import evaluate_calls
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.expectations import BARE_TYPES, definitions, real, type_of
from ptformat_conformance.model.protocol import AdapterError

HAS_IDENTITY = ("list", "dict", "ordered_dict", "set", "bytearray", "record", "tensor", "numpy_array")
HAS_CONTENT = ("tensor", "storage", "numpy_array", "numpy_scalar")
OBJECTS = ("record", "global", "device", "complex", "numpy_array", "numpy_scalar")
# What the answer may have in place of a type, under each conversion.
STANDS_IN = {
    "tuples-as-lists": {("tuple", "list"), ("size", "list")},
    "sets-as-lists": {("set", "list"), ("frozenset", "list")},
    "frozensets-as-sets": {("frozenset", "set")},
    "bytearrays-as-bytes": {("bytearray", "bytes")},
    "plain-dicts": {("ordered_dict", "dict")},
}
# Facts about a tensor that are compared if the answer gives them, each with its symptom.
FACTS = {
    fact: f"a tensor has the wrong '{fact}'"
    for fact in ("kind", "device", "requires_grad", "parameter", "offset", "strides", "conj", "neg", "axis")
}
KEY_DEPTH = 6
"""How far into a key to look for its partner. A list that stands in for a tuple may hold itself."""

Pair = tuple[Any, Any, str]
"""What is wanted, what was got, and where."""


class Differs(Exception):
    def __init__(self, path: str, symptom: str, detail: str) -> None:
        self.mismatch = wrong(symptom, detail).at(path)


def match_values(wanted: Any, got: Any, conversions: Collection[str]) -> Result | None:
    try:
        if "unevaluated-calls" in conversions:
            evaluate_calls(got)
        comparison = _Comparison(wanted, got, conversions)
        pending = [(wanted, got, "value")]
        while pending:
            pending += reversed(list(comparison.step(*pending.pop())))
    except Differs as differs:
        return differs.mismatch
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise AdapterError(f"the value is not in the canonical form: {error!r:.200}") from None
    return comparison.dropped or comparison.skipped


class _Comparison:
    def __init__(self, wanted: Any, got: Any, conversions: Collection[str]) -> None:
        self.wanted_ids, self.got_ids = definitions(wanted), definitions(got)
        self.conversions = conversions
        self.stands_in = {pair for name in conversions for pair in STANDS_IN.get(name, ())}
        self.compared: set[tuple[int, int]] = set()
        self.partners: dict[tuple[str, str, int], int] = {}
        self.dropped: Result | None = None
        """Held back, because a wrong value further on is worse."""
        self.skipped: Result | None = None
        self.kept: list[Json] = []
        """Nodes made here, kept alive because nodes are told apart by their addresses."""

    def step(self, wanted: Any, got: Any, path: str) -> Iterator[Pair]:
        """Compare two nodes, and yield the pairs inside them."""
        if type(wanted) is type(got) and type(got) in BARE_TYPES and wanted == got:
            return
        wanted, got = self._resolve(wanted, self.wanted_ids), self._resolve(got, self.got_ids)
        kind, got_kind = type_of(wanted), type_of(got)
        if self.conversions and (conversion := self._beyond_judging(wanted, got)):
            self.skipped = self.skipped or Result("skipped", f"{path}: '{conversion}' leaves nothing to compare")
            return
        # A loader with no tensor type of its own gives arrays.
        if kind != got_kind and (kind, got_kind) not in {*self.stands_in, ("tensor", "numpy_array")}:
            raise Differs(path, f"another type in place of {kind}", f"wanted {_show(wanted)}, got {_show(got)}")
        if kind in HAS_IDENTITY and got_kind in HAS_IDENTITY:
            self._pair("object", id(wanted), id(got), path)
        if isinstance(wanted, dict) and (id(wanted), id(got)) in self.compared:
            return
        self.compared.add((id(wanted), id(got)))
        if kind in HAS_CONTENT:
            yield from self._tensor(wanted, got, path)
        elif kind in ("dict", "ordered_dict"):
            yield from self._entries(wanted["entries"], got["entries"], path)
            if got_kind == "ordered_dict":
                yield from self._entries(wanted.get("attributes", []), got.get("attributes", []), f"{path}.attributes")
        elif kind in ("set", "frozenset"):
            wanted_items = sorted(wanted["items"], key=lambda item: self._signature(item, self.wanted_ids))
            got_items = sorted(got["items"], key=lambda item: self._signature(item, self.got_ids))
            yield from self._items(wanted_items, got_items, path)
        elif kind in ("list", "tuple", "size"):
            yield from self._items(wanted["items"], got["items"], path)
        elif kind == "record":
            if "entries-as-attributes" in self.conversions and wanted.get("entries") and not got.get("entries"):
                attributes = _follow(wanted.get("state"), self.wanted_ids)
                if type_of(attributes) in ("dict", "none"):
                    merged = {"type": "dict", "entries": wanted["entries"] + (attributes or {}).get("entries", [])}
                    wanted = wanted | {"entries": [], "state": merged}
                    self.kept.append(merged)
            yield from ((wanted.get(key), got.get(key), f"{path}.{key}") for key in ("callable", "state"))
            for key in ("args", "items"):
                yield from self._items(wanted.get(key, []), got.get(key, []), f"{path}.{key}")
            for key in ("kwargs", "entries"):
                yield from self._entries(wanted.get(key, []), got.get(key, []), f"{path}.{key}")
        elif _scalar(wanted) != _scalar(got):
            raise Differs(path, f"a wrong {kind} value", f"wanted {_show(wanted)}, got {_show(got)}")

    def _beyond_judging(self, wanted: Any, got: Any) -> str | None:
        """The declared conversion, if any, under which `got` is neither a mistake nor known to be right."""
        kind, got_kind = type_of(wanted), type_of(got)
        applies = {
            "native-objects": kind in OBJECTS and (got_kind != kind or _split_elsewhere(wanted, got)),
            "unevaluated-calls": kind in HAS_CONTENT and got_kind == "record",
            "latin1-strings": "latin1-strings" in self.conversions and _is_latin1_of(wanted, got),
        }
        return next((name for name in applies if applies[name] and name in self.conversions), None)

    def _resolve(self, node: Any, ids: dict[int, Json]) -> Any:
        node = _follow(node, ids)
        if "one-number-type" in self.conversions and type_of(node) == "float":
            number = real(node)
            if number.is_integer() and (number or copysign(1, number) > 0):
                return int(number)
        return node

    def _pair(self, what: str, wanted: int, got: int, path: str) -> None:
        """Check that the answer shares an object or a storage exactly where the file does."""
        if "copies" in self.conversions:
            return
        symptom = f"{what}s are not shared as in the file"
        if self.partners.setdefault((what, "wanted", wanted), got) != got:
            raise Differs(path, symptom, f"this {what} appears earlier too, but the answer has a copy of it")
        if self.partners.setdefault((what, "got", got), wanted) != wanted:
            raise Differs(path, symptom, f"the answer shares this {what} with another place, but the file does not")

    def _items(self, wanted: list[Any], got: list[Any], path: str) -> Iterator[Pair]:
        if len(wanted) != len(got):
            raise Differs(path, "a wrong number of items", f"wanted {len(wanted)} items, got {len(got)}")
        return ((*pair, f"{path}[{index}]") for index, pair in enumerate(zip(wanted, got, strict=True)))

    def _entries(self, wanted: list[Any], got: list[Any], path: str) -> Iterator[Pair]:
        positions: dict[str, list[int]] = {}
        for position, (key, _) in enumerate(got):
            positions.setdefault(self._signature(key, self.got_ids), []).append(position)
        order, absent = [], []
        for key, item in wanted:
            if places := positions.get(self._signature(key, self.wanted_ids)):
                order.append(places.pop(0))
                place = f"{path}[{_show(key)}]"
                yield from zip((key, item), got[order[-1]], (f"the key of {place}", place), strict=True)
            else:
                absent.append((f"{path}[{_show(key)}]", type_of(_follow(item, self.wanted_ids))))
        for position in sorted(set(range(len(got))) - set(order)):
            instead = f", and {absent[0][0]} is missing" if absent else ""
            raise Differs(path, "a wrong key", f"the key {_show(got[position][0])} is not in the file{instead}")
        for place, kind in absent:
            if kind != "tensor":
                raise Differs(place, "an entry is missing", "this entry is missing")
            self.dropped = self.dropped or Result("dropped", f"{place}: this tensor is missing", MISSING)
        if order != sorted(order) and "unordered-dicts" not in self.conversions:
            detail = "the entries are in another order (the conversion 'unordered-dicts' is not declared)"
            raise Differs(path, "the entries of a dict are in another order", detail)

    def _signature(self, node: Any, ids: dict[int, Json], depth: int = 0) -> str:
        """Enough of a key to find its partner, which is then compared in full."""
        node = self._resolve(node, ids)
        kind = type_of(node)
        if kind in ("tuple", "size", "list", "frozenset", "set"):
            if depth == KEY_DEPTH:
                return "..."
            items = [self._signature(item, ids, depth + 1) for item in node["items"]]
            return repr(sorted(items) if kind.endswith("set") else items)
        if kind == "record":
            return repr([self._signature(part, ids) for part in node.get("args", []) if not isinstance(part, dict)])
        return kind if kind in (*HAS_IDENTITY, *HAS_CONTENT) else repr((kind, _scalar(node)))

    def _tensor(self, wanted: Json, got: Json, path: str) -> Iterator[Pair]:
        self._content(wanted, got, path)
        for fact in FACTS:
            unchecked = fact == "device" and "on-cpu" in self.conversions
            if fact in got and fact in wanted and got[fact] != wanted[fact] and not unchecked:
                detail = f"{fact}: wanted {json.dumps(wanted[fact])}, got {json.dumps(got[fact])}"
                raise Differs(path, FACTS[fact], detail)
        if "storage" in got and "storage" in wanted:
            self._pair("storage", wanted["storage"], got["storage"], path)
        for key in ("scales", "zero_points"):
            if key in wanted and key not in got and not is_dequantized(wanted, got["dtype"]):
                raise Differs(path, f"a quantized tensor has no {key}", f"it has the stored integers, but no {key}")
            yield from self._items(wanted.get(key, []), got[key], f"{path}.{key}") if key in got else ()
        if wanted.get("data", "") is None and wanted.get("parts", {}).keys() - got.get("parts", {}).keys():
            detail = f"{path}: a sparse tensor has neither its content nor all of its parts"
            self.dropped = self.dropped or Result("dropped", detail, MISSING)
        for name, part in got.get("parts", {}).items():
            self._content(wanted.get("parts", {}).get(name), part, f"{path}.{name}")
        for part, got_part, place in self._items(wanted.get("components", []), got.get("components", []), path):
            self._content(part, got_part, place)
        for key in ("subclass", "state"):
            if key in got or (key == "state" and wanted.get("kind") == "wrapper"):
                yield wanted.get(key), got.get(key), f"{path}.{key}"

    def _content(self, wanted: Json | None, got: Json, path: str) -> None:
        if not wanted:
            raise Differs(path, "a tensor that is not in the file", "it is not in the file")
        if problem := difference(wanted, Found.parse(got), self.conversions):
            raise Differs(path, problem.symptom, problem.detail)


def _follow(node: Any, ids: dict[int, Json]) -> Any:
    return ids[node["id"]] if isinstance(node, dict) and node["type"] == "ref" else node


def _scalar(node: Any) -> object:
    """One Python value for each meaning, whichever way it was spelled."""
    if not isinstance(node, dict):
        return hex(node) if type(node) is int else node
    match node["type"]:
        case "int":
            return hex(int(node["hex"], 16))
        case "float":  # Protocol 0 and some languages cannot keep the payload of a NaN.
            return "nan" if isnan(real(node)) else real(node).hex()
        case "complex":
            return [_scalar(_as_float(node[part])) for part in ("real", "imag")]
        case "text":
            return bytes.fromhex(node["hex"]).decode("utf-8", "surrogatepass")
        case "bytes" | "bytearray":
            return bytes.fromhex(node["hex"])
        case "global":
            return node["module"], node["name"]
        case "device":
            return node["name"], node.get("index")
    raise ValueError(f"{node['type']!r} is not a type")


def _split_elsewhere(wanted: Json, got: Json) -> bool:
    """Whether two globals have the same dotted name, and differ only in where the module's name ends."""
    if wanted["type"] != "global" or wanted["module"] == got["module"]:
        return False
    return f"{wanted['module']}.{wanted['name']}" == f"{got['module']}.{got['name']}"


def _is_latin1_of(wanted: Any, got: Any) -> bool:
    """Whether `got` is `wanted` decoded as Latin-1. That may be a Python 2 string, or misread text."""
    if not isinstance(got, str) or got == wanted:
        return False
    if type_of(wanted) == "bytes":
        return bytes.fromhex(wanted["hex"]).decode("latin1") == got
    return isinstance(wanted, str) and wanted.encode().decode("latin1") == got


def _as_float(node: Any) -> Any:
    """Turn an integer into a float node. A loader with one number type may give one as part of a complex number."""
    return {"type": "float", "hex": struct.pack(">d", node).hex()} if type(node) is int else node


def _show(node: Any) -> str:
    kind = type_of(node)
    if kind in ("ref", "tuple", "size", "frozenset", *HAS_CONTENT, *HAS_IDENTITY) and kind != "bytearray":
        return f"an {kind}" if kind == "ordered_dict" else f"a {kind}"
    if kind == "float":
        return repr(real(node))
    if kind == "int":
        number = node if isinstance(node, int) else int(node["hex"], 16)
        return str(number) if number.bit_length() < 256 else f"{number:#x}"[:60] + f"... ({number.bit_length()} bits)"
    return f"{_scalar(node)!r:.100}" if kind in ("none", "bool", "text", "bytes") else f"{kind} {_scalar(node)!r:.100}"
