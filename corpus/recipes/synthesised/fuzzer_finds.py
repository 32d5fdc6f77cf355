"""Silent faults that the fuzzer found in bundled loaders, and that no other case showed, each cut to one feature.

The tensors are contiguous, since several of these loaders refuse any other kind before they reach the fault.
"""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace

from ptformat_conformance.generator.encoding import Encoding
from ptformat_conformance.generator.files import encode
from ptformat_conformance.generator.model import Global, Raw, Tensor, tensor
from ptformat_inspector.encoders.assembler import assemble, op
from ptformat_inspector.encoders.zip_builder import Archive
from recipes.drafts import Draft
from recipes.synthesised.making import SYNTHESISED, encoded, faulty, made, then_control, two_tensors
from recipes.synthesised.spellings import NO_MEMO, announcing, bare, named, small, text

BESIDE_INTEGER = "pickle/beside-integer"
# Each takes the place of that case's integer.
BROKEN_VALUES = {
    "integer-called": ("REDUCE calls an integer", "pickle.call", assemble(small(7), "EMPTY_TUPLE REDUCE")),
    "integer-given-state": (
        "BUILD gives an integer a state",
        "pickle.build",
        assemble(small(7), "EMPTY_DICT", text("a"), "NONE SETITEM BUILD"),
    ),
    "list-as-key": ("A dict's key is a list", "pickle.key", assemble("EMPTY_DICT EMPTY_LIST NONE SETITEM")),
    "integer-with-letters": ("The digits of an INT are followed by letters", "pickle.integer", b"I12zz\n"),
}


def cases() -> Iterator[Draft]:
    for draft in (*_checkpoints(), *_tar_files(), *_bare_pickles()):
        yield replace(draft, tags=f"{draft.tags} fuzzer")


def _checkpoints() -> Iterator[Draft]:
    value = then_control(feature=7)
    yield made(BESIDE_INTEGER, "A small integer. A tensor follows.", "pickle.integer", value, NO_MEMO)
    for name, (description, rule, spelling) in BROKEN_VALUES.items():
        content = encoded(then_control(feature=Raw(spelling)), NO_MEMO)
        yield faulty(f"pickle/{name}", f"{description}. A tensor follows.", rule, BESIDE_INTEGER, content)
    content = encoded(value, NO_MEMO, announcing(6))
    description = "PROTO 6, which is not defined, ahead of a contiguous tensor."
    yield faulty("pickle/protocol-6-contiguous", description, "pickle.protocol", BESIDE_INTEGER, content)

    head = then_control(head=Tensor(tensor().storage, (2,), (1,)))
    twin = made("zip/storage-mostly-unused", "A tensor is the first two of six elements.", "tensor.content", head)
    yield twin
    description = "A record lacks its last byte, which no tensor uses."
    content = encoded(head, edit=_without_last_byte)
    yield faulty("zip/record-short-where-unused", description, "checkpoint.storage-size", twin.id, content)

    named_oddly = then_control(**{"a\\b": tensor()})
    description = "A tensor's name has a backslash, which UNICODE spells as an escape."
    yield made("pickle/name-with-escape", description, "pickle.text", named_oddly, Encoding(text="UNICODE"))
    description = "A tensor's name has a lone surrogate, as Python gives to a byte of a file name that is not UTF-8."
    yield made(
        "pickle/name-with-surrogate", description, "name.keys pickle.text", then_control(**{"a\udc80": tensor()})
    )


def _without_last_byte(archive: Archive) -> None:
    archive["data/0"].data = archive["data/0"].data[:-1]


def _tar_files() -> Iterator[Draft]:
    """The other tar cases have an int16 tensor too, which stops a loader that lacks that dtype."""
    plain, view = two_tensors(), then_control(weight=Tensor(tensor().storage.window(2, 3), (3,), (1,)))
    for name, description, rule, value, encoding in (
        ("tar-float32", "Two float32 tensors.", "tar.layout", plain, Encoding("tar")),
        ("tar-float32-storage-view", "A float32 tensor over a storage view.", "storage.view", view, Encoding("tar")),
        (
            "tar-float32-int-ids",
            "The persistent ids of two float32 tensors are integers.",
            "tar.keys",
            plain,
            Encoding("tar", tar_ids="integers"),
        ),
    ):
        file = encode(value, encoding)
        identity = f"historic/{name}", description, "historic"
        yield Draft(*identity, rule, file.content, file.expect, "tar", synthesised=SYNTHESISED)


def _bare_pickles() -> Iterator[Draft]:
    yield bare(
        "obj-among-entries",
        "OBJ, whose class lies above its mark, makes the last value of a SETITEMS.",
        "pickle.opcodes",
        {"a": 1, "b": b"xy"},
        *("EMPTY_DICT MARK", text("a"), small(1), text("b")),
        *("MARK", named(Global("_codecs", "encode")), text("xy", "latin1"), "OBJ SETITEMS"),
    )
    yield bare(
        "set-by-inst",
        "A set, made by INST.",
        "value.standard",
        {4},
        *("MARK MARK", small(4), "LIST", ("INST", ("__builtin__", "set"))),
    )
    yield bare(
        "keys-negative-zero",
        "A key is -0.0.",
        "name.keys",
        {-0.0: 4},
        *("EMPTY_DICT", op("BINFLOAT", -0.0), small(4), "SETITEM"),
    )
    state_dict = OrderedDict(weight=4)
    vars(state_dict)["_metadata"] = None
    yield bare(
        "ordered-dict-with-metadata",
        "An OrderedDict gets its entries and then the attribute _metadata, as a state dict does.",
        "value.ordered-dict",
        state_dict,
        *(named(Global("collections", "OrderedDict")), "EMPTY_TUPLE REDUCE", text("weight"), small(4), "SETITEM"),
        *("EMPTY_DICT", text("_metadata"), "NONE SETITEM BUILD"),
    )
