"""What a row is a part of: a wrapper subclass has no row of its own, and may be one rank's shard of a tensor."""

from typing import NamedTuple

from ptformat import Record, Row, Tensor
from ptformat.naming import Path
from ptformat.tensors.kinds import WrapperTensor
from ptformat_inspector.accounting.walk import Visits, class_name, dotted, field

MOST_MESH_AXES = 8


class Wrapper(NamedTuple):
    """The outermost wrapper that holds a row."""

    path: Path
    tensor: WrapperTensor
    shard: str | None
    """Which shard of the wrapper this file has. None if it has all of it."""
    is_mesh: bool
    """Whether the row only says which ranks have shards."""

    @property
    def subclass(self) -> str:
        return str(class_name(self.tensor))

    @property
    def name(self) -> str:
        return dotted(self.path)


def wrappers_of(rows: list[Row], visits: Visits) -> list[Wrapper | None]:
    """The wrapper of each row."""
    inside: dict[int, dict[Path, tuple[WrapperTensor, str | None, bool]]] = {}
    shards: dict[WrapperTensor, str | None] = {}
    for value, (path, _, wrappers) in visits:
        if wrappers and isinstance(value, Tensor):
            shards |= {wrapper: _shard(wrapper) for wrapper, _ in wrappers if wrapper not in shards}
            shard = next(filter(None, (shards[wrapper] for wrapper, _ in wrappers)), None)
            of_mesh = any(
                _is(wrapper, "DTensor") and path[depth : depth + 1] == ("_spec",) for wrapper, depth in wrappers
            )
            outermost, depth = wrappers[0]
            inside.setdefault(id(value), {}).setdefault(path[depth:], (outermost, shard, of_mesh))

    def wrapper_of(row: Row) -> Wrapper | None:
        ways = inside.get(id(row.tensor), {})
        starts = (start for start in range(len(row.path) + 1 if ways else 0) if row.path[start:] in ways)
        return next((Wrapper(row.path[:start], *ways[row.path[start:]]) for start in starts), None)

    return list(map(wrapper_of, rows))


def _is(wrapper: WrapperTensor, name: str) -> bool:
    """Whether it is torch's class of this name, in whichever module."""
    full_name = class_name(wrapper) or ""
    return full_name.startswith("torch.") and full_name.endswith(f".{name}")


def _shard(wrapper: WrapperTensor) -> str | None:
    if _is(wrapper, "DTensor"):
        return _of_dtensor(wrapper)
    return _of_sharded_tensor(wrapper) if _is(wrapper, "ShardedTensor") else None


def _of_dtensor(wrapper: WrapperTensor) -> str | None:
    local, spec = field(wrapper, "_local_tensor"), field(wrapper, "_spec")
    given, mesh = field(spec, "placements"), field(spec, "mesh")
    placements = [_placement(each) for each in given[:MOST_MESH_AXES]] if isinstance(given, tuple | list) else []
    ranks = next((t.shape for name in ("_rank_map", "mesh") if isinstance(t := field(mesh, name), Tensor)), None)
    # Each rank's term of a pending sum has the shape of the whole.
    is_term = any("Partial" in placement for placement in placements) and ranks != (1,)
    if isinstance(local, Tensor) and local.shape == wrapper.shape and not is_term:
        return None
    if coordinate := _numbers(field(mesh, "_coordinate_on_dim")):
        placements.append(f"at {coordinate} in the mesh")
    return ", ".join(placements) or "of an unknown placement"


def _placement(placement: object) -> str:
    if not isinstance(placement, Record):
        return "?"
    dim = field(placement, "dim")
    return f"{placement.name.rpartition('.')[2][:40]}({dim if _numbers([dim]) else ''})"


def _of_sharded_tensor(wrapper: WrapperTensor) -> str | None:
    match wrapper.state:
        case (list() as local, metadata, *_):
            every = field(metadata, "shards_metadata")
        case _:
            return "of an unknown placement"
    if len(local) == 1 and getattr(field(local[0], "tensor"), "shape", None) == wrapper.shape:
        return None
    corners = [f"at {_numbers(field(field(shard, 'metadata'), 'shard_offsets'))}" for shard in local[:MOST_MESH_AXES]]
    return ", ".join([f"{len(local)} of {len(every) if isinstance(every, list) else 'several'}", *corners])


def _numbers(value: object) -> list[int] | None:
    if not isinstance(value, list | tuple) or len(value) > 64:
        return None
    return list(value) if all(type(number) is int and number.bit_length() < 64 for number in value) else None
