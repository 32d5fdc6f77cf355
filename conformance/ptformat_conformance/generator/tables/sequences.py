"""The edges of the containers that are read from the front: legacy, tar and flat."""

import struct
import tarfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ptformat_conformance.generator.containers.legacy import MAGIC, Legacy, legacy
from ptformat_conformance.generator.containers.polyglots import behind_tar_header, legacy_and_tar
from ptformat_conformance.generator.containers.tar import Tar, tar
from ptformat_conformance.generator.model import Call, Global, Persistent, Tensor
from ptformat_conformance.generator.pickler import pickle_bytes
from ptformat_conformance.generator.tables.archives import whole
from ptformat_conformance.generator.tables.arguments import DENSE
from ptformat_conformance.generator.tables.dense import FLOAT_STORAGE, FLOAT_TENSOR, OTHER, view
from ptformat_conformance.generator.tables.rows import Edit, Row, fixture, without

LEGACY = Row("clauses", "file with", "A legacy file with {}.", "", containers=("legacy",))
TAR = Row(
    "clauses",
    "tar with",
    "A tar checkpoint with {}.",
    "",
    containers=("tar",),
    layers=(),
    is_root=True,
    value={"subject": DENSE},
)
FLAT = Row(
    "clauses", "flat with", "A flat file with {}.", "", containers=("flat",), is_root=True, value=[b"storage", b"index"]
)


def blocks(*keys: Any, listed: Any = None) -> Edit:
    """For storages that are spelled by their ids. The first has the data of DENSE, and any other that of OTHER."""
    storages = [(6, (OTHER if number else DENSE).storage.data) for number in range(len(keys))]
    return whole(keys=pickle_bytes(list(keys) if listed is None else listed), storages=storages)


def vector(key: Any, window: Any = None, length: int = 2) -> Call:
    return view(Persistent(("storage", FLOAT_STORAGE, key, "cpu", 6, window)), 0, (length,), (1,))


def window(start: int, count: int) -> Tensor:
    return Tensor(DENSE.storage.window(start, count), (count,), (1,))


