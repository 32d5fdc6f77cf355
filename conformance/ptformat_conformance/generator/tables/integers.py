"""Each integer field at -1, at 0, at its sign bit, and on either side of its limit."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ptformat_conformance.generator.model import Raw, Tensor
from ptformat_conformance.generator.tables import bundles, dense, scripts, sequences
from ptformat_conformance.generator.tables.archives import ZIP, member, whole
from ptformat_conformance.generator.tables.arguments import DENSE
from ptformat_conformance.generator.tables.pickles import PICKLE, RECORD, ending
from ptformat_conformance.generator.tables.rows import Edit, Row
from ptformat_inspector.encoders.assembler import assemble, op
from ptformat_inspector.encoders.zip_builder import Archive, extra_field

SIGN = {16: 1 << 15, 32: 1 << 31, 64: 1 << 63}
Fields = dict[str, Any]


def spelled(number: int) -> str:
    for bits in (15, 16, 31, 32, 62, 63, 64):
        for sign, power in (("", 1 << bits), ("-", -(1 << bits))):
            if abs(number - power) < 100:
                return (
                    f"{sign}2**{bits}"
                    + {-1: f" less {power - number}", 0: "", 1: f" plus {number - power}"}[
                        (number > power) - (number < power)
                    ]
                )
    return str(number)


def edges(template: Row, field: str, make: Callable[[Any], Fields], outcomes: dict[Any, str]) -> Iterator[Row]:
    """`outcomes` has the rule that refuses each number. After a `+`, it is the rule by which the file is read."""
    row = template.but(table="integers", prefix="", sentence="{}.")
    for number, rule in outcomes.items():
        at = spelled(number) if isinstance(number, int) else number
        fields = {"rule": rule.lstrip("+"), "cell": (field, at)} | make(number)
        if not rule.startswith("+"):  # The twin is the template's own file.
            fields = {name: given for name, given in fields.items() if name != "value"}
        yield (row.reads if rule.startswith("+") else row.refuses)(f"{field} is {at}", **fields)


def editing(make: Callable[[int], Edit]) -> Callable[[int], Fields]:
    return lambda n: {"edit": make(n)}


def _in_header(header: str, *names: str) -> Callable[[int], Fields]:
    return editing(lambda n: whole(**{header: dict.fromkeys(names, n)}))


def _views() -> Iterator[Row]:
    negative, outside, unfit = "tensor.negative", "tensor.bounds", "tensor.arguments"
    storage = DENSE.storage

    def geometry(offset: int, size: tuple[int, ...], stride: tuple[int, ...]) -> Fields:
        return {
            "written": dense.view(storage, offset, size, stride),
            "value": lambda _: Tensor(storage, size, stride, offset),
        }

    large = {SIGN[32]: outside, 2**32: outside, 2**63 - 1: outside, 2**63: unfit, 2**64: unfit}
    row = dense.TENSOR
    yield from edges(
        row,
        "A tensor's offset",
        lambda n: geometry(n, (2,), (1,)),
        {-1: negative, 0: "+tensor.offset", 4: "+tensor.offset", 5: outside} | large,
    )
    yield from edges(
        row,
        "A tensor's size",
        lambda n: geometry(0, (n,), (1,)),
        {-1: negative, 0: "+tensor.shape", 6: "+tensor.shape", 7: outside, 2**32 + 2: outside} | large,
    )
    yield from edges(
        row,
        "A tensor's stride",
        lambda n: geometry(1, (2,), (n,)),
        {-1: negative, 0: "+tensor.strides", 4: "+tensor.strides", 5: outside, 2**32 + 1: outside} | large,
    )
    anything = "+tensor.strides"
    ends = {
        -(2**63) - 1: unfit,
        -(2**63): anything,
        -(2**62): anything,
        -1: anything,
        0: anything,
        2**63 - 1: anything,
        2**63: unfit,
    }

    def unit_stride(n: int) -> Fields:
        doubt = "torch cannot count a stride below -2**62." if n == -(2**63) else None
        return geometry(0, (1, 2), (n, 1)) | {"tensors_only": -(2**63) <= n < 0, "doubt": doubt}

    yield from edges(row, "The stride of an axis of one", unit_stride, ends)
    ends = {-1: negative, 2**63 - 1: "+tensor.bounds", 2**63: unfit}
    yield from edges(row, "An empty tensor's offset", lambda n: geometry(n, (0,), (1,)), ends)
    yield from edges(row, "An empty tensor's other size", lambda n: geometry(0, (0, n), (1, 1)), ends)
    row = row.but(valid=dense.by_id(), prepare=dense.with_records("9"))
    short = "checkpoint.storage-size"
    counts = {
        -1: "storage.id",
        7: short,
        SIGN[32]: short,
        2**32 + 6: short,
        2**63 - 1: short,
        2**63: "storage.id",
        2**64 + 6: "storage.id",
    }
    yield from edges(row, "A storage's count", lambda n: {"written": dense.by_id(count=n)}, counts)


def _operands() -> Iterator[Row]:
    def pushing(
        name: str, make: Callable[[int], Any] = lambda n: n, value: Callable[[Any], Any] = lambda given: given
    ) -> Callable[[int], Fields]:
        return lambda n: {"value": value(make(n)), "written": Raw(op(name, make(n)))}

    numbers = {
        "BININT1": (0, 127, 128, 255),
        "BININT2": (0, 2**15 - 1, 2**15, 2**16 - 1),
        "BININT": (-SIGN[32], -1, 0, SIGN[32] - 1),
    }
    for name, each in numbers.items():
        yield from edges(PICKLE, f"The operand of {name}", pushing(name), dict.fromkeys(each, "+pickle.integer"))
    for name in ("SHORT_BINUNICODE", "SHORT_BINSTRING"):
        yield from edges(
            PICKLE,
            f"The length of {name}",
            pushing(name, lambda n: "a" * n),
            dict.fromkeys((0, 127, 128, 255), "+pickle.text"),
        )
    yield from edges(
        PICKLE,
        "The length of SHORT_BINBYTES",
        pushing("SHORT_BINBYTES", bytes),
        dict.fromkeys((0, 127, 128, 255), "+pickle.bytes"),
    )
    yield from edges(
        PICKLE,
        "The length of LONG1",
        pushing("LONG1", lambda n: -(1 << 8 * n - 1)),
        dict.fromkeys((1, 127, 128, 255), "+pickle.integer"),
    )
    lengths = {
        "BINSTRING": 32,
        "LONG4": 32,
        "BINUNICODE": 32,
        "BINBYTES": 32,
        "BINUNICODE8": 64,
        "BINBYTES8": 64,
        "BYTEARRAY8": 64,
    }
    for name, bits in lengths.items():
        high = "pickle.length" if name in ("BINSTRING", "LONG4") else "pickle.truncated"
        outcomes = {SIGN[bits] - 1: "pickle.truncated", SIGN[bits]: high, 2**bits - 1: high} | (
            {2**32 + 1: high} if bits == 64 else {}
        )
        sound = op(name, b"a")
        row = RECORD.but(prepare=ending(sound + assemble("POP STOP")))

        def declared(n: int, sound: bytes = sound, bits: int = bits) -> Fields:
            return {
                "edit": ending(n.to_bytes(bits // 8, "little") + assemble(b"a", "POP STOP"), dropped=len(sound) + 1)
            }

        yield from edges(row, f"The length of {name}", declared, outcomes)
    frames = {
        1: "+pickle.frame",
        2: "pickle.frame",
        2**32 + 1: "pickle.frame",
        SIGN[64]: "pickle.frame",
        2**64 - 1: "pickle.frame",
    }
    row = RECORD.but(prepare=ending(assemble(("FRAME", 1), "STOP")))
    yield from edges(
        row, "The length of the last frame", lambda n: {"edit": ending(assemble(("FRAME", n), "STOP"), 10)}, frames
    )

    def announcing(n: int) -> Fields:
        return {"edit": member("data.pkl", data=lambda data: op("PROTO", n) + data[2:])}

    protocols = {
        0: "+pickle.opcodes",
        5: "+pickle.opcodes",
        6: "pickle.protocol",
        128: "pickle.protocol",
        255: "pickle.protocol",
    }
    yield from edges(RECORD, "The protocol", announcing, protocols)
    for put, indexes in (("BINPUT", (128, 255)), ("LONG_BINPUT", (2**15, 2**16)), ("PUT", (0,))):

        def recalled(n: int, put: str = put) -> Fields:
            return {"value": 7, "written": Raw(assemble(("BININT1", 7), (put, n), "POP", ("GET", n)))}

        yield from edges(
            PICKLE.but(layers=(), containers=("checkpoint",)),
            f"The index of {put}",
            recalled,
            dict.fromkeys(indexes, "+pickle.memo"),
        )


def _zip() -> Iterator[Row]:
    row = ZIP.but(is_root=True, value={"first": DENSE}, layers=())
    extent, directory = "zip.extent", "zip.directory"

    def both_sizes(n: int) -> Fields:
        return {
            "edit": member(
                central={"size": n, "stored_size": n, "crc": 0}, zip64=("size", "stored_size") if n >> 32 else ()
            )
        }

    sizes = {
        0: "checkpoint.storage-size",
        23: "checkpoint.storage-size",
        SIGN[32]: extent,
        2**32 - 2: extent,
        2**32 + 24: extent,
        SIGN[64]: extent,
        2**64 - 1: extent,
    }
    yield from edges(row, "A record's size", both_sizes, sizes)
    offsets = {1: "zip.local-header", SIGN[32]: extent, 2**32 - 2: extent, SIGN[64]: extent, 2**64 - 1: extent}
    yield from edges(
        row,
        "A header's offset",
        lambda n: {"edit": member(central={"offset": n}, zip64=("offset",) if n >> 32 else ())},
        offsets,
    )
    methods = dict.fromkeys((1, 7, 9, 256, 2048, SIGN[16], 2**16 - 1), "zip.method")
    yield from edges(
        row, "A record's method", lambda n: {"edit": member(central={"method": n}, local={"method": n})}, methods
    )
    long: dict[str, tuple[str, Callable[[int], Edit]]] = {
        "The length of a local name": ("zip.irregular", lambda n: member(local_name="a" * n)),
        "The length of a local extra field": (
            "zip.data-offset",
            lambda n: member(alignment=None, local_extra=extra_field(9, bytes(n - 4))),
        ),
        "The length of an entry's extra fields": (
            "zip.zip64",
            lambda n: member(zip64=("offset",), central_extra=extra_field(0x9009, bytes(n - 16))),
        ),
        "The length of an entry's comment": ("zip.directory", lambda n: member(comment=b"c" * n)),
        "The length of an entry's name": (
            "zip.lookup",
            lambda n: member(".format_version", name="archive/".ljust(n, "n")),
        ),
    }
    for field, (rule, edit) in long.items():
        doubt = "A local name differs from the one in the central directory." if "local name" in field else None
        lengths = dict.fromkeys((SIGN[16] + 16, 2**16 - 1), f"+{rule}")
        yield from edges(row.but(doubt=doubt), field, editing(edit), lengths)

    def reaching(past: str) -> Fields:
        def edit(archive: Archive) -> None:
            last = archive["data/0"]
            archive.members = [*(one for one in archive.members if one is not last), last]
            last.descriptor = last.alignment = None
            last.local = {"extra_length": int(past == "one byte into the directory")}

        return {"edit": edit}

    places = {"the start of the directory": "+zip.extent", "one byte into the directory": extent}
    yield from edges(row, "The end of the last record", reaching, places)
    for name, header, form in (("end record", "end", {"zip64": False}), ("zip64 end record", "end64", {})):
        bits = 32 if header == "end" else 64
        ends = row.but(prepare=whole(**form))
        for field in ("size", "offset"):
            numbers = dict.fromkeys((0, SIGN[bits], 2**bits - 2), directory)
            yield from edges(ends, f"The {field} in the {name}", _in_header(header, field), numbers)
        counts = dict.fromkeys((0, 6, 8, SIGN[16] if bits == 32 else 2**16 + 7), directory)
        yield from edges(ends, f"The count in the {name}", _in_header(header, "count", "count_here"), counts)
    for field, at in {"count": 32, "size": 40, "offset": 48, "locator's offset": 64}.items():

        def top_byte(_: str, at: int = at) -> Fields:
            def edit(archive: Archive) -> bytes:
                data = bytearray(archive.tobytes())
                data[data.rindex(b"PK\6\6") + at + 7] = 1
                return bytes(data)

            return {"edit": edit}

        rule = {"count": "limits.refuse", "locator's offset": "zip.zip64"}.get(field, directory)
        yield from edges(row, f"The top byte of the zip64 {field}", top_byte, {"1": rule})
    lengths = dict.fromkeys((0, 43, 45, 2**32 + 44, SIGN[64] + 44), directory)
    yield from edges(row, "The length of the zip64 end record", _in_header("end64", "length"), lengths)
    yield from edges(
        row,
        "The locator's offset",
        _in_header("locator", "offset"),
        {0: directory, SIGN[64]: "zip.zip64", 2**64 - 1: "zip.zip64"},
    )


def _patched(at: int) -> Callable[[int], Fields]:
    def make(n: int) -> Fields:
        return {"edit": lambda parts: (data := parts.tobytes())[:at] + struct.pack("<Q", n) + data[at + 8 :]}

    return make


def _sequences() -> Iterator[Row]:
    row = sequences.LEGACY.but(is_root=True, value={"first": DENSE})
    counts = dict.fromkeys((-1, 0, 5, 7, 2**32 + 6, 6 - SIGN[64]), "legacy.count")
    yield from edges(row, "A block's count", lambda n: {"edit": whole(storages=[(n, DENSE.storage.data)])}, counts)
    row = row.but(
        value={"a": sequences.window(4, 2)},
        valid={"a": sequences.vector("5", ("v", 4, 2))},
        prepare=sequences.blocks("5"),
    )
    outside = dict.fromkeys((-1, 5, 2**32 + 2, 2**63 - 1, 2**64 + 2), "storage.view")
    yield from edges(row, "A view's offset", lambda n: {"written": {"a": sequences.vector("5", ("v", n, 2))}}, outside)
    yield from edges(
        row, "A view's length", lambda n: {"written": {"a": sequences.vector("5", ("v", 2, n), 0)}}, outside
    )
    row = sequences.TAR.but(prepare=sequences.tar_of())

    def tar(name: str, make: Callable[[int], Any] = lambda n: n) -> Callable[[int], Fields]:
        return lambda n: {"edit": sequences.tar_of(**{name: make(n)})}

    yield from edges(
        row, "The number of storages in a tar", tar("counts", lambda n: (n, 1)), {-1: "tar.storages", 2: "tar.storages"}
    )
    yield from edges(
        row, "The number of tensors in a tar", tar("counts", lambda n: (1, n)), {-1: "tar.tensors", 0: "tar.keys"}
    )
    yield from edges(
        row,
        "A tar storage's count",
        tar("elements"),
        dict.fromkeys((-1, 2**32 + 6, 6 - SIGN[64], 2**62 + 6), "tar.storages"),
    )
    yield from edges(
        row, "A tar tensor's rank", tar("rank"), dict.fromkeys((-1, 3, SIGN[32] - 1, 2 - SIGN[32]), "tar.tensors")
    )
    bounds = {-1: "tensor.negative", 2**32: "tensor.bounds", -SIGN[64]: "tensor.negative"}
    yield from edges(row, "A tar tensor's size", tar("geometry", lambda n: (n, 3, 3, 1, 0)), bounds)
    yield from edges(row, "A tar tensor's stride", tar("geometry", lambda n: (2, 3, n, 1, 0)), bounds)
    yield from edges(row, "A tar tensor's offset", tar("geometry", lambda n: (2, 3, 3, 1, n)), bounds)
    unit = row.but(value={"subject": replace(DENSE, shape=(1, 3), strides=(-1, 1))}, valid=row.value, tensors_only=True)
    yield from edges(
        unit,
        "The stride of a tar tensor's axis of one",
        tar("geometry", lambda n: (1, 3, n, 1, 0)),
        {-1: "+tar.layout"},
    )
    row, footer, record = sequences.FLAT, "flat.footer", "flat.record"
    yield from edges(row, "A flat file's version", _patched(8), dict.fromkeys((2, 2**32 + 1, SIGN[64]), "flat.header"))
    yield from edges(row, "A flat record's tag", _patched(192), dict.fromkeys((0, 2, 2**32 + 1), record))
    yield from edges(
        row, "A flat record's length", _patched(200), dict.fromkeys((65, 2**32 + 5, SIGN[64] + 5, 2**64 - 1), record)
    )
    yield from edges(row, "A flat footer's tag", _patched(320), dict.fromkeys((0, 1, 3, 2**32 + 2), footer))
    keys = {0: record, 191: record, 256: record, 320: record, 384: footer, 2**32 + 192: footer, SIGN[64] + 192: footer}
    yield from edges(row, "A flat footer's key", _patched(328), keys)


def _documents() -> Iterator[Row]:
    def setting(
        part: Callable[[Any], Any], name: str, make: Callable[[int], Any] = lambda n: n
    ) -> Callable[[int], Fields]:
        return lambda n: {"edit": scripts.setting(part, **{name: make(n)})}

    outside = {-1: "tensor.negative", 2**32: "tensor.bounds", 2**63 - 1: "tensor.bounds", 2**63: "tensor.arguments"}
    yield from edges(scripts.MODEL, "An offset in model.json", setting(scripts.table_entry, "offset", str), outside)
    ids = dict.fromkeys((-1, 2, 2**32), "model-json.ids")
    yield from edges(
        scripts.MODEL, "A tensor's id in model.json", setting(scripts.parameter_entry, "tensorId", str), ids
    )
    yield from edges(
        scripts.EXPORT,
        "An exported weight's offset",
        setting(scripts.weight_meta, "storage_offset", lambda n: {"as_int": n}),
        outside,
    )
    places = {-1: "distributed.metadata", 2**32: "distributed.chunks", 2**63: "distributed.metadata"}
    for name in ("offset", "length"):
        yield from edges(bundles.DISTRIBUTED, f"A slice's {name}", setting(bundles.last_place, name), places)


ROWS = (*_views(), *_operands(), *_zip(), *_sequences(), *_documents())
