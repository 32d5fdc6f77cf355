"""A small writer with a switch for each bug: `--writer=writer_mutants.writer:BUG`. `save` has none."""

import pickle
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ptformat_conformance.generator.model import row_major
from ptformat_conformance.generator.writer_cases import PROFILES
from ptformat_conformance.generator.writer_values import positions
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_inspector.spec_data import facts as spec_facts
from writer_mutants.archive import archive
from writer_mutants.bugs import BUGS

PTFORMAT_WRITER = {"profiles": list(PROFILES)}
LEGACY = spec_facts("layouts")["legacy"]
BATCH = 1000
FLAGS = ("conj", "neg")


@dataclass
class Tensor:
    facts: Json
    memory: bytes


class Code(bytes):
    """Opcodes, which go into the pickle as they are."""


def ptformat_tensor(facts: Json, memory: bytearray) -> Tensor:
    return Tensor(facts, bytes(memory))


def save(value: object, path: str, bug: str = "") -> None:
    pickler = Pickler(bug)
    records = [("data.pkl", b"\x80\x02" + pickler.code(value) + b".")]
    records += [("version", b"3" if bug == "version_without_newline" else b"3\n")] * (bug != "no_version")
    extras = {
        "byteorder_with_newline": ("byteorder", b"little\n"),
        "big_endian_announced": ("byteorder", b"big"),
        "storage_alignment_in_words": (".storage_alignment", b"sixty-four"),
        "member_twice": records[-1],
    }
    records += [extras[bug]] if bug in extras else []
    for key, data in pickler.storages.values():
        if data or bug != "empty_record_skipped":
            records.append((f"data/{key}", data + bytes(-len(data) % 8 * (bug == "record_padded"))))
    folder = f"{Path(path).stem}/".encode("latin1" if bug == "folder_in_latin1" else "utf-8", "replace")
    with open(path, "r+b" if bug == "old_file_not_truncated" and Path(path).exists() else "wb") as file:
        file.writelines(archive(b"" if bug == "no_folder" else folder, records, bug))


def legacy_container(value: object, path: str) -> None:
    """The one bug that is no switch: the same pickle, in the container that the newest torch refuses."""
    pickler = Pickler("id_of_six_items")
    body, storages = pickler.code(value), pickler.storages.values()
    keys = [str(key) for key, _ in storages]
    before = pickle.dumps(int(LEGACY["magic"], 16), 2) + pickle.dumps(LEGACY["version"], 2) + pickle.dumps({}, 2)
    blocks = (struct.pack("<q", pickler.counts[key]) + data for key, data in storages)
    Path(path).write_bytes(before + b"\x80\x02" + body + b"." + pickle.dumps(keys, 2) + b"".join(blocks))


def __getattr__(name: str) -> Callable[[object, str], None]:
    if name not in BUGS:
        raise AttributeError(name)
    return partial(save, bug=name)


def _is_empty(value: object) -> bool:
    return isinstance(value, Tensor) and not value.memory


class Name(NamedTuple):
    module: str
    name: str


class Call(NamedTuple):
    """These are spelled only when they are reached, so that the memo is filled in the order of the file."""

    function: Name
    args: tuple[object, ...]


class Id(NamedTuple):
    items: tuple[object, ...]


HOOKS = Call(Name("collections", "OrderedDict"), ())


def _rebuild(what: str, *args: object) -> Call:
    return Call(Name("torch._utils", f"_rebuild_{what}"), args)


