"""The features of a file: whatever a loader has to handle, and might not.

A feature's id is a name in WORDS, or a kind and a name, such as `dtype:bfloat16`. Where the suite's generator has a tag
for the same thing, the name is the same.
"""

from collections import Counter
from collections.abc import Iterator
from math import prod
from typing import Any

from ptformat import Global, Record, Tensor
from ptformat.containers.archive import STORED
from ptformat.containers.detection import BY_RECORDS
from ptformat.containers.zip import ZipArchive
from ptformat.naming import Path
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import DenseTensor, contiguous_strides
from ptformat_inspector import members
from ptformat_inspector.pickles import Pickle
from ptformat_inspector.tolerant_reading import TolerantReading
from ptformat_inspector.torch_releases import EVER_ALLOWED

WORDS = {
    "deflated-storage": "compressed storages",
    "deflated-record": "a compressed pickle or other record",
    "unaligned": "storages that are not aligned",
    "zero-crc": "CRCs of zero",
    "no-zip64": "no zip64 end record",
    "zip64-member": "zip64 fields, as members beyond 4 GiB need",
    "comment": "an archive comment",
    "trailing-bytes": "bytes after the end",
    "folder-entries": "entries for folders",
    "no-folder": "records in no folder, or in two",
    "outside-folder": "members outside the archive's folder",
    "odd-folder": "a folder whose name is empty, is not ASCII, or ends as a pickle's does",
    "odd-member": "a member that is a link, climbs out of its folder, or has another name in its local header",
    "long-end64": "a zip64 end record with extensible data",
    "stray-record": "a record that marks another container",
    "other-case": "record names in upper case",
    "pickle-not-first": "data.pkl is not the first member",
    "no-version": "no version record",
    "odd-version": "a version other than 3",
    "big-endian": "big-endian storages",
    "odd-byteorder": "a misspelt byte order",
    "early-dialect": "storages under tensors/",
    "long-record": "a record longer than its storage",
    "unused-storage": "a storage record that nothing uses",
    "odd-keys": "storage keys that are not 0, 1, 2...",
    "odd-id": "a storage id of an unusual form",
    "storage-view": "a storage that is a view of another",
    "other-id": "a persistent id that is no storage",
    "location": "storages located on an accelerator",
    "binary-string": "a Python 2 string that is not UTF-8",
    "foreign-global": "a global outside the weights_only list",
    "object": "an instance of a class",
    "call": "a call that is no tensor or plain value",
    "no-strides": "a tensor whose strides are left out",
    "flags-argument": "a tensor that is given a dict of flags",
    "shared-geometry": "a size or stride that is taken from the memo",
    "discarded-tensor": "a tensor that the pickle makes and does not keep",
    "deep": "values that nest more than 20 levels deep",
    "scalar": "a tensor with no axes",
    "empty-tensor": "a tensor with no elements",
    "high-rank": "a tensor with more than 5 axes",
    "offset": "a tensor with a storage offset",
    "longer-storage": "a tensor that ends before its storage does",
    "permuted": "a transposed or permuted tensor",
    "permuted-axes": "a permuted tensor with more than two axes, such as a channels-last one",
    "gaps": "a strided slice",
    "overlapping": "a tensor whose elements overlap",
    "expanded": "an expanded tensor, with a stride of 0",
    "unusual-strides": "an arbitrary stride on an axis of length 1",
    "conj": "the conjugate flag",
    "neg": "the negative flag",
    "per-channel": "quantization by channel",
    "requires-grad": "requires_grad",
    "subclass": "a tensor subclass",
    "tensor-state": "a tensor with attributes",
    "tied": "one tensor under several names",
    "shared-storage": "tensors that share a storage",
    "no-tensors": "no tensors",
    "root-tensor": "a tensor as the whole value",
    "nested-dict": "tensors in nested dicts",
    "in-sequence": "tensors in a list or tuple",
    "in-object": "tensors inside an object",
    "int-key": "tensors under an integer key",
    "unicode": "a name that is not ASCII",
}
KINDS = {
    "container": "the {} container",
    "wrapper": "a {} wrapper",
    "protocol": "pickle protocol {}",
    "opcode": "the opcode {}",
    "global": "the global {}",
    "dtype": "the dtype {}",
    "kind": "a tensor of the kind {}",
}
REBUILD_TENSOR = Global("torch._utils", "_rebuild_tensor_v2")
OTHER_MARKS = tuple(f"/{name}" for name in BY_RECORDS if name != "data.pkl")
DEEP = 20
KNOWN_PACKAGES = ("torch", "numpy", "builtins", "collections", "copyreg", "_codecs")

Features = dict[str, str | None]
"""Each feature, with the name of the first tensor that has it."""


def describe(feature: str) -> str:
    kind, _, name = feature.partition(":")
    return KINDS[kind].format(name) if name else WORDS[feature]


