"""One state dict, with each part of its tensors spelled in another way, and with one fault in that spelling."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from ptformat_conformance.generator.encoding import CHOICES, Encoding
from ptformat_conformance.generator.model import Global, tensor
from ptformat_inspector.encoders.assembler import assemble, op
from ptformat_inspector.encoders.zip_builder import Archive
from recipes.drafts import Draft
from recipes.synthesised.making import Edit, encoded, faulty, made, respelling
from recipes.synthesised.spellings import named, small, text

SPELLINGS = {
    "integers": {
        **{name: f"Sizes, strides, offsets and counts are {name}" for name in CHOICES["integers"].options[:-2]},
        "padded": "Sizes, strides, offsets and counts are LONG1 with spare bytes",
    },
    "booleans": {"INT": "requires_grad is INT 00"},
    "text": {
        name: f"Names, storage keys and locations are {name}"
        for name in ("SHORT_BINUNICODE", "BINUNICODE8", "UNICODE", "SHORT_BINSTRING", "BINSTRING", "STRING")
    },
    "tuples": {"TUPLE": "Every tuple is MARK and TUPLE, the empty ones too"},
    "ordered_dicts": {"python2": "The tensors are arguments of OrderedDict, as Python 2 wrote them"},
    "batches": {"1": "Each tensor has a SETITEMS of its own", "empty": "An empty SETITEMS comes first"},
    "globals": {"STACK_GLOBAL": "Reconstructors and storage classes are named by STACK_GLOBAL"},
    "calls": {name: f"The reconstructor is called by {name}" for name in ("OBJ", "INST")},
    "memo_opcodes": {name: f"The memo is filled by {name}" for name in ("LONG_BINPUT", "PUT", "MEMOIZE")},
    "memo": {
        "needed": "Only what is fetched again is in the memo, as pickletools.optimize leaves it",
        "from-1": "The memo begins at 1, as Python 2's cPickle began it",
        "from-250": "The memo's indexes cross 256",
        "from-65530": "The memo's indexes cross 65,536",
        "sparse": "The memo's indexes have gaps",
        "descending": "The memo's indexes fall",
        "reused": "Memo indexes are used again once they are free",
    },
    "frames": {
        "whole": "The pickle is in a frame, though it announces protocol 2",
        "each": "Each opcode has a frame of its own",
        "some": "Frames end at odd places, and some opcodes lie outside any",
    },
    "stack": {
        "POP": "A spare value is pushed and popped after each real one",
        "DUP": "Each value is duplicated and popped",
        "POP_MARK": "Spare values under a mark are dropped after each real one",
        "memo": "Each value goes into the memo, is popped, and is fetched again",
    },
    "after_stop": {"bytes": "Bytes that are no opcodes follow STOP", "pickle": "A second pickle follows STOP"},
}
REBUILD = Global("torch._utils", "_rebuild_tensor_v2")
PLAIN = "pickle/tensors-plain"


def state_dict() -> OrderedDict[str, Any]:
    value = OrderedDict(weight=tensor((2, 7)), bias=tensor((2,), first=21), scale=tensor((2,), first=31))
    vars(value)["_metadata"] = OrderedDict({"": {"version": 1}})
    return value


def case_id(choice: str, option: str) -> str:
    return f"pickle/tensors-{choice}-{option}".lower().replace("_", "-")


def cases() -> Iterator[Draft]:
    yield made(PLAIN, "The state dict that the cases beside it spell otherwise.", "value.ordered-dict", state_dict())
    for choice, options in SPELLINGS.items():
        for option, description in options.items():
            encoding = Encoding("checkpoint", 0, **{choice: option})
            rule = "pickle.python2-string" if "STRING" in option else CHOICES[choice].rule
            yield made(case_id(choice, option), f"{description}.", rule, state_dict(), encoding)
    yield from _faults_in_operands()
    yield from _faults_in_structure()


def broken(name: str, description: str, rule: str, edit: Edit, **choice: str) -> Draft:
    twin = case_id(*next(iter(choice.items()))) if choice else PLAIN
    return faulty(
        f"pickle/{name}", description, rule, twin, encoded(state_dict(), Encoding("checkpoint", 0, **choice), edit)
    )


def cut_at(marker: bytes, more: int = 0) -> Edit:
    def edit(archive: Archive) -> None:
        data = archive["data.pkl"].data
        archive["data.pkl"].data = data[: data.index(marker) + more]

    return edit


def _faults_in_operands() -> Iterator[Draft]:
    """Each is in a tensor's name, size or storage, where no loader can pass over it."""
    cut = "pickle.truncated"
    yield broken("cut-to-nothing", "data.pkl is empty.", cut, cut_at(b"\x80\2"))
    yield broken("cut-between-tensors", "The pickle ends after the first tensor.", cut, cut_at(text("bias")))
    yield broken("cut-in-name", "The pickle ends inside a tensor's name.", cut, cut_at(text("bias"), 7))
    yield broken("cut-in-global", "The pickle ends inside the line of a GLOBAL.", cut, cut_at(named(REBUILD), 20))
    edit = cut_at(b"u}", 1)
    yield broken("cut-before-stop", "The pickle has all its tensors, and ends without STOP.", cut, edit)
    edit = respelling(small(7), b"\xff" + small(7))
    yield broken("unknown-opcode", "The byte 0xff stands before a size.", "pickle.opcode", edit)
    yield broken("protocol-6", "The pickle announces protocol 6.", "pickle.protocol", respelling(b"\x80\2", b"\x80\6"))
    edit = respelling(op("INT", 7), op("INT", b"7x"))
    yield broken("size-malformed", "A size is INT 7x.", "pickle.integer", edit, integers="INT")
    edit = respelling(op("LONG4", 0), b"\x8b\xff\xff\xff\xff")
    yield broken("offset-negative-length", "An offset is LONG4 of -1 bytes.", "pickle.length", edit, integers="LONG4")
    edit = respelling(op("BINSTRING", "bias"), b"T\xfc\xff\xff\xffbias")
    yield broken("name-negative-length", "A name is BINSTRING of -4 bytes.", "pickle.length", edit, text="BINSTRING")
    edit = respelling(text("bias"), op("BINUNICODE", b"bi\xe4s"))
    yield broken("name-not-utf8", "A tensor's name is not UTF-8.", "pickle.text", edit)
    edit = respelling(op("UNICODE", "bias"), op("UNICODE", rb"bia\u73"))
    yield broken("name-short-escape", "A tensor's name ends in half an escape.", "pickle.text", edit, text="UNICODE")
    edit = respelling(b"'bias'", b"'bias")
    yield broken(
        "name-unquoted", "A tensor's name lacks its closing quote.", "pickle.python2-string", edit, text="STRING"
    )

    def longer_frame(archive: Archive) -> None:
        data = archive["data.pkl"].data
        archive["data.pkl"].data = data[:2] + op("FRAME", len(data)) + data[11:]

    yield broken(
        "frame-past-record", "The frame runs past the end of data.pkl.", "pickle.frame", longer_frame, frames="whole"
    )
    edit = respelling(named(Global("torch", "FloatStorage")), op("EXT1", 241))
    yield broken("class-by-extension", "A storage's class is an extension code.", "pickle.extension", edit)
    edit = respelling(text("1"), op("NEXT_BUFFER"))
    yield broken("key-from-buffer", "A storage's key is an out-of-band buffer.", "pickle.buffer", edit)


