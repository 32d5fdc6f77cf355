"""Values that a host's own decoding would change: text, codecs, Python 2's names, and the bytes of NumPy values."""

from collections.abc import Iterator

from ptformat_conformance.generator.encoding import Encoding
from ptformat_conformance.generator.model import Array, Call, Global, Raw, pack
from ptformat_inspector.encoders.assembler import assemble
from recipes.drafts import Draft
from recipes.synthesised.making import encoded, faulty, made, then_control
from recipes.synthesised.safety import contained
from recipes.synthesised.spellings import BARE, NO_MEMO, announcing, bare, named, small


def cases() -> Iterator[Draft]:
    pair = "a\ud83e\udd17b"
    description = "A high surrogate and a low one, of three bytes each, stay two code points."
    yield bare("two-surrogates", description, "pickle.text", pair, ("BINUNICODE", pair))
    call = Raw(assemble(named(Global("__builtin__", "set")), "EMPTY_LIST", small(4), "APPEND TUPLE1 REDUCE"))
    yield made(
        "pickle/python2-name-at-protocol-3",
        "__builtin__.set is renamed, though the pickle announces a protocol that Python 2 lacks.",
        "pickle.global value.standard",
        then_control(feature={4}),
        NO_MEMO,
        written=then_control(feature=call),
        edit=announcing(3),
    ).either("Of torch's modes, only weights_only renames at this protocol.")
    description = "_codecs.encode names a codec that does not exist, which Python would try to import."
    value = then_control(feature=Call(Global("_codecs", "encode"), ("größe", "ptformat_no_such_codec")))
    yield contained(made("safety/codec-by-name", description, "safety.inert value.record", value))
    yield from _numpy()


def numpy_dtype(code: str, order: str) -> Call:
    return Call(Global("numpy", "dtype"), (code, False, True), state=(3, order, None, None, None, -1, -1, 0))


def numpy_vector(code: str, length: int, data: bytes | str) -> Call:
    arguments = Global("numpy", "ndarray"), (0,), b"b"
    state = 1, (length,), numpy_dtype(code, "<"), False, data
    return Call(Global("numpy.core.multiarray", "_reconstruct"), arguments, state=state)


def _numpy() -> Iterator[Draft]:
    data = pack("int32", [0x01020304])
    scalar = Call(Global("numpy.core.multiarray", "scalar"), (numpy_dtype("i4", ">"), data[::-1]))
    yield made(
        "objects/numpy-big-endian-scalar",
        "A NumPy scalar as a big-endian machine writes it.",
        "numpy.values",
        then_control(value=Array("int32", (), data, scalar=True)),
        written=then_control(value=scalar),
        tags="numpy",
    )
    yield made(
        "historic/numpy-data-not-ascii",
        "An array's data is a Python 2 string whose four bytes read as three characters of UTF-8.",
        "numpy.values pickle.python2-string",
        then_control(value=Array("int16", (2,), "aéb".encode())),
        Encoding("legacy", text="SHORT_BINSTRING"),
        written=then_control(value=numpy_vector("i2", 2, "aéb")),
        tags="numpy python-2",
        read_by="torch 1.4.0",
    )
    description = "A NumPy vector whose data is one element too long."
    content = encoded(numpy_vector("i2", 2, pack("int16", [1, 2, 3])), Encoding("pickle"))
    yield faulty("bare-pickle/numpy-long-data", description, "numpy.array", "bare-pickle/numpy-vector", content, **BARE)