class Pickler:
    def __init__(self, bug: str) -> None:
        self.bug = bug
        self.storages: dict[object, tuple[int, bytes]] = {}
        self.counts: dict[int, int] = {}
        self.memo: dict[object, int] = {}

    def code(self, value: Any) -> bytes:
        match value:
            case Code():
                return value
            case Name(module, name):
                return self._once(value, lambda: f"c{module}\n{name}\n".encode())
            case Call(function, args):
                return self.code(function) + self.code(args) + b"R"
            case Id(items):
                return self.code(items) + b"Q"
            case None | bool():
                return {None: b"N", True: b"\x88", False: b"\x89"}[value]
            case int():
                return self._integer(value)
            case float():
                return b"G" + struct.pack(">d", value)
            case str():
                return self._text(value)
            case bytes() if not value and self.bug == "empty_bytes_by_call":
                return self._call("__builtin__", "bytes")
            case bytes():
                raw = Code(b"X" + struct.pack("<I", len(value)) + value)
                text = raw if self.bug == "bytes_not_transcoded" else value.decode("latin1")
                if self.bug == "memo_confuses_text_and_bytes":
                    spelled = Code(self._spelled(value.decode("latin1")))
                    return self._once(value, partial(self._call, "_codecs", "encode", spelled, "latin1"))
                return self._call("_codecs", "encode", text, "latin1")
            case tuple():
                return b"(" + b"".join(map(self.code, value)) + b"t"
            case [] if self.bug == "empty_lists_share_identity":
                return self._once(list, lambda: b"]")
            case list():
                return b"](" + b"".join(map(self.code, self._batched(value))) + b"e"
            case dict():
                keys = sorted(value, key=str) if self.bug == "keys_sorted" else self._batched(list(value))
                kept = (key for key in keys if self.bug != "empty_tensor_left_out" or not _is_empty(value[key]))
                return b"}(" + b"".join(self.code(key) + self.code(value[key]) for key in kept) + b"u"
        return self.code(self._tensor(value))

    def _batched(self, items: list[Any]) -> list[Any]:
        is_lost = self.bug == "last_batch_of_one_lost" and len(items) > 1 and len(items) % BATCH == 1
        return items[:-1] if is_lost else items

    def _call(self, module: str, name: str, *args: object) -> bytes:
        return self.code(Call(Name(module, name), args))

    def _integer(self, number: int) -> bytes:
        if self.bug == "binint2_taken_as_signed" and -(2**15) <= number < 2**15 and not 0 <= number < 256:
            return b"M" + struct.pack("<h", number)
        if -(2**31) <= number < 2**31:
            return b"J" + struct.pack("<i", number)
        length = (number.bit_length() + (7 if self.bug == "long_without_sign_byte" and number > 0 else 8)) // 8
        return bytes([0x8A, length]) + (number % (1 << 8 * length)).to_bytes(length, "little")

    def _once(self, identity: object, spell: Callable[[], bytes]) -> bytes:
        """It is written once, and then fetched from the memo."""
        known, index = identity in self.memo, self.memo.setdefault(identity, len(self.memo))
        index %= 256 if self.bug == "memo_wraps_at_256" or (known and self.bug == "binget_index_truncated") else 2**32
        return (b"j" if known else spell() + b"r") + struct.pack("<I", index)

    def _text(self, text: str) -> bytes:
        identity = text.encode() if self.bug == "memo_confuses_text_and_bytes" else text
        return self._once(identity, partial(self._spelled, text))

    def _spelled(self, text: str) -> bytes:
        data = text.encode()
        if self.bug == "text_as_utf16_units":
            data = "".join(map(chr, np.frombuffer(text.encode("utf-16-le"), "<u2"))).encode("utf-8", "surrogatepass")
        head = b"X" + struct.pack("<I", len(text if self.bug == "text_length_in_characters" else data))
        return (bytes([0x8C, len(data)]) if self.bug == "short_binunicode" and len(data) < 256 else head) + data

    def _tensor(self, tensor: Tensor) -> Call:
        facts, bug = tensor.facts, self.bug
        requires_grad = facts.get("requires_grad", False)
        if facts.get("parameter"):
            inner = {"parameter": False, "requires_grad": requires_grad and bug == "requires_grad_in_inner_call"}
            inner |= dict.fromkeys(FLAGS if bug == "flags_dropped_in_parameter" else (), False)
            requires_grad |= bug == "parameters_all_trainable"
            return _rebuild("parameter", self._tensor(replace(tensor, facts=facts | inner)), requires_grad, HOOKS)
        dtype = DTYPES[facts["dtype"]]
        typed = dtype.storage_class is not None or bug == "made_up_storage_class"
        place = self._id(tensor, typed), *self._geometry(tensor, typed)
        if "scales" in facts:
            return _rebuild("qtensor", *place, self._quantization(facts), False, HOOKS)
        if bug == "trainable_as_float_tensor" and requires_grad:
            names = Name("torch._utils", "_rebuild_tensor_v2"), Name("torch", "FloatTensor")
            return Call(Name("torch._tensor", "_rebuild_from_type_v2"), (*names, (*place, True, HOOKS), {}))
        rest: list[object] = [] if typed else [Name("torch", dtype.name)]
        flags = {"neg": 0} if bug == "flags_as_integers" else {flag: True for flag in FLAGS if facts.get(flag)}
        return _rebuild(f"tensor_v{3 - typed}", *place, requires_grad, HOOKS, *rest, *[flags] * bool(flags))

    def _geometry(self, tensor: Tensor, typed: bool) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
        facts, bug, size = tensor.facts, self.bug, DTYPES[tensor.facts["dtype"]].size
        shape = tuple(facts["shape"] or [1] * (bug == "scalar_as_vector"))
        view = facts.get("view", {"offset": 0, "strides": row_major(shape)})
        seems_whole = not view["offset"] and prod(shape) * size == len(tensor.memory)
        seems_in_order = seems_whole and (len(shape) < 2 or view["strides"][-1] == 1)
        strides = {
            "column_major_strides": view["strides"] if "view" in facts else row_major(shape[::-1])[::-1],
            "strides_in_bytes": [stride * size for stride in view["strides"]],
            "view_dumped_in_memory_order": row_major(shape),
            "permutation_taken_as_contiguous": row_major(shape) if seems_in_order else view["strides"],
        }.get(bug, view["strides"])
        unit = {"offset_lost": 0, "untyped_offset_in_bytes": 1 if typed else size}.get(bug, 1)
        return view["offset"] * unit, shape, tuple(strides)

    def _quantization(self, facts: Json) -> tuple[object, ...]:
        scales, zero_points = facts["scales"], [int(point) for point in facts["zero_points"]]
        if facts["axis"] is not None:
            return Name("torch", "per_channel_affine"), scales, zero_points, facts["axis"]
        scale = float(np.float32(scales[0])) if self.bug == "scale_through_float32" else scales[0]
        return Name("torch", "per_tensor_affine"), scale, zero_points[0]

    def _id(self, tensor: Tensor, typed: bool) -> Id:
        dtype, data, bug = DTYPES[tensor.facts["dtype"]], tensor.memory, self.bug
        if bug.startswith("big_endian"):
            data = np.frombuffer(data, f"u{dtype.word}").byteswap().tobytes()
        if bug == "storage_cut_to_first_view" and prod(tensor.facts["shape"]):
            data = data[: (int(positions(tensor.facts).max()) + 1) * dtype.size]
        identities = {"ties_copied": len(self.storages), "equal_tensors_merged": (dtype.name, data)}
        key, data = self.storages.setdefault(identities.get(bug, tensor.facts["storage"]), (len(self.storages), data))
        name = "BFloat16" if (bug, dtype.name) == ("float16_as_bfloat16", "float16") else dtype.storage_class
        name = name or dtype.name.title().replace("Uint", "UInt")
        kind = Name("torch", f"{name}Storage") if typed else Name("torch.storage", "UntypedStorage")
        count = len(data) // dtype.size if typed and bug != "count_in_bytes" else len(data)
        self.counts[key] = count
        device = tensor.facts.get("device", "cpu")
        device = "cpu" if device == "cpu:0" and bug != "index_on_cpu_kept" else device
        device = device.partition(":")[0] if bug == "device_index_lost" else device
        device = "cpu:0" if (bug, device) == ("location_cpu_0", "cpu") else device
        return Id(("storage", kind, str(key), device, count, *[None] * (bug == "id_of_six_items")))