def _legacy() -> Iterator[Row]:
    yield LEGACY.refuses("another magic number", rule="legacy.magic", edit=whole(magic=pickle_bytes(MAGIC + 1)))
    for version in (1000, 1002, "1001"):
        yield LEGACY.refuses(
            f"the version {version!r}", rule="legacy.version", edit=whole(version=pickle_bytes(version))
        )
    yield LEGACY.refuses("its last byte cut off", rule="legacy.data", edit=lambda parts: parts.tobytes()[:-1])
    yield LEGACY.refuses("its end inside a count", rule="legacy.data", edit=lambda parts: parts.tobytes()[:-9])
    persistent = whole(system_info=pickle_bytes(Persistent("0")))
    yield LEGACY.refuses("a persistent id in its third pickle", rule="pickle.persistent-id", edit=persistent)
    other = tar({"first": OTHER})
    near = LEGACY.but(
        rule="container.ambiguous", layers=(), prepare=lambda parts: legacy_and_tar(parts, other, right_checksum=False)
    )
    yield near.reads("what is nearly a tar header", rule="container.content")
    yield near.refuses(
        "a tar archive in it", prepare=lambda parts: None, edit=lambda parts: legacy_and_tar(parts, other)
    )
    whole_vector = replace(DENSE, shape=(6,), strides=(1,))
    row = LEGACY.but(
        rule="legacy.keys",
        is_root=True,
        value={"a": whole_vector},
        valid={"a": vector("5", length=6)},
        prepare=blocks("5"),
    )
    yield row.reads("integer keys", {"a": vector(5, length=6)}, edit=blocks(5), rule="legacy.order")
    yield row.refuses("its keys in a dict", edit=blocks("5", listed={"5": 0}))
    yield row.refuses("a float among its keys", {"a": vector("5"), "b": vector("5.0")}, edit=blocks("5", 5.0))
    yield row.refuses("another key listed in place of its own", edit=blocks("6"))
    yield row.refuses("one of two keys listed twice", {"a": vector("5"), "b": vector("6")}, edit=blocks("5", "5"))
    yield row.refuses("an empty key list", edit=blocks())
    yield row.refuses("a key that is listed twice", edit=blocks("5", "5"))
    yield row.refuses("a key that is not used", edit=blocks("5", "6"))
    yield row.refuses("one key as text and as a count", {"a": vector("5"), "b": vector(5)}, rule="legacy.one-key")
    plain = Call(fixture("Plain"), new=True)
    module = row.but(value={"a": whole_vector, "b": plain}, rule="storage.id")

    def of_class(*identifier: Any) -> dict[str, Any]:
        return {"a": vector("5", length=6), "b": replace(plain, callable=Persistent(("module", *identifier)))}

    module = module.but(valid=of_class(plain.callable, None, None))
    yield module.refuses("a module id without its source", of_class(plain.callable, None))
    yield module.refuses(
        "a module id whose class is text", {"a": vector("5"), "b": Persistent(("module", "Plain", None, None))}
    )
    row = row.but(rule="storage.view", value={"a": window(4, 2)}, valid={"a": vector("5", ("v", 4, 2))})
    yield row.reads("a view that ends with its storage")
    yield row.reads(
        "an empty view at the end of its storage", {"a": vector("5", ("v", 6, 0), 0)}, value={"a": window(6, 0)}
    )
    shared = window(4, 2)
    twice = {"a": vector("5", (8, 4, 2)), "b": vector("5", (8, 4, 2))}
    yield row.reads("one view twice, under an integer key", twice, value={"a": shared, "b": replace(shared)})
    views = {
        "None as the key of a view": (None, 4, 2),
        "a float as the offset of a view": ("v", 4.0, 2),
        "a float as the length of a view": ("v", 4, 2.0),
        "a view of four items": ("v", 4, 2, 0),
    }
    for words, given in views.items():
        yield row.refuses(words, {"a": vector("5", given)})
    yield row.refuses(
        "a storage by itself whose view is text", {"a": Persistent(("storage", FLOAT_STORAGE, "5", "cpu", 6, "v"))}
    )
    row = row.but(rule="legacy.one-key")
    yield row.refuses("a view under the key of its own root", {"a": vector("5", ("5", 4, 2))})
    yield row.refuses(
        "a view under the key of another root", {"a": vector("6"), "b": vector("5", ("6", 4, 2))}, edit=blocks("5", "6")
    )
    yield row.refuses(
        "a root under the key of a view", {"a": vector("5", ("6", 0, 6)), "b": vector("6")}, edit=blocks("5", "6")
    )
    yield row.refuses(
        "one view key as text and as a count", {"a": vector("5", ("8", 4, 2)), "b": vector("5", (8, 0, 2))}
    )


def _embedded() -> Iterator[Row]:
    row = Row(
        "clauses",
        "pickled storage in",
        "A pickled tensor whose storage is {}.",
        "bare-pickle.storage",
        containers=("pickle",),
        value=DENSE,
    )

    def loaded(data: Any) -> Call:
        return view(Call(Global("torch.storage", "_load_from_bytes"), (data,)))

    inner: Legacy = legacy(DENSE.storage)
    yield row.refuses("text", loaded("text"))
    yield row.refuses("a file of a list", loaded(legacy([DENSE.storage]).tobytes()))
    yield row.refuses(
        "a file with another magic number", loaded(replace(inner, magic=pickle_bytes(1)).tobytes()), rule="legacy.magic"
    )


def tar_of(
    storage: Any = (1, "cpu", FLOAT_STORAGE),
    views: Any = (),
    made: Any = (2, 1, FLOAT_TENSOR),
    identifier: Any = "2",
    counts: tuple[Any, Any] = (1, 1),
    elements: int = 6,
    rank: int = 2,
    geometry: tuple[int, ...] = (2, 3, 3, 1, 0),
) -> Edit:
    """The checkpoint of TAR, field by field."""
    data = struct.pack("<q", elements) + DENSE.storage.data
    members = {
        "pickle": pickle_bytes({"subject": Persistent(identifier)}),
        "tensors": pickle_bytes(counts[1]) + pickle_bytes(made) + struct.pack(f"<i4x{len(geometry)}q", rank, *geometry),
        "storages": pickle_bytes(counts[0]) + pickle_bytes(storage) + data + pickle_bytes([] if views == () else views),
    }
    return lambda parts: replace(parts, members=parts.members | members)


