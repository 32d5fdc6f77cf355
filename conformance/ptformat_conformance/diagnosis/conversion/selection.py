"""The state dict that a file stands for, and what is left out of it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ptformat.inspection import MODULE_TABLES, DenseTensor, Path, Row, Tensor, brief, content_key
from ptformat_conformance.diagnosis.accounting.account import Account
from ptformat_conformance.diagnosis.accounting.omission import counted, some
from ptformat_conformance.diagnosis.accounting.ranks import file_is_a_shard
from ptformat_conformance.diagnosis.accounting.subclasses import Whole
from ptformat_conformance.diagnosis.accounting.walk import is_module
from ptformat_conformance.diagnosis.conversion import NoSuchPart, Refusal
from ptformat_conformance.diagnosis.conversion.losses import (
    AS_A_CHECKPOINT,
    SAVE_PLAIN,
    Reason,
    doubts,
    unread,
    unwritable,
)

# A quantized module keeps its weights in such attributes, and its own code puts them into its state dict.
PACKED = ("_packed_params", "_packed_weight", "_all_weight_values", "param")
NOT_IN_STATE_DICT = Reason("kept by a module outside its state dict (--all takes such tensors)")
FLAT = Reason("of unknown shape, behind an unknown reconstructor", f"{SAVE_PLAIN}. Or --all takes the flat storages")


class Choices(NamedTuple):
    part: str | None = None
    everything: bool = False
    allow_collisions: bool = False
    allow_shards: bool = False
    allow_raw: bool = False
    unlisted: Sequence[int] = ()


class Candidate(NamedTuple):
    name: str
    """In the output."""
    row: Row
    whole: Whole | None
    reason: Reason | None
    """To leave it out."""


@dataclass
class Selection:
    tensors: dict[str, Tensor] = field(default_factory=dict)
    left_out: dict[Reason, list[str]] = field(default_factory=dict)
    """Full names."""
    unread: list[str] = field(default_factory=list)
    """A line on each thing that is not listed, and may hold tensors of the chosen part."""
    remarks: dict[str, list[str]] = field(default_factory=dict)
    """Names in the output, by what has to be said of them."""

    @property
    def is_whole(self) -> bool:
        return not self.unread and not any(reason.way for reason in self.left_out)


def select(account: Account, choices: Choices, obstacle: Callable[[str, Tensor], str | None]) -> Selection:
    """`obstacle` says why the output cannot hold a tensor."""
    selection, shards, collisions = Selection(), [], []
    repeats = Counter[str]()
    candidates, in_doubt = list(_candidates(account, choices)), doubts(account)
    for name, row, whole, reason in candidates:
        if not reason and whole and whole.shard:
            shards.append(whole.name)
        doubt = in_doubt.get(id(row))
        if not reason and not choices.allow_raw:
            reason = doubt
        if not reason and (why := obstacle(name, row.tensor)):
            reason = Reason(why, AS_A_CHECKPOINT)
        if reason:
            selection.left_out.setdefault(reason, []).append(row.name)
            continue
        if name in selection.tensors and identity(selection.tensors[name]) != identity(row.tensor):
            collisions.append(taken := name)
            while name in selection.tensors:
                repeats[taken] += 1
                name = f"{taken}#{repeats[taken] + 1}"
            selection.remarks.setdefault("renamed, because another has the same name", []).append(name)
        selection.tensors[name] = row.tensor
        if doubt:
            selection.remarks.setdefault(doubt.why, []).append(name)
        if whole and whole.shard:
            selection.remarks.setdefault(f"with only this rank's shard of a {brief(whole.subclass)}", []).append(name)
    if not choices.allow_shards and (why := _why_a_shard(account, shards, selection)):
        raise Refusal(f"this is a lone shard: {why}. --allow-shards converts it as it is")
    if collisions and not choices.allow_collisions:
        raise Refusal(f"different tensors have the same name: {some(collisions)}. --allow-collisions numbers them")
    chosen = [row for _, row, _, reason in candidates if not reason]
    selection.unread = list(unread(account, choices.part, chosen, choices.unlisted))
    return selection


def identity(tensor: Tensor) -> object:
    """The same for tied weights."""
    return tensor if isinstance(tensor, DenseTensor) and tensor.quantization else content_key(tensor)


def _candidates(account: Account, choices: Choices) -> Iterator[Candidate]:
    rows = list(zip(account.rows, account.wholes, strict=True))
    parts_of = Counter(whole.path for _, whole in rows if whole and not whole.is_bookkeeping)
    # The rows that take their wrapper's name.
    unwrapped = {
        id(row): whole.name for row, whole in rows if whole and parts_of[whole.path] == 1 and _fits(row, whole)
    }
    names = [_within(unwrapped.get(id(row), row.name), choices.part) for row in account.rows]
    picked = [row.path for row, name in zip(account.rows, names, strict=True) if name is not None]
    if choices.part is not None and not picked:
        raise NoSuchPart(f"no tensor is under {brief(choices.part)}. {_parts_near(account.rows, choices.part)}")
    state = None if choices.everything else _state_dict_paths(account)
    if state is not None and state.isdisjoint(picked):
        state = None  # The part is itself such an attribute.
    flat = {storage for storages in account.unknown_reconstructors.values() for storage in storages}
    for (row, whole), name in zip(rows, names, strict=True):
        if name is None:
            reason: Reason | None = Reason(f"outside {brief(choices.part)}")
        elif state is not None and row.path not in state:
            reason = NOT_IN_STATE_DICT
        elif whole and whole.is_bookkeeping:
            reason = Reason("for the ranks of a DTensor's mesh")
        elif row.kind == "storage" and getattr(row.tensor, "storage", None) in flat and not choices.everything:
            reason = FLAT
        else:
            reason = unwritable(row)
        yield Candidate(name or "", row, whole, reason)


def _fits(row: Row, whole: Whole) -> bool:
    fits = row.tensor.dtype == whole.wrapper.dtype and (bool(whole.shard) or row.tensor.shape == whole.wrapper.shape)
    return fits and not whole.is_bookkeeping


def _within(name: str, part: str | None) -> str | None:
    if part is None:
        return name
    part = part.removesuffix(".")
    if name == part:
        return name.rpartition(".")[2]
    return name.removeprefix(f"{part}.") if name.startswith(f"{part}.") else None


def parts(names: list[str]) -> Counter[str]:
    """The number of tensors under each first step."""
    return Counter(name.partition(".")[0] for name in names)


def _parts_near(rows: list[Row], part: str) -> str:
    """Those below the longest start of `part` that the file has."""
    steps = part.split(".")
    for length in reversed(range(len(steps))):
        above = "".join(f"{step}." for step in steps[:length])
        if found := parts([row.name.removeprefix(above) for row in rows if row.name.startswith(above)]):
            return f"There are {some((above + name for name in found), 12)}"
    return "The file has none at all"


def _state_dict_paths(account: Account) -> set[Path] | None:
    """The rows that remain once each module has only what `state_dict()` gives. None if there is no module.

    The modules are pruned and then restored, so that the names are the listing's own.
    """
    modules: list[dict[Any, Any]] = [value for value, _ in account.visits if is_module(value)]
    if not modules:
        return None
    tables = {id(table): table for module in modules for table in (module, module["_buffers"])}
    originals = [(table, dict(table)) for table in tables.values()]
    try:
        for module in modules:
            passing = module.get("_non_persistent_buffers_set")
            for name in module["_buffers"].keys() & passing if isinstance(passing, set) else ():
                module["_buffers"][name] = None
        for module in modules:
            module.update(dict.fromkeys(name for name in module if _is_extra(name, module[name])))
        return {row.path for row in account.ledger.listing(account.ledger.value)}
    finally:
        for table, original in originals:
            table.update(original)


def _is_extra(name: object, value: object) -> bool:
    is_plain = isinstance(value, str | int | float) or getattr(value, "kind", None) == "quantized"
    return name not in (*MODULE_TABLES, *PACKED) and not is_plain


def _why_a_shard(account: Account, shards: list[str], selection: Selection) -> str | None:
    if shards:
        return (
            f"other ranks have the rest of {counted(len(set(shards)), 'tensor')} ({some(shards)}). "
            "Save the full state dict, or save with torch.distributed.checkpoint and give the folder"
        )
    placeholders = (caution.message for caution in account.cautions if caution.id == "zero3-placeholders")
    has_empty = any(tensor.shape == (0,) for tensor in selection.tensors.values())
    return next((f"it has {message}" for message in placeholders if has_empty), None) or file_is_a_shard(account.ledger)
