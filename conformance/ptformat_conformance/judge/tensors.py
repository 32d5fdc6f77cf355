"""The tensors level: matching an unordered answer, one to one, with the expected tensors."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptformat_conformance.judge.content import Found, difference
from ptformat_conformance.judge.results import Result, wrong
from ptformat_conformance.judge.spelling import Spellings, words_of
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.expectations import REACHES, real
from ptformat_conformance.model.protocol import AdapterError

SURROGATE = re.compile("[\ud800-\udfff]")
MISSING = "a tensor is missing"


@dataclass(eq=False)
class Wanted:
    row: Json
    name: str | None
    """What the loader has to call it, if it uses the specification's names."""
    required: bool = False
    beyond_reach: bool = False
    """The case is about it too, but the loader does not claim to look there."""
    top_level: bool = False
    """A tensor under a text key of the root dict has only one sensible name."""
    parts: tuple["Wanted", ...] = ()
    """A sparse tensor may be given as these instead."""
    tables: tuple["Wanted", ...] = ()
    """These may be given beside a quantized tensor."""
    matched: bool = False
    returned_as: str | None = None

    @property
    def absent(self) -> bool:
        # A sparse tensor that is too large to make dense has no data but its parts.
        whole = self.matched and not (self.parts and self.row.get("data", "") is None)
        return not whole and not (self.parts and all(part.matched for part in self.parts))

    @property
    def renamed(self) -> bool:
        """Whether the case is about it, and it was known only by its content or by another spelling of its path."""
        is_known_by_name = (self.returned_as or "") in (self.name, self.row.get("name"))
        return self.matched and (self.required or self.beyond_reach) and not is_known_by_name


def within_reach(rows: list[Json], reach: str, root_key: str | None, prefix: str = "") -> list[Wanted]:
    """Every tensor that may be returned. Those within the loader's reach are required."""
    wanted: list[Wanted] = []
    for row in rows:
        name, whole, asked_for = row["name"], "inside" not in row, not row.get("optional")
        reached = REACHES.index(row["reach"]) <= REACHES.index(reach)
        top_level = whole and row["reach"] == "root"
        if root_key is not None:
            place = row["path"][: len(row["path"]) - row.get("inside", 0)]
            asked_for &= place[:1] == [root_key]
            reached = row["reach"] == "dicts" and place[:-1] == [root_key] and isinstance(place[1], str)
            name, top_level = prefix + name[len(root_key) + 1 :] if reached else None, whole and reached
        # Go's and Rust's JSON writers cannot spell a surrogate, so an adapter may have had to change such a name.
        top_level = top_level and not SURROGATE.search(name)
        named_parts = (part | {"name": f"{row['name']}.{key}"} for key, part in row.get("parts", {}).items())
        parts = tuple(Wanted(part, None) for part in named_parts)
        tables = tuple(Wanted(table, None) for table in _channel_tables(row)) if row.get("axis") is not None else ()
        tensor = Wanted(row, name, asked_for and reached, asked_for and not reached, top_level, parts, tables)
        wanted += [tensor, *parts, *tables]
    return wanted


def out_of_reach(wanted: list[Wanted], what_happened: str) -> Result | None:
    """Skip the case if a tensor that it is about is absent, and lies beyond the loader's declared reach."""
    if not (left := [tensor for tensor in wanted if tensor.beyond_reach and tensor.absent]):
        return None
    return Result("skipped", f"tensor {_first_of(left, 'is beyond the declared reach')}; {what_happened}")


def _channel_tables(row: Json) -> list[Json]:
    """Return the scales and zero points of a tensor that is quantized by channel. They are tensors in the file too."""
    return [
        {
            "dtype": dtype,
            "shape": [len(row[key])],
            "data": np.array([*map(real, row[key])]).astype(dtype).tobytes().hex(),
        }
        for key, dtypes in (("scales", ("float64", "float32")), ("zero_points", ("int64", "float32")))
        for dtype in dtypes
    ]


def judge_listing(
    rows: list[Json], reach: str, root_key: str | None, answer: Any, conversions: Collection[str]
) -> Result:
    """Match an answer with a listing. Under a root key, a loader may also keep the key in all its names."""
    wanted = within_reach(rows, reach, root_key)
    mismatch = match_tensors(wanted, answer, conversions)
    if mismatch and root_key is not None:
        prefix = f"{root_key}."
        if mismatch.outcome == "wrong" and all((node.get("name") or "").startswith(prefix) for node in answer):
            wanted = within_reach(rows, reach, root_key, prefix)
            mismatch = match_tensors(wanted, answer, conversions)
    if mismatch:
        return mismatch
    if renamed := [tensor for tensor in wanted if tensor.renamed]:
        how = f"is returned as {renamed[0].returned_as!r}" if renamed[0].returned_as else "is returned with no name"
        return Result("pass", f"tensor {_first_of(renamed, how)}", renamed=True)
    return Result("pass")