def features(reading: TolerantReading) -> Features:
    found: Features = {f"container:{reading.kind}": None}
    if reading.wrapper:
        found[f"wrapper:{reading.wrapper}"] = None
    for feature, name in _of_rows(reading):
        found.setdefault(feature, name)
    for archive in reading.archives:
        found |= dict.fromkeys(_of_archive(archive))
    # The other pickles of a legacy file, also of one inside a bare pickle, are part of the container.
    main = reading.pickles[:1] if reading.kind == "pickle" else [pickle for pickle in reading.pickles if pickle.role]
    for pickle in main or reading.pickles:
        found = dict.fromkeys(_of_pickle(pickle)) | found
        if pickle.role == "checkpoint" and pickle.archive:
            found |= dict.fromkeys(_of_checkpoint(pickle, pickle.archive))
    return dict(sorted(found.items()))


def of_tensor(tensor: Tensor) -> Iterator[str]:
    yield f"dtype:{tensor.dtype}"
    if tensor.kind != "dense":
        yield f"kind:{tensor.kind}"
    traits: dict[str, object] = {
        "scalar": not tensor.shape,
        "empty-tensor": 0 in tensor.shape,
        "high-rank": len(tensor.shape) > 5,
        "requires-grad": tensor.requires_grad,
        "subclass": tensor.subclass,
        "tensor-state": tensor.state is not None,
    }
    if isinstance(tensor, DenseTensor):
        traits |= {
            "offset": tensor.offset,
            "longer-storage": 0 not in tensor.shape and end_of(tensor) < capacity_of(tensor),
            "conj": tensor.conj,
            "neg": tensor.neg,
            "per-channel": tensor.quantization and tensor.quantization.axis is not None,
        }
        yield from _of_strides(tensor.shape, tensor.strides)
    yield from (name for name, present in traits.items() if present)


def end_of(tensor: DenseTensor) -> int:
    """The number of elements of its storage up to and including its last one."""
    reach = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.strides, strict=True))
    return 0 if 0 in tensor.shape else tensor.offset + reach + 1


def capacity_of(tensor: DenseTensor) -> int:
    """The number of elements that its storage has room for."""
    return DTYPES[tensor.dtype].count_in(tensor.storage.nbytes)


def _of_strides(shape: tuple[int, ...], strides: tuple[int, ...]) -> Iterator[str]:
    if strides == contiguous_strides(shape) or not prod(shape):
        return
    axes = [(stride, size) for size, stride in zip(shape, strides, strict=True) if size > 1]
    moving = [axis for axis in axes if axis[0]]
    found = {"expanded"} if len(moving) < len(axes) else set()
    if moving != sorted(moving, reverse=True):
        found |= {"permuted", "permuted-axes"} if len(moving) > 2 else {"permuted"}
    extent = 1
    for stride, size in sorted(moving):
        if stride != extent:
            found.add("gaps" if stride > extent else "overlapping")
        extent = stride * size
    yield from sorted(found) or ["unusual-strides"]


def _of_global(name: Global) -> Iterator[str]:
    """The features of a name. A model's own classes give only `foreign-global`, since every model has other ones."""
    if str(name) not in EVER_ALLOWED:
        yield "foreign-global"
    if name.module.partition(".")[0] in KNOWN_PACKAGES and not name.module.startswith("torch.nn.modules"):
        yield f"global:{name}"


def holders(root: Any, path: Path) -> Iterator[Any]:
    """The values that a path leads through, up to the first that is no plain container."""
    for step in path:
        yield root
        steps = root if isinstance(root, dict) else range(len(root)) if isinstance(root, list | tuple) else ()
        if step not in steps:
            return
        root = root[step]


def _of_rows(reading: TolerantReading) -> Iterator[tuple[str, str | None]]:
    if not reading.rows and not reading.faults:
        yield "no-tensors", None
    names = Counter(row.tensor for row in reading.rows)
    users = Counter(tensor.storage for tensor in names if isinstance(tensor, DenseTensor))
    mentioned = {mention.storage for pickle in reading.pickles for mention in pickle.mentions}
    if users.total() == len(names) and mentioned - users.keys():
        yield "discarded-tensor", None
    seen: set[Tensor] = set()
    for row in reading.rows:
        own = () if row.tensor in seen else of_tensor(row.tensor)
        seen.add(row.tensor)
        around, name = list(holders(reading.value, row.path)), row.name
        traits = {
            f"kind:{row.kind}": row.kind != "dense",
            "tied": names[row.tensor] > 1,
            "shared-storage": isinstance(row.tensor, DenseTensor) and users[row.tensor.storage] > 1,
            "root-tensor": not row.path,
            "nested-dict": any(isinstance(holder, dict) for holder in around[1:]),
            "in-sequence": any(isinstance(holder, list | tuple) for holder in around),
            "in-object": any(isinstance(holder, Record) for holder in around),
            "int-key": any(isinstance(h, dict) and type(s) is int for h, s in zip(around, row.path, strict=False)),
            "unicode": not name.isascii(),
        }
        yield from ((feature, name) for feature in (*own, *filter(traits.get, traits)))