def _faults_in_structure() -> Iterator[Draft]:
    rebuild, ordered_dict = named(REBUILD), named(Global("collections", "OrderedDict"))
    edit = respelling(text("bias"), op("BINGET", 200))
    yield broken("name-not-in-memo", "A tensor's name is a memo entry that was never stored.", "pickle.memo", edit)
    edit = respelling(rebuild + op("BINPUT", 3), rebuild)
    description = "Later tensors fetch their reconstructor from the memo, where the first did not store it."
    yield broken("reconstructor-not-in-memo", description, "pickle.memo", edit)
    edit = respelling(small(2, 7) + op("TUPLE2"), assemble("MARK", small(7), "TUPLE2"))
    yield broken("size-across-mark", "A size's TUPLE2 has one value above the mark.", "pickle.stack", edit)
    edit = respelling(op("MARK") + text("weight"), text("weight"))
    yield broken("entries-without-mark", "The SETITEMS of the tensors has no mark.", "pickle.mark", edit)
    yield broken("tensor-without-name", "One tensor has no key.", "pickle.items", respelling(text("bias"), b""))
    edit = respelling(
        ordered_dict + assemble(("BINPUT", 0), "EMPTY_TUPLE REDUCE"),
        ordered_dict + assemble(("BINPUT", 0), "EMPTY_TUPLE"),
    )
    yield broken("entries-in-tuple", "The tensors are set as entries of a tuple.", "pickle.items", edit)
    yield broken("name-is-list", "A tensor's key is a list.", "pickle.key", respelling(text("bias"), op("EMPTY_LIST")))
    edit = respelling(rebuild, text("torch._utils._rebuild_tensor_v2"))
    yield broken("reconstructor-is-text", "The reconstructor is text, not a global.", "pickle.call", edit)
    edit = respelling(text("FloatStorage"), small(6))
    yield broken(
        "class-name-is-integer", "A storage class is named by 6.", "pickle.global", edit, globals="STACK_GLOBAL"
    )
    size = small(2, 7) + op("TUPLE2")
    edit = respelling(size, assemble(size, small(7, 2), "TUPLE2 BUILD"))
    yield broken("build-on-size", "BUILD gives a tensor's size another size as its state.", "pickle.build", edit)
