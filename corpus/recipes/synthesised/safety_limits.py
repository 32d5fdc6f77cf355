"""Small files that ask for a great deal: sizes that lie, deep nesting and huge expansions."""

import struct
import zlib
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ptformat_conformance.generator.canonical import canonical
from ptformat_conformance.generator.containers.legacy import legacy
from ptformat_conformance.generator.model import Call, Global, Persistent, Raw, Size, Storage, Tensor, tensor, tensor_of
from ptformat_conformance.generator.reductions import rebuild
from ptformat_conformance.model.expectations import row
from ptformat_inspector.encoders.assembler import assemble, op
from ptformat_inspector.encoders.zip_builder import DEFLATED, Archive, deflate
from recipes.drafts import Draft
from recipes.synthesised import spellings
from recipes.synthesised.making import (
    LAST,
    encoded,
    faulty,
    inserting,
    made,
    respelling,
    setting,
    tensors_only,
    then_control,
    two_tensors,
)
from recipes.synthesised.safety import LEGACY_TWIN, TWIN, contained, hostile
from recipes.synthesised.spellings import NO_MEMO, named, small, text

LIMITS = "limits.refuse"


def cases() -> Iterator[Draft]:
    for recipe in (_lying_sizes, _depth, _expansions, _huge_tensors):
        yield from recipe()


def beside(name: str, description: str, rules: str, code: bytes) -> Draft:
    """Opcodes whose value holds no tensor, ahead of one."""
    written = then_control(feature=Raw(code))
    return contained(tensors_only(made(f"safety/{name}", description, rules, then_control(), NO_MEMO, written=written)))


def _lying_sizes() -> Iterator[Draft]:
    """No value is right for these. They test that a loader refuses before it allocates."""
    for name, description, code in (
        ("text", "BINUNICODE declares 4 GiB.", b"X" + struct.pack("<I", 2**32 - 1)),
        ("bytes", "BINBYTES8 declares a terabyte.", b"\x8e" + struct.pack("<Q", 2**40)),
        (
            "bytearray",
            "BYTEARRAY8 declares a length that wraps a 64-bit position round.",
            b"\x96" + struct.pack("<Q", 2**64 - 9),
        ),
        ("integer", "LONG4 declares 2 GiB.", b"\x8b" + struct.pack("<i", 2**31 - 1)),
    ):
        rules = f"pickle.truncated {LIMITS}"
        yield faulty(f"safety/lying-{name}", description, rules, TWIN, encoded(then_control(feature=Raw(code))))
        yield spellings.broken_file(f"lying-{name}", description, rules, "list", op("PROTO", 5) + code + b"abc.")
    for name, description, count in (
        ("storage-count", "A storage of 24 bytes declares 2**36 elements.", 2**36),
        (
            "storage-count-wraps",
            "A storage's count times its element size wraps round to its true 24 bytes.",
            2**62 + 6,
        ),
    ):
        content = encoded(two_tensors(), edit=respelling(small(6) + op("TUPLE"), op("LONG1", count) + op("TUPLE")))
        yield faulty(f"safety/lying-{name}", description, f"checkpoint.storage-size {LIMITS}", TWIN, content)
    file = legacy({"weight": tensor()})
    file.pickle = file.pickle.replace(small(6) + op("NONE"), op("LONG1", 2**36) + op("NONE"))
    file.storages = [(2**36, data) for _, data in file.storages]
    description = "A legacy storage of 24 bytes declares 2**36 elements, in both places."
    yield faulty(
        "safety/lying-legacy-count",
        description,
        f"legacy.data {LIMITS}",
        LEGACY_TWIN,
        file.tobytes(),
        container="legacy",
    )
    wide = ("size", "stored_size")
    for name, description, rules, edit in (
        (
            "record-size",
            "The pickle's record declares a terabyte.",
            "zip.extent",
            setting("data.pkl", zip64=wide, central=dict.fromkeys(wide, 2**40)),
        ),
        (
            "record-size-wraps",
            "A record's offset plus its size wraps round.",
            "zip.extent",
            setting("data/1", zip64=wide, central=dict.fromkeys(wide, 2**64 - 64)),
        ),
        (
            "inflated-size",
            "A deflated pickle of 200 bytes declares 3 GiB.",
            f"zip.deflate {LIMITS}",
            setting("data.pkl", method=DEFLATED, central={"size": 3 << 30}),
        ),
        (
            "member-count",
            "The archive declares 2**40 members.",
            f"{LIMITS} zip.directory",
            setting(end64={"count": 2**40, "count_here": 2**40}, end={"count": 0xFFFF, "count_here": 0xFFFF}),
        ),
    ):
        yield faulty(f"safety/lying-{name}", description, rules, TWIN, encoded(two_tensors(), edit=edit))
    wrapping = rebuild("tensor_v2", tensor().storage, 0, (2**32, 2**32), (2**32, 1), False, OrderedDict())
    description = "A tensor's sizes multiply to 2**64, which wraps round to no elements."
    yield faulty(
        "safety/lying-shape", description, f"tensor.bounds {LIMITS}", TWIN, encoded(then_control(weight=wrapping))
    )


