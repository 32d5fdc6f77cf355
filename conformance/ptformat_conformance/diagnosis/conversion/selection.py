"""The state dict that a file stands for, and what is left out of it."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ptformat.inspection import DTYPES, MODULE_TABLES, DenseTensor, Path, Row, Tensor, brief
from ptformat_conformance.diagnosis.accounting.account import Account
from ptformat_conformance.diagnosis.accounting.cautions import file_is_a_shard
from ptformat_conformance.diagnosis.accounting.omission import counted, some
from ptformat_conformance.diagnosis.accounting.subclasses import Whole
from ptformat_conformance.diagnosis.accounting.walk import is_module
from ptformat_conformance.diagnosis.conversion import NoSuchPart, Refusal

# A quantized module keeps its weights in such attributes, and its own code puts them into its state dict.
PACKED = ("_packed_params", "_packed_weight", "_all_weight_values", "param")
NOT_IN_STATE_DICT = "kept by a module outside its state dict (--all takes such tensors)"


class Choices(NamedTuple):
    part: str | None = None
    everything: bool = False
    allow_collisions: bool = False
    allow_shards: bool = False


class Candidate(NamedTuple):
    name: str
    """In the output."""
    row: Row
    whole: Whole | None
    is_unwrapped: bool
    reason: str | None
    """To leave it out."""


@dataclass
class Selection:
    tensors: dict[str, Tensor] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """Full names, by the reason."""
    remarks: dict[str, list[str]] = field(default_factory=dict)
    """Names in the output, by what has to be said of them."""


def select(account: Account, choices: Choices, obstacle: Callable[[str, Tensor], str | None]) -> Selection:
    """`obstacle` says why the output cannot hold a tensor."""
    selection, shards, collisions = Selection(), [], []
    repeats = Counter[str]()
    for name, row, whole, is_unwrapped, reason in _candidates(account, choices):
        if reason := reason or obstacle(name, row.tensor):
            selection.left_out.setdefault(reason, []).append(row.name)
            continue
        if name in selection.tensors and identity(selection.tensors[name]) != identity(row.tensor):
            collisions.append(taken := name)
            while name in selection.tensors:
                repeats[taken] += 1
                name = f"{taken}#{repeats[taken] + 1}"
            selection.remarks.setdefault("renamed, because another has the same name", []).append(name)
        selection.tensors[name] = row.tensor
        if whole:
            shards += [whole.name] * bool(whole.shard)
            selection.remarks.setdefault(_remark(whole, is_unwrapped), []).append(name)
    if not choices.allow_shards and (why := _why_a_shard(account, shards, selection)):
        raise Refusal(f"this is a lone shard: {why}. --allow-shards converts it as it is")
    if collisions and not choices.allow_collisions:
        raise Refusal(f"different tensors have the same name: {some(collisions)}. --allow-collisions numbers them")
    return selection


def identity(tensor: Tensor) -> object:
    """The same for tied weights."""
    if isinstance(tensor, DenseTensor) and not tensor.quantization:
        return tensor.storage, tensor.offset, tensor.dtype, tensor.shape, tensor.strides, tensor.conj, tensor.neg
    return tensor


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
        reason = None
        if name is None:
            reason = f"outside {brief(choices.part)}"
        elif state is not None and row.path not in state:
            reason = NOT_IN_STATE_DICT
        elif whole and whole.is_bookkeeping:
            reason = "for the ranks of a DTensor's mesh"
        elif not row.tensor.has_content:
            reason = "with no data, as on the meta device"
        elif row.kind == "storage" and getattr(row.tensor, "storage", None) in flat and not choices.everything:
            reason = "of unknown shape, behind an unknown reconstructor (--all takes the flat storages)"
        elif DTYPES[row.tensor.dtype].kind == "quantized" and row.kind != "quantized":
            reason = "of a quantized dtype, with no scale"
        yield Candidate(name or "", row, whole, id(row) in unwrapped, reason)


def _fits(row: Row, whole: Whole) -> bool:
    fits = row.tensor.dtype == whole.wrapper.dtype and (bool(whole.shard) or row.tensor.shape == whole.wrapper.shape)
    return fits and not whole.is_bookkeeping


def _remark(whole: Whole, is_unwrapped: bool) -> str:
    subclass = brief(whole.subclass)
    if whole.shard:
        return f"with only this rank's shard of a {subclass}"
    if is_unwrapped:
        return f"unwrapped from a {subclass}"
    return f"from inside a {subclass}, whose own code is needed to make sense of them"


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
