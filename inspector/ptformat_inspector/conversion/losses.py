"""What would make a conversion incomplete or misleading, each with the way to a result."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptformat import Row
from ptformat.errors import brief
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import NestedTensor
from ptformat_inspector.accounting.account import Account
from ptformat_inspector.accounting.subclasses import Wrapper
from ptformat_inspector.accounting.walk import storages_of, walk

AS_A_CHECKPOINT = "Give -o a name that ends in .pt"
AS_STORED = "--allow-raw writes such tensors as they are stored"
SAVE_WITH_VALUES = "Their values are not in this file: save the model again with its weights in memory"
SAVE_PLAIN = "If you trust the file, load it in torch with its library installed, and save plain tensors"
SAVE_STATE_DICT = "If you trust the file, load it in torch, save the module's state_dict(), and convert that"
SAVE_EAGER = "Save the state_dict() of the module that was scripted, and convert that"
USE_AS_IT_IS = "Use the file as it is: ptformat explain says how to load it"
BY_ITS_INDEX = "To convert just one sharded model, give the path of its .index.json"


class Reason(NamedTuple):
    """Why a tensor is left out."""

    why: str
    """It follows the words '3 tensors'."""
    way: str | None = None
    """The way to a whole result. None if the result is whole without the tensor, since it is not among those chosen."""
    noun: str = "tensor"


class Unread(NamedTuple):
    message: str
    is_a_loss: bool = True


def unwritable(row: Row) -> Reason | None:
    """Why no output can hold the row, if none can."""
    if not row.tensor.has_content:
        return Reason("with no data, as on the meta device", SAVE_WITH_VALUES)
    if DTYPES[row.tensor.dtype].kind == "quantized" and row.kind != "quantized":
        return Reason("of a quantized dtype, with no scale", "ptformat dump shows their integers")
    return None


def doubts(account: Account) -> dict[int, Reason]:
    """A reason, by the id of each row that can be written, but may not be the weight that it seems."""
    found = {id(row): Reason("split from a nested tensor", AS_STORED) for row in _components(account)}
    for row, wrapper in zip(account.rows, account.wrappers, strict=True):
        if wrapper and not _is_local_tensor(row, wrapper):
            why = f"from inside a {brief(wrapper.subclass)}, whose own code is needed to make sense of them"
            found[id(row)] = Reason(why, f"{SAVE_PLAIN}. Or {AS_STORED}")
    for caution in account.cautions:
        if doubt := caution.doubt:
            way = SAVE_WITH_VALUES if caution.id == "skip-data" else SAVE_PLAIN
            found |= dict.fromkeys(map(id, doubt.rows), Reason(doubt.why, f"{way}. Or {AS_STORED}"))
    return found


def _components(account: Account) -> Iterator[Row]:
    nested = {value.parts["values"].storage for value, _ in account.visits if isinstance(value, NestedTensor)}
    saved = {id(value) for value, _ in account.visits} if nested else set()
    return (
        row for row in account.rows if getattr(row.tensor, "storage", None) in nested and id(row.tensor) not in saved
    )


def _is_local_tensor(row: Row, wrapper: Wrapper) -> bool:
    """Whether the row is the local tensor of a DTensor or a ShardedTensor, which has the weight's own numbers."""
    match wrapper.subclass.rpartition(".")[2], row.path[len(wrapper.path) :]:
        case ("DTensor", ("_local_tensor",)) | ("ShardedTensor", (0, int(), "tensor")):
            return wrapper.subclass.startswith("torch.")
    return False


def unread(account: Account, part: str | None, chosen: Sequence[Row], picked: Sequence[int]) -> Iterator[Unread]:
    """All that has no row, though it may hold tensors of `part`. `chosen` are the rows that the part has."""
    is_indexed = account.reading.kind == "shards"
    for caution in account.cautions:
        if caution.incomplete:
            yield Unread(f"{caution.message}. {BY_ITS_INDEX}" if is_indexed else caution.message)
    inside = _ids_under(account, part, chosen)
    for omission, _, message in account.unlisted(picked):
        is_elsewhere = inside is not None and omission.values and inside.isdisjoint(map(id, omission.values))
        is_constant = omission.rule == "model-json.tensors" and bool(chosen)  # No part of a state dict.
        if not (omission.usual or omission.harmless or is_elsewhere):
            yield Unread(message, is_a_loss=not is_constant)


def _ids_under(account: Account, part: str | None, chosen: Sequence[Row]) -> set[int] | None:
    """The ids of the values under `part`. None if that is not known: the walk gives a shared value one name only."""
    if part is None or not any(omission.values for omission in account.omissions):
        return None
    values = [value for value, _ in walk(account.reading.value, part.removesuffix("."))]
    reached = {storage for value in values for storage in storages_of(value)}
    return set(map(id, values)) if all(reached.issuperset(storages_of(row.tensor)) for row in chosen) else None
