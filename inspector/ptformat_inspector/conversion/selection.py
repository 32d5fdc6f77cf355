"""The state dict that a file stands for, and what is left out of it."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ptformat import Row, Tensor
from ptformat.canonical_form import content_key
from ptformat.errors import brief
from ptformat.naming import Path
from ptformat.tensors.kinds import DenseTensor
from ptformat.wording import counted, some
from ptformat_inspector.accounting.account import Account
from ptformat_inspector.accounting.own_classes import attribute_rows
from ptformat_inspector.accounting.ranks import file_is_a_shard
from ptformat_inspector.accounting.subclasses import Wrapper
from ptformat_inspector.accounting.walk import Visits, dotted, start_among, walk
from ptformat_inspector.conversion import Refusal, versions
from ptformat_inspector.conversion.entries import (
    Copier,
    dicts_above,
    left_behind,
    open_dicts,
    other_entries,
)
from ptformat_inspector.conversion.losses import (
    AS_A_CHECKPOINT,
    AS_STORED,
    SAVE_EAGER,
    SAVE_PLAIN,
    SAVE_STATE_DICT,
    USE_AS_IT_IS,
    Reason,
    doubts,
    unread,
    unwritable,
)
from ptformat_inspector.conversion.modules import added_by_code, made_by_code, state_dict_paths
from ptformat_inspector.conversion.parts import Part, parts_near
from ptformat_inspector.conversion.scripts import is_script_object
from ptformat_inspector.errors import BadRequest

NOT_IN_STATE_DICT = Reason("kept by a module outside its state dict (--all takes such tensors)")
AN_ATTRIBUTE = Reason("kept in the attributes of another tensor (--all takes such tensors)")
FLAT = Reason("of unknown shape, built by an unknown function", f"{SAVE_PLAIN}. Or --all takes the flat storages")
NOT_PLAIN = Reason("of the state dict with objects that only their own code can make", USE_AS_IT_IS, "value")
IN_AN_OBJECT = Reason("in an object that only its own code can make", f"{USE_AS_IT_IS}. Or {AS_STORED}")
ADDED = Reason("that a module's own code adds to its state dict", f"{SAVE_STATE_DICT}. Or {AS_STORED}", "value")
BESIDE = Reason("other than weights", noun="value")

Obstacle = Callable[[str, object], str | None]
"""Why the output cannot hold a value under a name."""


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
    wrapper: Wrapper | None
    reason: Reason | None
    """Why it is left out."""


@dataclass
class Selection:
    tensors: dict[str, Tensor] = field(default_factory=dict)
    """All that are written, also those inside an entry."""
    entries: dict[str, object] = field(default_factory=dict)
    """The state dict: tensors, and plain data."""
    metadata: OrderedDict[str, Any] = field(default_factory=OrderedDict)
    left_out: dict[Reason, list[str]] = field(default_factory=dict)
    """Full names."""
    unread: list[str] = field(default_factory=list)
    """A line on each thing that is not listed, and may hold tensors of the chosen part."""
    passed_over: list[str] = field(default_factory=list)
    """Likewise, for what is no part of a state dict."""
    remarks: dict[str, list[str]] = field(default_factory=dict)
    """Names in the output, by what has to be said of them."""

    @property
    def is_whole(self) -> bool:
        return not self.unread and not any(reason.way for reason in self.left_out)

    def leave_out(self, reason: Reason, name: str) -> None:
        self.left_out.setdefault(reason, []).append(name)


def select(account: Account, choices: Choices, obstacle: Obstacle) -> Selection:
    part, selection = Part(choices.part), Selection()
    visits = account.visits if part.start is None else list(walk(account.reading.value, part.start))
    candidates = list(_candidates(account, choices, part))
    chosen = [row for _, row, _, reason in candidates if not reason]
    above = dicts_above(chosen, visits, account.reading.limits)
    dicts = open_dicts(above, visits)
    entries = {path: value for path, value in other_entries(dicts).items() if part.module_name(dotted(path))}
    in_doubt = _doubts(account, visits, chosen)
    holders = {id(row): path for row in (account.rows if entries else ()) if (path := start_among(row.path, entries))}
    # An entry is taken whole or not at all, unless --allow-raw takes its tensors one by one.
    is_plain = Copier().is_plain
    broken = {path for path, value in entries.items() if not is_plain(value)}
    broken |= {
        holders[id(row)]
        for _, row, wrapper, reason in candidates
        if id(row) in holders and (reason or wrapper or id(row) in in_doubt)
    }
    in_doubt = {row: IN_AN_OBJECT for row, path in holders.items() if path in broken} | in_doubt
    with_rows = set(holders.values())
    for path, value in entries.items():
        if path not in broken:
            _take_entry(selection, part.module_name(dotted(path)) or "", path, value, obstacle)
        elif path not in with_rows:
            selection.leave_out(NOT_PLAIN, dotted(path))
    in_entries = {row: path for row, path in holders.items() if path not in broken}
    refused = {row for row, path in in_entries.items() if part.module_name(dotted(path)) not in selection.entries}
    candidates = [each for each in candidates if id(each.row) not in refused]
    _take_tensors(selection, account, candidates, choices, obstacle, in_doubt, in_entries)
    if entries:
        keys = (dotted((*path, key)) for path, table in dicts for key in table if isinstance(key, str))
        order = (name for name in map(part.module_name, keys) if name and name in selection.entries)
        selection.entries = {name: selection.entries[name] for name in order} | selection.entries
    _take_versions(selection, versions.metadata(above, part, selection.entries), obstacle)
    for name in () if choices.allow_raw else map(dotted, added_by_code(visits)):
        if part.module_name(name):
            selection.leave_out(ADDED, name)
    for name in left_behind(dicts, account.rows, entries):
        selection.leave_out(BESIDE, name)
    for message, is_a_loss in unread(account, part.start, chosen, choices.unlisted):
        (selection.unread if is_a_loss else selection.passed_over).append(message)
    return selection


def _take_entry(selection: Selection, name: str, path: Path, value: object, obstacle: Obstacle) -> None:
    if why := obstacle(name, value):
        selection.leave_out(Reason(why, AS_A_CHECKPOINT, "value"), dotted(path))
    elif selection.entries.setdefault(name, value) is not value:
        raise Refusal(f"different values have the same name: {brief(name)}. Pick a part that has one of them")


def _doubts(account: Account, visits: Visits, chosen: list[Row]) -> dict[int, Reason]:
    found = doubts(account)
    if modules := made_by_code(visits):
        way = SAVE_EAGER if any(is_script_object(value) for value, _ in visits) else SAVE_STATE_DICT
        why = "of a module whose own code makes its state dict, as a quantized one's does"
        reason = Reason(why, f"{way}. Or {AS_STORED}")
        found |= {id(row): reason for row in chosen if start_among(row.path, modules) is not None}
    return found


def _take_tensors(
    selection: Selection,
    account: Account,
    candidates: list[Candidate],
    choices: Choices,
    obstacle: Obstacle,
    in_doubt: dict[int, Reason],
    in_entries: Container[int],
) -> None:
    """Add each candidate to the selection, or leave it out. `in_doubt` and `in_entries` go by the id of a row."""
    shards, collisions, repeats = [], [], Counter[str]()
    for name, row, wrapper, reason in candidates:
        if not reason and wrapper and wrapper.shard:
            shards.append(wrapper.name)
        doubt = in_doubt.get(id(row))
        if not reason and not choices.allow_raw:
            reason = doubt
        if not reason and (why := obstacle(name, row.tensor)):
            reason = Reason(why, AS_A_CHECKPOINT)
        if reason:
            selection.leave_out(reason, row.name)
            continue
        is_tied = name in selection.tensors and identity(selection.tensors[name]) == identity(row.tensor)
        if not is_tied and (name in selection.tensors or name in selection.entries):
            collisions.append(taken := name)
            while name in selection.tensors or name in selection.entries:
                repeats[taken] += 1
                name = f"{taken}#{repeats[taken] + 1}"
            selection.remarks.setdefault("renamed, because another has the same name", []).append(name)
        selection.tensors[name] = row.tensor
        if id(row) not in in_entries:
            selection.entries[name] = row.tensor
        if doubt:
            selection.remarks.setdefault(doubt.why, []).append(name)
        if wrapper and wrapper.shard:
            selection.remarks.setdefault(f"with only this rank's shard of a {brief(wrapper.subclass)}", []).append(name)
    chosen = [candidate.row for candidate in candidates if not candidate.reason]
    if not choices.allow_shards and (why := _why_a_shard(account, shards, selection, chosen)):
        raise Refusal(f"this is only one shard: {why}. --allow-shards converts it as it is")
    if collisions and not choices.allow_collisions:
        raise Refusal(f"different tensors have the same name: {some(collisions)}. --allow-collisions numbers them")


def _take_versions(selection: Selection, metadata: OrderedDict[str, Any], obstacle: Obstacle) -> None:
    if obstacle("_metadata", metadata):
        reason = Reason("that loading needs, which safetensors cannot hold", AS_A_CHECKPOINT, "module version")
        for module in versions.insisted_on(metadata, selection.entries):
            selection.leave_out(reason, module or "_metadata")
        return
    copier = Copier()
    for module, entry in metadata.items():
        if copier.is_plain(entry):
            selection.metadata[module] = entry
        else:
            selection.leave_out(NOT_PLAIN, f"_metadata.{module}".removesuffix("."))


def identity(tensor: Tensor) -> object:
    """A key that is the same for tied weights."""
    return tensor if isinstance(tensor, DenseTensor) and tensor.quantization else content_key(tensor)


def _candidates(account: Account, choices: Choices, part: Part) -> Iterator[Candidate]:
    rows = list(zip(account.rows, account.wrappers, strict=True))
    parts_of = Counter(wrapper.path for _, wrapper in rows if wrapper and not wrapper.is_mesh)
    # The rows that take the name of their wrapper, or of the call that they are given to.
    unwrapped = {
        id(row): wrapper.name
        for row, wrapper in rows
        if wrapper and parts_of[wrapper.path] == 1 and _fits(row, wrapper)
    }
    unknown = account.unknown_reconstructors
    given_to = Counter(each.path for each in unknown.tensors)
    unwrapped |= {id(each.row): dotted(each.path) for each in unknown.tensors if given_to[each.path] == 1}
    names = [part.tensor_name(unwrapped.get(id(row), row.name)) for row in account.rows]
    picked = [row.path for row, name in zip(account.rows, names, strict=True) if name is not None]
    if choices.part is not None and not picked:
        raise BadRequest(f"no tensor is under {brief(choices.part)}. {parts_near(account.rows, choices.part)}")
    state = None if choices.everything else state_dict_paths(account)
    if state is not None and state.isdisjoint(picked):
        state = None  # The part is itself such an attribute.
    flat = {storage for storages in unknown.storages.values() for storage in storages}
    in_doubt = {id(row) for caution in account.cautions if caution.doubt for row in caution.doubt.rows}
    attributes = {
        id(row)
        for row, owner in attribute_rows(account.rows)
        if not choices.everything and id(row) not in in_doubt and part.tensor_name(owner.name) is not None
    }
    for (row, wrapper), name in zip(rows, names, strict=True):
        if name is None:
            reason: Reason | None = Reason(f"outside {brief(choices.part)}")
        elif state is not None and row.path not in state:
            reason = NOT_IN_STATE_DICT
        elif id(row) in attributes:
            reason = AN_ATTRIBUTE
        elif wrapper and wrapper.is_mesh:
            reason = Reason("for the ranks of a DTensor's mesh")
        elif row.kind == "storage" and getattr(row.tensor, "storage", None) in flat and not choices.everything:
            reason = FLAT
        else:
            reason = unwritable(row)
        yield Candidate(name or "", row, wrapper, reason)


def _fits(row: Row, wrapper: Wrapper) -> bool:
    fits = row.tensor.dtype == wrapper.tensor.dtype and (
        bool(wrapper.shard) or row.tensor.shape == wrapper.tensor.shape
    )
    return fits and not wrapper.is_mesh


def _why_a_shard(account: Account, shards: list[str], selection: Selection, chosen: list[Row]) -> str | None:
    if shards:
        return (
            f"other ranks have the rest of {counted(len(set(shards)), 'tensor')} ({some(shards)}). "
            "Save the full state dict, or save with torch.distributed.checkpoint and give the folder"
        )
    placeholders = (caution.message for caution in account.cautions if caution.id == "zero3-placeholders")
    has_empty = any(tensor.shape == (0,) for tensor in selection.tensors.values())
    why = next((f"it has {message}" for message in placeholders if has_empty), None)
    return why or file_is_a_shard(account.reading, chosen)