def match_listing(
    rows: list[Json], reach: str, root_key: str | None, answer: Any, conversions: Collection[str]
) -> Result | None:
    """Return how an answer differs from a listing, if it does."""
    result = judge_listing(rows, reach, root_key, answer, conversions)
    return None if result.outcome == "pass" else result


def match_tensors(wanted: list[Wanted], answer: Any, conversions: Collection[str]) -> Result | None:
    if not isinstance(answer, list):
        raise AdapterError("'tensors' has to be a list")
    by_name: defaultdict[str | None, list[Wanted]] = defaultdict(list)
    for tensor in wanted:
        by_name[tensor.name].append(tensor)
    by_name.pop(None, None)
    found = [Found.parse(node) for node in answer]
    for got in found:
        if got.name in by_name and not _take(by_name[got.name], got, conversions):
            left = [tensor for tensor in by_name[got.name] if not tensor.matched]
            problem = difference(left[0].row, got, conversions) if left else None
            return (problem or wrong("a tensor is returned twice", "it is returned twice")).at(f"tensor {got.name!r}")
    if (others := [got for got in found if got.name not in by_name]) and (
        mismatch := _match_by_content(wanted, others, conversions)
    ):
        return mismatch
    if missing := [tensor for tensor in wanted if tensor.required and tensor.absent]:
        return Result("dropped", f"tensor {_first_of(missing, 'is missing')}", MISSING)
    return out_of_reach(wanted, "the others are right")


def _first_of(tensors: list[Wanted], predicate: str) -> str:
    more = f", and {len(tensors) - 1} more" if len(tensors) > 1 else ""
    return f"{tensors[0].name or tensors[0].row['name']!r} {predicate}{more}"


def _match_by_content(wanted: list[Wanted], found: list[Found], conversions: Collection[str]) -> Result | None:
    """Match tensors whose names are not the specification's. A name must not spell another tensor's path."""
    named = (tensor for tensor in wanted if "name" in tensor.row)
    spellings = Spellings((tensor.name or tensor.row["name"], tensor, not tensor.top_level) for tensor in named)
    deep = _deep(wanted)
    aliased = [tensor for tensor in deep if "also_through" in tensor.row]
    claims = [(got, spellings.closest(got.name or "")) for got in found]
    for got, spelled in sorted(claims, key=lambda claim: not claim[1]):
        own = _deep([member for tensor in spelled for member in (tensor, *tensor.parts, *tensor.tables)])
        if _take(own if spelled else deep, got, conversions):
            continue
        again = [tensor for tensor in aliased if _is_longer_path(got.name or "", tensor.row)]
        if _take(again, got, conversions) or any(difference(t.row, got, conversions) is None for t in again):
            continue
        for other in deep if spelled else ():
            if other not in own and difference(other.row, got, conversions) is None and "name" in other.row:
                detail = f"it is returned as {got.name!r}, which spells another tensor's path"
                misplaced = wrong("a tensor is returned under another tensor's path", detail)
                return misplaced.at(f"tensor {other.row['name']!r}")
        return _stray([*spelled, *wanted], got, conversions)
    return None


def _deep(tensors: list[Wanted]) -> list[Wanted]:
    """Those that content can match, the most needed first."""
    deep = (tensor for tensor in tensors if not tensor.top_level)
    return sorted(deep, key=lambda tensor: (not tensor.required, not tensor.beyond_reach))


def _take(candidates: list[Wanted], got: Found, conversions: Collection[str]) -> bool:
    for tensor in candidates:
        if not tensor.matched and difference(tensor.row, got, conversions) is None:
            tensor.matched, tensor.returned_as = True, got.name
            return True
    return False


def _is_longer_path(name: str, row: Json) -> bool:
    extra = Counter(words_of(name)) - Counter(words_of(row["name"]))
    return any(word in extra for attribute in row["also_through"] for word in words_of(attribute))


def _stray(wanted: list[Wanted], got: Found, conversions: Collection[str]) -> Result:
    """Say what is wrong with a tensor that matches none, by comparing it with the most similar one."""
    left = [tensor for tensor in wanted if not tensor.matched and tensor.name is not None]
    for tensor in left:
        if difference(tensor.row, got, conversions) is None:
            detail = f"tensor {tensor.name!r}: it is returned under the name {got.name!r}"
            return wrong("a tensor is returned under another name", detail)
    for tensor in left:
        if tensor.row["shape"] == got.shape and (problem := difference(tensor.row, got, conversions)):
            return problem.at(f"tensor {tensor.name!r}, returned as {got.name!r}")
    detail = f"tensor {got.name!r} ({got.dtype} {got.shape}) matches nothing in the file"
    return wrong("a tensor that is not in the file", detail)