def _tar() -> Iterator[Row]:
    row, other = TAR.but(prepare=tar_of()), tar({"subject": OTHER}).members
    for name in ("storages", "tensors", "pickle"):
        yield row.refuses(
            f"no member {name}", rule="tar.members", edit=lambda parts, name=name: Tar(without(parts.members, name))
        )
    fields: dict[str, tuple[str, dict[str, Any]]] = {
        "text as its number of storages": ("tar.storages", {"counts": ("1", 1)}),
        "None as a location": ("tar.storages", {"storage": (1, None, FLOAT_STORAGE)}),
        "a storage of an unknown class": ("storage.class", {"storage": (1, "cpu", FLOAT_TENSOR)}),
        "a float as the key of a storage": (
            "tar.keys",
            {"storage": (1.0, "cpu", FLOAT_STORAGE), "made": (2, 1.0, FLOAT_TENSOR)},
        ),
        "None for its views": ("storage.view", {"views": None}),
        "a view of no storage": ("tar.keys", {"views": [(3, 4, 0, 2)]}),
        "text as the class of a tensor": ("tar.tensors", {"made": (2, 1, "FloatTensor")}),
        "no storage for a tensor of an unknown class": ("tar.keys", {"made": (2, None, Global("torch", "QuadTensor"))}),
        "an id of two items": ("tar.keys", {"identifier": (fixture("Plain"), None)}),
    }
    for words, (rule, given) in fields.items():
        yield row.refuses(words, rule=rule, edit=tar_of(**given))
    both = tar_of(views=[("1", 1, 0, 6)])
    yield row.refuses("one key as a count and as text", rule="tar.keys", edit=both)
    scalar = {"subject": replace(DENSE, shape=(), strides=(), offset=5)}
    yield row.reads(
        "a tensor with no axes", rule="tar.layout", value=scalar, valid=TAR.value, edit=tar_of(rank=0, geometry=(5,))
    )
    row = TAR.but(rule="tar.names")

    def behind(*more: tuple[dict[str, Any], bytes]) -> Edit:
        return whole(more=list(more))

    def replaced(parts: Tar) -> Tar:
        return Tar(
            parts.members | {"storages": other["storages"]}, more=[({"name": "storages"}, parts.members["storages"])]
        )

    yield row.reads("a later member in place of an earlier", edit=replaced)
    for kind, code in (("hard", tarfile.LNKTYPE), ("symbolic", tarfile.SYMTYPE)):
        link = behind(
            ({"name": "other"}, other["storages"]), ({"name": "storages", "type": code, "linkname": "other"}, b"")
        )
        yield row.refuses(f"a {kind} link in place of its storages", edit=link, rule="tar.members")
    yield row.refuses(
        "other storages under a name with a dot", edit=behind(({"name": "./storages"}, other["storages"]))
    )
    yield row.reads(
        "a first member whose name begins as gzip does",
        edit=lambda parts: behind_tar_header(b"\x1f\x8b\x08", parts),
        rule="container.content",
    )
    yield row.refuses(
        "a wrong checksum in its first header",
        edit=lambda parts: behind_tar_header(b"a", parts, right_checksum=False),
        rule="tar.archive",
    )


def _flat() -> Iterator[Row]:
    yield FLAT.refuses("a byte behind its footer", rule="flat.footer", edit=lambda parts: parts.tobytes() + b"\0")
    yield FLAT.refuses(
        "a byte too many before its footer",
        rule="flat.footer",
        edit=lambda parts: (data := parts.tobytes())[:-64] + b"\0" + data[-64:],
    )
    yield FLAT.refuses("nothing but its header", rule="flat.footer", edit=lambda parts: parts.tobytes()[:64])
    like_header = b"?" + struct.pack("<QQ", 1, 1).ljust(70)
    inside = FLAT.but(value=[like_header, b"index"], rule="flat.record")
    yield inside.refuses(
        "a last key off the grid, at what looks like a record",
        edit=lambda parts: (data := parts.tobytes())[:-56] + struct.pack("<Q", 129) + data[-48:],
    )
    first = FLAT.but(choices={"flat_record": "first"}, rule="flat.footer")
    yield first.refuses(
        "a footer that points outside it, when a record is asked for",
        edit=lambda parts: (data := parts.tobytes())[:-56] + struct.pack("<Q", 384) + data[-48:],
    )
    for length in (0, 1, 63, 64, 65):
        yield FLAT.reads(f"records of {length} bytes", rule="flat.layout", value=[b"a" * length, b"b" * length])


ROWS = (*_legacy(), *_embedded(), *_tar(), *_flat())
