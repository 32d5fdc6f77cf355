"""A small writer with a switch for each bug: `--writer=writer_mutants.writer:BUG`. `save` has none."""

import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ptformat_conformance.generator.model import row_major
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.dtypes import DTYPES
from writer_mutants.bugs import BUGS

PTFORMAT_WRITER = {"profiles": ["flat", "dtypes", "views", "tied", "nested", "values", "parameters", "devices"]}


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
        records.append((f"data/{key}", data + bytes(-len(data) % 8 * (bug == "record_padded"))))
    folder = f"{Path(path).stem}/".encode("latin1" if bug == "folder_in_latin1" else "utf-8", "replace")
    with open(path, "r+b" if bug == "old_file_not_truncated" and Path(path).exists() else "wb") as file:
        file.write(_archive(b"" if bug == "no_folder" else folder, records, bug))


def __getattr__(name: str) -> Callable[[object, str], None]:
    if name not in BUGS:
        raise AttributeError(name)
    return partial(save, bug=name)


def _archive(folder: bytes, records: list[tuple[str, bytes]], bug: str) -> bytes:
    body, directory = bytearray(), bytearray()
    for record, data in records:
        name, deflated = folder + record.encode(), bug == "storages_deflated" and record.startswith("data/")
        stored = zlib.compress(data, wbits=-15) if deflated else data
        crc = {"crc_zero": 0, "crc_wrong": zlib.adler32(data)}.get(bug, zlib.crc32(data))
        shared = struct.pack("<HHHHHIIIH", 20, 0x800, 8 * deflated, 0, 33, crc, len(stored), len(data), len(name))
        padding = -(len(body) + 34 + len(name)) % 64
        extra = b"" if bug == "unaligned" else b"FB" + struct.pack("<H", padding) + bytes(padding)
        directory += b"PK\1\2\x14\0" + shared + struct.pack("<12xI", len(body)) + name
        body += b"PK\3\4" + shared + struct.pack("<H", len(extra)) + name + extra + stored
    end = struct.pack("<4xHHIIH", len(records), len(records), len(directory), len(body), 0)
    return bytes(body + directory + b"PK\5\6" + end)


def _is_empty(value: object) -> bool:
    return isinstance(value, Tensor) and not value.memory


def _global(module: str, name: str) -> Code:
    return Code(f"c{module}\n{name}\n".encode())


class Pickler:
    def __init__(self, bug: str) -> None:
        self.bug = bug
        self.storages: dict[object, tuple[int, bytes]] = {}
        self.memo: dict[str, int] = {}

    def code(self, value: Any) -> bytes:
        match value:
            case Code():
                return value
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
                return self._call("_codecs", "encode", value.decode("latin1"), "latin1")
            case tuple():
                return b"(" + b"".join(map(self.code, value)) + b"t"
            case list():
                return b"](" + b"".join(map(self.code, value)) + b"e"
            case dict():
                keys = sorted(value, key=str) if self.bug == "keys_sorted" else list(value)
                kept = (key for key in keys if self.bug != "empty_tensor_left_out" or not _is_empty(value[key]))
                return b"}(" + b"".join(self.code(key) + self.code(value[key]) for key in kept) + b"u"
        return self._tensor(value)

    def _call(self, module: str, name: str, *args: object) -> Code:
        return Code(_global(module, name) + self.code(args) + b"R")

    def _integer(self, number: int) -> bytes:
        if -(2**31) <= number < 2**31:
            return b"J" + struct.pack("<i", number)
        length = (number.bit_length() + (7 if self.bug == "long_without_sign_byte" else 8)) // 8
        return bytes([0x8A, length]) + (number % (1 << 8 * length)).to_bytes(length, "little")

    def _text(self, text: str) -> bytes:
        """Each text is written once, and then fetched from the memo."""
        known, index = text in self.memo, self.memo.setdefault(text, len(self.memo))
        index %= 256 if self.bug == "memo_wraps_at_256" else 2**32
        if known:
            return b"j" + struct.pack("<I", index)
        data = text.encode()
        head = b"X" + struct.pack("<I", len(text if self.bug == "text_length_in_characters" else data))
        head = bytes([0x8C, len(data)]) if self.bug == "short_binunicode" and len(data) < 256 else head
        return head + data + b"r" + struct.pack("<I", index)

    def _tensor(self, tensor: Tensor) -> Code:
        facts, bug, hooks = tensor.facts, self.bug, self._call("collections", "OrderedDict")
        requires_grad = facts.get("requires_grad", False)
        if facts.get("parameter"):
            data = self._tensor(replace(tensor, facts=facts | {"parameter": False, "requires_grad": False}))
            requires_grad |= bug == "parameters_all_trainable"
            return self._call("torch._utils", "_rebuild_parameter", data, requires_grad, hooks)
        dtype, shape = DTYPES[facts["dtype"]], tuple(facts["shape"] or [1] * (bug == "scalar_as_vector"))
        view = facts.get("view", {"offset": 0, "strides": row_major(shape)})
        strides = {
            "column_major_strides": view["strides"] if "view" in facts else row_major(shape[::-1])[::-1],
            "strides_in_bytes": [stride * dtype.size for stride in view["strides"]],
            "view_dumped_in_memory_order": row_major(shape),
        }.get(bug, view["strides"])
        typed = dtype.storage_class is not None or bug == "made_up_storage_class"
        place = self._id(tensor, typed), 0 if bug == "offset_lost" else view["offset"], shape, tuple(strides)
        rest = [] if typed else [_global("torch", dtype.name)]
        if bug == "trainable_as_float_tensor" and requires_grad:
            inner = _global("torch._utils", "_rebuild_tensor_v2"), _global("torch", "FloatTensor")
            return self._call("torch._tensor", "_rebuild_from_type_v2", *inner, (*place, True, hooks), {})
        rest += [{"neg": 0}] * (bug == "flags_as_integers")  # type: ignore[list-item]
        return self._call("torch._utils", f"_rebuild_tensor_v{3 - typed}", *place, requires_grad, hooks, *rest)

    def _id(self, tensor: Tensor, typed: bool) -> Code:
        dtype, data, bug = DTYPES[tensor.facts["dtype"]], tensor.memory, self.bug
        if bug.startswith("big_endian"):
            data = np.frombuffer(data, f"u{dtype.word}").byteswap().tobytes()
        identities = {"ties_copied": len(self.storages), "equal_tensors_merged": (dtype.name, data)}
        key, _ = self.storages.setdefault(identities.get(bug, tensor.facts["storage"]), (len(self.storages), data))
        name = "BFloat16" if (bug, dtype.name) == ("float16_as_bfloat16", "float16") else dtype.storage_class
        name = name or dtype.name.title().replace("Uint", "UInt")
        kind = _global("torch", f"{name}Storage") if typed else _global("torch.storage", "UntypedStorage")
        count = len(data) // dtype.size if typed and bug != "count_in_bytes" else len(data)
        device = tensor.facts.get("device", "cpu")
        device = device.partition(":")[0] if bug == "device_index_lost" else device
        device = "cpu:0" if (bug, device) == ("location_cpu_0", "cpu") else device
        return Code(self.code(("storage", kind, str(key), device, count, *[None] * (bug == "id_of_six_items"))) + b"Q")
