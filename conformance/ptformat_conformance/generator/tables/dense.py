"""The edges of storages, of dense tensors, and of the states that they can be given."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ptformat_conformance.generator import model
from ptformat_conformance.generator.model import Call, Global, Persistent, Tensor, tensor, tensor_of
from ptformat_conformance.generator.reductions import PARAMETER, rebuild, storage_class
from ptformat_conformance.generator.tables.arguments import COO, DENSE, QUANTIZED, call_of
from ptformat_conformance.generator.tables.pickles import applied
from ptformat_conformance.generator.tables.rows import Edit, Row, fixture
from ptformat_conformance.model.dtypes import EARLY_DTYPES, STORAGE_CLASSES
from ptformat_inspector.encoders.zip_builder import Archive, Member

TENSOR = Row("clauses", "tensor with", "A tensor with {}.", "", "tensors", value=DENSE)
FLOAT_STORAGE, FLOAT_TENSOR = storage_class("float32"), Global("torch", "FloatTensor")
ID = {"tag": "storage", "class": FLOAT_STORAGE, "key": "9", "location": "cpu", "count": 6}
OTHER = tensor(first=41)


def view(storage: Any, offset: Any = 0, size: Any = (2, 3), stride: Any = (3, 1), *metadata: Any) -> Call:
    return rebuild("tensor_v2", storage, offset, size, stride, False, OrderedDict(), *metadata)


def by_id(*more: Any, **items: Any) -> Call:
    return view(Persistent((*(item for item in (ID | items).values() if item is not ...), *more)))


def with_records(*keys: Any, data: bytes = DENSE.storage.data) -> Edit:
    def edit(archive: Archive) -> None:
        archive.members += [Member(f"archive/data/{key}", data) for key in keys]

    return edit


def _drawn_views() -> Iterator[Row]:
    """These take their geometry from the fuzzer."""
    row = TENSOR.but(value=lambda first: replace(first), rule="tensor.bounds")

    def changed(t: Tensor, **fields: Any) -> Call:
        return view(t.storage, **{"offset": t.offset, "size": t.shape, "stride": t.strides} | fields)

    yield row.refuses(
        "its end past the storage",
        lambda t: changed(
            t, offset=t.storage.count - sum((n - 1) * step for n, step in zip(t.shape, t.strides, strict=True))
        ),
    )
    yield row.refuses("a stride as long as the storage", lambda t: changed(t, size=(2,), stride=(t.storage.count,)))
    yield row.refuses("a stride too many", lambda t: changed(t, stride=(*t.strides, 1)), rule="tensor.rank")
    yield row.refuses("a size too many", lambda t: changed(t, size=(*t.shape, 1)), rule="tensor.rank")


def _ids() -> Iterator[Row]:
    row = TENSOR.but(
        prefix="id with",
        sentence="A storage's id with {}.",
        rule="storage.id",
        valid=by_id(),
        prepare=with_records("9"),
    )
    yield row.refuses("no count", by_id(count=...))
    yield row.refuses("seven items", by_id(None, None))
    yield row.refuses("its items in a list", view(Persistent(list(ID.values()))))
    yield row.refuses("False as a sixth item", by_id(False))
    yield row.refuses("another tag", by_id(tag="store"))
    for kind, key in {"a float": 9.0, "a bool": True, "a negative": -9, "2**63": 2**63, "a tuple": (9,)}.items():
        yield row.refuses(f"{kind} as its key", by_id(key=key), edit=with_records(key))
    for key in (0, 2**63 - 1):
        alone = row.but(
            is_root=True,
            value={"subject": DENSE},
            prepare=with_records(key),
            profile="zip",
            rule="checkpoint.storage-key",
        )
        yield alone.reads(f"the integer key {key}", {"subject": by_id(key=key)})
    for kind, location in {"None": None, "an integer": 0}.items():
        yield row.refuses(f"{kind} as its location", by_id(location=location))
    yield row.refuses("a float as its count", by_id(count=6.0))
    yield row.refuses("a bool as its count", view(Persistent((*list(ID.values())[:4], True)), 0, (1,), (1,)))
    classes = {
        "text": "FloatStorage",
        "an unknown class": Global("torch", "QuadStorage"),
        "a dtype": Global("torch", "float32"),
    }
    for kind, cls in classes.items():
        yield row.refuses(f"{kind} as its class", by_id(**{"class": cls}), rule="storage.class")
    nul = with_records("9\0x", data=OTHER.storage.data)
    yield row.refuses("a NUL in its key", by_id(key="9\0x"), edit=nul, rule="zip.nul", profile="zip")
    twice = row.but(rule="storage.consistent", value=[DENSE, replace(DENSE)], valid=[by_id(), by_id()])
    short, empty = (view(Persistent((*list(ID.values())[:4], count)), 0, (count,), (1,)) for count in (5, 0))
    yield twice.refuses("a smaller count the second time", [by_id(), short])
    yield twice.refuses("a larger count the second time", [short, by_id()])
    yield twice.refuses("no elements the second time", [by_id(), empty])
    yield twice.refuses("no elements the first time", [empty, by_id()])
    yield twice.refuses(
        "a dtype of the same size the second time", [by_id(), by_id(**{"class": storage_class("int32")})]
    )
    printed = "('storage', <class 'torch.FloatStorage'>, '9', 'cpu', 6)"
    text = row.but(
        valid=view(Persistent(printed)), doubt="No release of torch reads the printed storage ids of protocol 0."
    )
    yield text.reads("its tuple printed as text", rule="storage.printed-id")
    yield text.refuses("more text behind its printed form", view(Persistent(f"{printed}x")))


def _flags() -> Iterator[Row]:
    row = TENSOR.but(rule="tensor.flags", value=replace(DENSE, neg=True))
    for kind, value in {"False": False, "None": None, "zero": 0}.items():
        yield row.refuses(f"{kind} as its neg flag", call_of(DENSE, {"neg": value}))
    # No half is zero, since the sign that torch gives one under `neg` varies with the number of elements.
    numbers = [21 + 1j, 22 - 2j]
    both = tensor_of(numbers, "complex64")
    flags = {"conj": False, "neg": True}
    yield row.refuses("a false flag beside a true one", call_of(both, flags), value=replace(both, conj=True, neg=True))
    yield row.reads("a flag of another name", call_of(DENSE, {"other": True}), value=DENSE)
    for dtype in ("bool", "bits8", "bits16", "float4_e2m1fn_x2"):
        plain = tensor(dtype=dtype, first=0, shape=(2,))
        yield row.refuses(f"the neg flag on {dtype}", call_of(plain, {"neg": True}), value=plain)
    for dtype in ("float64", "float16", "bfloat16", "int64", "int16", "uint8", "uint16", "complex128", "complex32"):
        plain = tensor_of(numbers, dtype.replace("32", "64")) if "complex" in dtype else tensor((2,), dtype, first=21)
        yield row.reads(f"negated {dtype}", value=replace(plain, neg=True), table="forms")


def _states() -> Iterator[Row]:
    row = TENSOR.but(prefix="state that sets", sentence="A tensor whose state sets {}.", rule="tensor.state")
    noted, parameter = (
        row.but(value=replace(DENSE, state={"note": 1})),
        replace(DENSE, parameter=True, state={"note": 1}),
    )

    def setting(state: Any, target: Tensor = DENSE) -> Call:
        call = call_of(replace(target, state={"note": 1}))
        return replace(call, args=(*call.args[:3], state))

    yield noted.refuses("data", setting({"data": OTHER}))
    yield noted.refuses("data among its slots", setting((None, {"data": OTHER})))
    yield noted.refuses("data, with None for its slots", setting(({"data": OTHER}, None)))
    yield noted.refuses("data, in a parameter", setting({"data": OTHER}, parameter), value=parameter)
    yield noted.refuses("real", setting({"real": OTHER}))
    complex64 = tensor(dtype="complex64", first=21)
    yield noted.refuses("imag", setting({"imag": OTHER}, complex64), value=replace(complex64, state={"note": 1}))
    yield noted.refuses("__class__", setting({"__class__": PARAMETER}))
    yield noted.refuses("__dict__", setting({"__dict__": {"hidden": OTHER}}))
    rows = replace(DENSE, shape=(2,), strides=(1,))
    same = row.but(value=replace(rows, parameter=True, state={"data": rows}), tensors_only=True)
    yield same.reads("data to the same view")
    for field, other in {"offset": 1, "shape": (3,), "strides": (2,), "neg": True}.items():
        changes: dict[str, Any] = {field: other}
        yield same.refuses(
            f"data to a view with other {field}", replace(same.value, state={"data": replace(rows, **changes)})
        )
    yield same.refuses("data to None", replace(same.value, state={"data": None}))
    yield same.refuses("real to the same view", replace(same.value, state={"real": rows}))
    yield row.reads("grad", value=replace(DENSE, state={"grad": OTHER}), tensors_only=True)
    inner = call_of(noted.value)
    nested = replace(inner, args=(inner.callable, Global("torch", "Tensor"), inner.args, {}))
    yield noted.refuses("nothing, around another call of its function", nested, rule="tensor.arguments")
    standard = replace(inner, args=(Global("torch", "FloatStorage"), Global("torch", "Tensor"), ([1.0],), {}))
    yield noted.refuses("nothing, around a storage", standard, rule="tensor.arguments")
    for age, name in (("earlier", "torch._tensor"), ("earliest", "torch.tensor")):
        earlier = replace(inner, callable=Global(name, "_rebuild_from_type"))
        yield noted.reads(f"a note, through the {age} function", earlier, rule="tensor.subclass")


def _built() -> Iterator[Row]:
    geometry = 0, (2, 3), (3, 1)
    row = TENSOR.but(prefix="tensor built from", sentence="BUILD gives a tensor {}.", rule="tensor.arguments")
    row = row.but(valid=applied("BUILD", OTHER, (DENSE.storage, *geometry)))
    yield row.reads("a view", rule="early.tensor", profile="historic")
    row = row.but(valid=DENSE)  # A loader that takes no state at all has to refuse these too.
    states = {
        "a storage, an offset and a size": (OTHER.storage, *geometry[:2]),
        "a storage alone": (OTHER.storage,),
        "a tensor alone": (OTHER,),
        "a tensor and its geometry": (OTHER, *geometry),
        "a storage of another dtype": (tensor(dtype="int32").storage, *geometry),
        "five items that begin with a storage": (OTHER.storage, None, None, False, False),
        "six items": (OTHER, None, None, False, False, None),
    }
    for words, state in states.items():
        yield row.refuses(words, applied("BUILD", DENSE, state))
    yield row.refuses(
        "a view past its storage", applied("BUILD", DENSE, (OTHER.storage, 1, *geometry[1:])), rule="tensor.bounds"
    )
    quantized = applied("BUILD", Call(PARAMETER, (DENSE, False)), (QUANTIZED, None, None, False, False))
    yield row.refuses("a quantized tensor", quantized, value=QUANTIZED, valid=QUANTIZED)
    for kind, target in (("quantized", QUANTIZED), ("sparse", COO), ("meta", model.Meta("float32", (2, 3)))):
        written = applied("BUILD", target, (False, False, None))
        yield row.refuses(f"three items, though it is {kind}", written, value=target, valid=target, rule="pickle.build")
    moved = rebuild("device_tensor_from_cpu_tensor", DENSE, Global("torch", "float32"), "cpu", False)
    to_meta = TENSOR.but(value=replace(DENSE, through="cpu_tensor"), rule="tensor.arguments")
    yield to_meta.refuses(
        "meta as the device that it is moved to", replace(moved, args=(*moved.args[:2], "meta", False))
    )
    other_view = OTHER.storage, *geometry
    on_device, jagged = replace(DENSE, through="cpu_tensor"), model.Jagged(DENSE, (0, 1, 2))
    aliases = {
        "after it went into a device tensor": (on_device, [moved, applied("BUILD", DENSE, other_view)]),
        "after it went into a jagged tensor": (jagged, [jagged, applied("BUILD", DENSE, other_view)]),
        "though it is a device tensor": (on_device, applied("BUILD", moved, other_view)),
    }
    for words, (value, changed) in aliases.items():
        yield row.refuses(f"a view, {words}", changed, value=value, valid=value, rule="pickle.build")
    row = row.but(profile="historic", rule="early.variable")
    trained = replace(DENSE, parameter=True, requires_grad=True)
    yield row.reads(
        "three items that set requires_grad", Call(PARAMETER, (DENSE, False), state=(True, False, None)), value=trained
    )
    yield row.reads(
        "another tensor", Call(PARAMETER, (OTHER, False), state=(DENSE, None, None, True, False)), value=trained
    )
    yield row.reads("nothing, as a Parameter of one argument", Call(PARAMETER, (DENSE,)), value=trained)


def _classes() -> Iterator[Row]:
    row = TENSOR.but(prefix="call of", sentence="A call of {}.", rule="early.other-classes")
    others = {
        "Tensor": ([1.0, 2.0],),
        "BFloat16Tensor": ([1.0, 2.0],),
        "BoolTensor": ([True],),
        "cuda.BFloat16Tensor": ([1.0],),
        "sparse.FloatTensor": (*COO.parts, model.Size((2, 3))),
        "cuda.sparse.FloatTensor": (),
        "BoolStorage": ([True],),
        "storage.UntypedStorage": ([1, 2],),
        "storage.TypedStorage": ([1.0],),
    }
    for name, args in others.items():
        cls = Global(*f"torch.{name}".rsplit(".", 1))
        yield row.refuses(f"torch.{name}", Call(cls, args))
    for length, verdict in ((50, row.refuses), (51, row.reads)):
        long = Call(Global("torch", "A".ljust(length - len("torch.Tensor"), "a") + "Tensor"))
        fields = {} if length == 50 else {"value": long, "doubt": "torch has no such class."}
        yield verdict(f"a class of tensor whose name has {length} characters", long, **fields)
    yield row.refuses("NEWOBJ on torch.Tensor", Call(Global("torch", "Tensor"), ([1.0],), new=True))
    yield row.refuses("torch.FloatStorage on a count", view(Call(FLOAT_STORAGE, (6,))), rule="tensor.arguments")
    row = row.but(table="forms", profile="historic", rule="early.numbers")
    for module, dtype in ((module, dtype) for module in ("torch", "torch.cuda") for dtype in EARLY_DTYPES):
        least = 255 if dtype == "uint8" else -2
        value, prefix = tensor_of([[1, least, 3], [4, 5, 6]], dtype), STORAGE_CLASSES[dtype]
        cls, on_cpu = Global(module, f"{prefix}Tensor"), module == "torch"
        listed = row.but(value=value, tensors_only=not on_cpu)
        yield listed.reads(f"{module}.{prefix}Tensor on numbers", Call(cls, ([[1, least, 3], [4, 5, 6]],)))
        storage = Call(Global(module, f"{prefix}Storage"), ([1, least, 3, 4, 5, 6],))
        yield listed.reads(f"{module}.{prefix}Storage on numbers", view(storage))
    numbers = row.but(value=tensor_of([[1, 2], [3, 4]], "float32"), valid=Call(FLOAT_TENSOR, (((1, 2), (3, 4)),)))
    yield numbers.reads("torch.FloatTensor on tuples")
    yield row.reads("torch.FloatTensor on nothing", Call(FLOAT_TENSOR), value=tensor((0,)))
    yield row.reads("torch.FloatTensor on empty rows", Call(FLOAT_TENSOR, ([[], []],)), value=tensor((2, 0)))
    nothing: list[Any] = []
    yield row.reads(
        "torch.FloatTensor on one empty row twice", Call(FLOAT_TENSOR, ([nothing, nothing],)), value=tensor((2, 0))
    )
    yield row.reads(
        "NEWOBJ on torch.FloatTensor", Call(FLOAT_TENSOR, ([1],), new=True), value=tensor((1,)), rule="value.new"
    )
    wrong = {
        "text": "ab",
        "a longer second row": [[1], [2, 3]],
        "a number after a row": [[1], 2],
        "a row after a number": [1, [2]],
    }
    for words, elements in wrong.items():
        yield numbers.refuses(f"torch.FloatTensor on {words}", Call(FLOAT_TENSOR, (elements,)), rule="tensor.arguments")
    yield numbers.refuses(
        "torch.FloatTensor on a size", Call(FLOAT_TENSOR, (model.Size((2, 3)),)), rule="tensor.arguments"
    )
    yield numbers.refuses(
        "torch.ByteTensor on -1", Call(Global("torch", "ByteTensor"), ([-1],)), rule="tensor.arguments"
    )
    yield numbers.refuses(
        "torch.FloatStorage on text", view(Call(FLOAT_STORAGE, ("",)), 0, (0,), (1,)), rule="tensor.arguments"
    )
    scalar = tensor((), first=21)
    yield numbers.refuses(
        "_rebuild_tensor with no axes and no storage", rebuild("tensor", None, 0, (), ()), rule="tensor.arguments"
    )
    yield row.reads(
        "_rebuild_tensor with no axes", rebuild("tensor", scalar.storage, 0, (), ()), value=scalar, rule="early.tensor"
    )
    byte = tensor((), "uint8")
    one_byte = rebuild("tensor", byte.storage, 0, (), ())
    yield row.reads("_rebuild_tensor with no axes on one uint8", one_byte, value=byte, rule="early.tensor")
    empty = rebuild("tensor", tensor((0,)).storage, 0, (0, 3), (3, 1))
    yield row.reads("_rebuild_tensor with no rows", empty, value=tensor((0, 3)), rule="early.tensor")


def _unknown() -> Iterator[Row]:
    row = TENSOR.but(
        prefix="unknown function with",
        sentence="An unknown reconstructor with {}.",
        rule="tensor.unknown",
        value=OTHER,
        tensors_only=True,  # At the values level, a loader may keep the call.
    )
    vendor, args = Global("vendor.serialization", "rebuild"), view(OTHER.storage).args
    doubt = "Only the function knows what its options mean."
    enum = Call(fixture("Colour"), (3,))
    yield row.reads("each kind of option", Call(vendor, (*args, None, True, 3, enum)), doubt=doubt)
    options = {
        "a float": 0.5,
        "text": "a",
        "an enum of text": Call(enum.callable, ("g",)),
        "a record of two": Call(fixture("Pair"), (1, 2)),
    }
    for kind, option in options.items():
        yield row.refuses(f"{kind} as its second option", Call(vendor, (*args, 3, option)))
    for at, (kind, other) in enumerate(
        {"offset": 0.0, "size": [2, 3], "stride": None, "requires_grad": 0, "hooks": 3}.items(), 1
    ):
        yield row.refuses(f"another type of {kind}", Call(vendor, (*args[:at], other, *args[at + 1 :])))
    yield row.refuses("a quantized storage", Call(vendor, (QUANTIZED.storage, *args[1:])))
    yield row.refuses("its name in a module of torch", Call(Global("torch.vendor", "rebuild"), args))
    yield row.refuses("a reserved name of torch._tensor", Call(Global("torch._tensor", "_rebuild_later"), (DENSE,)))
    yield row.refuses("an empty shape far behind its storage", Call(vendor, (DENSE.storage, "a", None, ())))
    yield row.refuses("a shape that only begins with an integer", Call(vendor, (DENSE.storage, [2, "a"])))
    row = row.but(
        prefix="function with",
        sentence="A call that is no reconstructor, with {}.",
        rule="value.record",
        profile="objects",
    )
    arguments = {
        "a shape before a storage": ((2, 3), DENSE.storage),
        "words behind a storage": (DENSE.storage, ("a", 1), 7),
        "a storage and a shape in a list": ([DENSE.storage, (2, 3)], 1),
        "a storage and a shape two tuples deep": (((DENSE.storage, (2, 3)),), 1),
    }
    for words, given in arguments.items():
        yield row.reads(words, value=Call(fixture("record"), given))


ROWS = (*_drawn_views(), *_ids(), *_flags(), *_states(), *_built(), *_classes(), *_unknown())