def _of_pickle(pickle: Pickle) -> Iterator[str]:
    yield f"protocol:{'0 or 1' if pickle.protocol is None else pickle.protocol}"
    yield from (f"opcode:{name}" for name in pickle.opcodes)
    for name in pickle.globals:
        yield from _of_global(name)
    for call in pickle.calls:
        if isinstance(call.result, Tensor) and not isinstance(call.result, DenseTensor):
            yield f"kind:{call.result.kind}"
        elif type(call.result) is Record and call.result.name not in EVER_ALLOWED:
            yield "object" if call.result.new else "call"
    views = [call.args for call in pickle.calls if call.target == REBUILD_TENSOR and isinstance(call.result, Tensor)]
    geometry = [id(axes) for args in views for axes in args[2:4] if axes]
    usual = 6 if pickle.role == "legacy" else 5
    traits = {
        "no-strides": any(args[2] and not args[3] for args in views),
        "flags-argument": any(len(args) > 6 for args in views),
        "shared-geometry": len(set(geometry)) < len(geometry),
        "deep": _is_deep(pickle.value),
        "other-id": pickle.other_ids,
        "binary-string": pickle.binary_strings,
        "location": any(mention.parsed.location != "cpu" for mention in pickle.mentions),
        "storage-view": any(mention.parsed.view is not None for mention in pickle.mentions),
        "odd-id": pickle.role
        and any(len(m.spelling) != usual or not isinstance(m.spelling[2], str) for m in pickle.mentions),
    }
    yield from filter(traits.get, traits)


def _is_deep(value: object) -> bool:
    level: list[Any] = [value]
    for _ in range(DEEP):
        unique = {id(item): item for item in level if isinstance(item, dict | list | tuple)}.values()
        level = [inner for item in unique for inner in (dict.values(item) if isinstance(item, dict) else item)]
    return bool(level)


def _of_archive(archive: ZipArchive) -> Iterator[str]:
    ending, names = members.ending(archive), [member.name for member in archive.members]
    traits = {
        "zero-crc": any(member.size and not member.crc for member in archive.members),
        "no-zip64": not ending.zip64,
        "zip64-member": members.has_zip64_fields(archive),
        "comment": ending.comment,
        "trailing-bytes": ending.trailing,
        "folder-entries": any(name.endswith("/") for name in names),
        "no-folder": archive.prefix.count("/") != 1,
        "outside-folder": not all(name.startswith(archive.prefix) for name in names),
        "odd-folder": archive.prefix == "/" or not archive.prefix.isascii() or archive.prefix.endswith(".pkl/"),
        "odd-member": members.has_odd_members(archive),
        "long-end64": ending.zip64 and members.end64_is_extended(archive),
        "big-endian": members.small_record(archive, "byteorder") == b"big",
        "odd-byteorder": members.small_record(archive, "byteorder") not in (None, b"little", b"big"),
    }
    yield from filter(traits.get, traits)


def _of_checkpoint(pickle: Pickle, archive: ZipArchive) -> Iterator[str]:
    sizes = {mention.parsed.key: mention.parsed.nbytes for mention in pickle.mentions}
    records = {member: size for key, size in sizes.items() if (member := members.storage_member(archive, key))}
    starts = (members.local_header(archive, member) for member in records if member.method == STORED and member.size)
    version = members.small_record(archive, ".data/version") or members.small_record(archive, "version")
    others = [member for member in archive.members if member not in records and not member.name.endswith("/")]
    traits = {
        "deflated-storage": any(member.method != STORED for member in records),
        "deflated-record": any(member.method != STORED for member in others),
        "unaligned": any(local and local.start % members.ALIGNMENT for local in starts),
        "long-record": any(member.size > size for member, size in records.items()),
        "unused-storage": any(member.name.startswith(f"{archive.prefix}data/") for member in others),
        "other-case": any(name != name.lower() for name in archive.names() if name.lower().startswith("data")),
        "pickle-not-first": archive.members[0].name.removeprefix(archive.prefix).lower() != "data.pkl",
        "stray-record": any(member.name.endswith(OTHER_MARKS) for member in others),
        "no-version": version is None,
        "odd-version": version not in (None, b"3\n"),
        "early-dialect": any(f"data/{key}" not in archive for key in sizes),
        "odd-keys": list(sizes) != [str(number) for number in range(len(sizes))],
    }
    yield from filter(traits.get, traits)