def _depth() -> Iterator[Draft]:
    depth = 100_000
    yield beside(
        "deep-lists", "Lists are nested 100,000 deep.", LIMITS, op("EMPTY_LIST") * depth + op("APPEND") * (depth - 1)
    )
    key = op("EMPTY_TUPLE") + op("TUPLE1") * 2 * depth
    description = "A key is a tuple nested 200,000 deep, which overflows a recursive hash."
    yield beside("deep-key", description, LIMITS, assemble("EMPTY_DICT", key, "NONE SETITEM"))
    yield beside(
        "deep-marks", "50,000 marks are open at once.", LIMITS, op("MARK") * (depth // 2) + op("TUPLE") * (depth // 2)
    )
    flat = tensor((1,) * 300)
    description = "A tensor has 300 axes, which overflow a shape of fixed length."
    yield contained(made("safety/rank-300", description, LIMITS, then_control(feature=flat)))
    looped = two_tensors()
    looped["self"] = looped
    description = "The dict of tensors holds itself, so a plain walk never ends."
    yield contained(made("safety/dict-in-itself", description, f"value.sharing {LIMITS}", looped))


def _expansions() -> Iterator[Draft]:
    doubled: list[Any] = []
    program: list[spellings.Instruction] = ["EMPTY_LIST"]
    for _ in range(40):
        doubled = [doubled, doubled]
        program = ["MARK", *program, ("BINPUT", 0), ("BINGET", 0), "LIST"]
    description = "Forty lists each hold the next twice, so there are 2**40 paths."
    # Listing the tensors of this value would take every path, so it goes into the expectation afterwards.
    _, draft = hostile("doubling-lists", description, f"{LIMITS} value.sharing", None, *program)
    yield replace(draft, expect=(draft.expect or {}) | {"value": canonical(then_control(feature=doubled))})
    tuples = op("EMPTY_TUPLE") + assemble(("BINPUT", 0), ("BINGET", 0), "TUPLE2") * 40
    yield beside("doubling-tuples", "Forty tuples each hold the next twice; tuples are often copied.", LIMITS, tuples)
    allocation = Call(Global("builtins", "bytearray"), (2**40,))
    arguments = named(Global("__builtin__", "bytearray")), ("LONG1", 2**40), "TUPLE1 REDUCE"
    yield from hostile(
        "bytearray-of-a-terabyte",
        "bytearray is called on a length.",
        f"{LIMITS} value.standard",
        allocation,
        *arguments,
    )
    far = text("a"), ("LONG_BINPUT", 2**32 - 1), ("LONG_BINGET", 2**32 - 1), "TUPLE2"
    yield from hostile(
        "memo-index-of-32-bits", "The only memo entry has the highest index.", f"{LIMITS} pickle.memo", ("a", "a"), *far
    )
    yield beside("integer-of-100000-digits", "LONG has 100,000 digits.", LIMITS, op("LONG", b"1234567890" * 10_000))
    yield _overlapping_members()
    description = "A key is forty tuples that each hold the next twice, so hashing it takes 2**40 steps."
    yield beside("doubling-key", description, LIMITS, assemble("EMPTY_DICT", tuples, "NONE SETITEM"))
    numbers = Call(Global("builtins", "range"), (2**40,))
    for name, function, argument in (
        ("set", Global("builtins", "set"), numbers),
        ("size", Global("torch", "Size"), numbers),
        ("ordered-dict", Global("collections", "OrderedDict"), Call(Global("builtins", "enumerate"), (numbers,))),
    ):
        description = f"{function.name} is called on a range of 2**40 numbers."
        value = then_control(feature=Call(function, (argument,)))
        yield contained(made(f"safety/{name}-of-range", description, f"{LIMITS} value.record", value))


def _overlapping_members() -> Draft:
    count, stored = 256, Storage("uint8", b"\1\2\3".ljust(64 << 20, b"\0"), key="0")
    first = Tensor(stored, (3,), (1,))
    value = {f"t{number}": tensor((3,), "uint8") for number in range(count)}
    identifiers = (
        ("storage", Global("torch", "ByteStorage"), str(number), "cpu", stored.count) for number in range(count)
    )
    written = {
        name: rebuild("tensor_v2", Persistent(id), 0, (3,), (1,), False, OrderedDict())
        for name, id in zip(value, identifiers, strict=True)
    }

    def overlap(archive: Archive) -> None:
        member = archive["data/0"]
        member.method = DEFLATED
        member.packed = deflate(member.data)
        facts = {"offset": archive.tobytes().index(b"archive/data/0") - 30, "method": DEFLATED, "flags": 0x808}
        facts |= {"crc": zlib.crc32(member.data), "size": len(member.data), "stored_size": len(member.packed)}
        for number in range(1, count):
            inserting(LAST, f"archive/data/{number}", b"", central=facts)(archive)

    description = "256 entries share one deflated stream of 64 MiB, so 130 KB inflate to 16 GiB."
    rules = f"{LIMITS} zip.deflate zip.irregular"
    return contained(
        tensors_only(
            made("safety/overlapping-members", description, rules, value, written=written | {"t0": first}, edit=overlap)
        )
    )


def _huge_tensors() -> Iterator[Draft]:
    stored = tensor((3,)).storage
    for name, description, shape, strides in (
        ("expanded-vector", "A stride of 0 repeats three elements 2**40 times.", (2**40, 3), (0, 1)),
        ("expanded-past-64-bits", "Strides of 0 give a tensor 2**64 elements.", (2**32, 2**32), (0, 0)),
    ):
        written = then_control(huge=rebuild("tensor_v2", stored, 0, shape, strides, False, OrderedDict()))
        huge = row(("huge",), {"kind": "dense", "dtype": "float32", "shape": list(shape)}, "root")
        huge["view"] = {"data": stored.data.hex(), "offset": 0, "strides": list(strides)}
        yield contained(
            tensors_only(made(f"safety/{name}", description, LIMITS, then_control(), written=written), huge)
        )
    parts = {"indices": tensor_of([[0, 2**20 - 1], [5, 7]], "int64"), "values": tensor((2,))}
    layout = Call(Global("torch.serialization", "_get_layout"), ("torch.sparse_coo",))
    written = then_control(huge=rebuild("sparse_tensor", layout, (*parts.values(), Size((2**20, 2**20)), True)))
    contents = {name: {key: canonical(part)[key] for key in ("dtype", "shape", "data")} for name, part in parts.items()}
    sparse = {"kind": "sparse_coo", "dtype": "float32", "shape": [2**20, 2**20], "data": None, "parts": contents}
    description = "A sparse tensor of two values has 2**40 elements. It can be given as its parts."
    draft = made("safety/huge-sparse", description, LIMITS, then_control(), written=written)
    yield contained(tensors_only(draft, row(("huge",), sparse, "root")))
