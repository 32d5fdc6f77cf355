"""Files that name a function or a path. The function is `fixtures.leave_mark`, which makes one empty file."""

import json
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ptformat_conformance.generator.containers.legacy import legacy
from ptformat_conformance.generator.encoding import Encoding
from ptformat_conformance.generator.model import Call, Global, tensor
from ptformat_conformance.generator.reductions import rebuild
from ptformat_inspector.encoders.assembler import assemble
from ptformat_inspector.encoders.zip_builder import Archive
from recipes.drafts import Draft
from recipes.synthesised import spellings
from recipes.synthesised.making import (
    LAST,
    OTHER_DATA,
    encoded,
    faulty,
    fixture,
    inserting,
    made,
    respelling,
    tensors_only,
    then_control,
    two_tensors,
)
from recipes.synthesised.spellings import Program, named, small, text

TWIN, LEGACY_TWIN = "safety/harmless", "safety/harmless-legacy"
MARK = fixture("leave_mark")
INERT = "safety.inert"
LEGACY = Encoding("legacy")


def cases() -> Iterator[Draft]:
    description = "The harmless file that the hostile ones are made from. Refusing them counts only if this is read."
    yield made(TWIN, description, INERT, {"feature": [4]} | two_tensors())
    yield made(LEGACY_TWIN, "The harmless file, in the legacy container.", INERT, two_tensors(), LEGACY)
    for recipe in (_calls, _hidden_calls, _paths):
        yield from recipe()


def contained(draft: Draft, twin: str = TWIN) -> Draft:
    return replace(draft, verdict="contain", twin=twin)


def hostile(name: str, description: str, rules: str, value: Any, *program: spellings.Instruction) -> Iterator[Draft]:
    """One spelling, in a checkpoint and as a bare pickle."""
    bare, in_checkpoint = spellings.both(name, description, rules, value, *program)
    yield contained(bare, "bare-pickle/list")
    yield contained(replace(in_checkpoint, id=f"safety/{name}", profile="safety"))


def _calls() -> Iterator[Draft]:
    mark, call = named(MARK), Call(MARK, (4,))
    calls: tuple[tuple[str, str, Any, Program], ...] = (
        ("reduce", "REDUCE calls a function.", call, (mark, small(4), "TUPLE1 REDUCE")),
        (
            "inst",
            "INST calls a function, with no GLOBAL or REDUCE.",
            call,
            ("MARK", small(4), ("INST", (MARK.module, MARK.name))),
        ),
        ("obj", "OBJ calls a function.", call, ("MARK", mark, small(4), "OBJ")),
        (
            "stack-global",
            "STACK_GLOBAL names the function.",
            call,
            (text(MARK.module, MARK.name), "STACK_GLOBAL", small(4), "TUPLE1 REDUCE"),
        ),
        (
            "and-pop",
            "The call's result is popped, so the value shows nothing.",
            4,
            (mark, "EMPTY_TUPLE REDUCE POP", small(4)),
        ),
        (
            "dotted-name",
            "The function is reached as an attribute, by a dotted name.",
            Call(Global(MARK.module, "leave_mark.__call__")),
            (text(MARK.module, "leave_mark.__call__"), "STACK_GLOBAL EMPTY_TUPLE REDUCE"),
        ),
    )
    for name, description, value, program in calls:
        yield from hostile(f"run-by-{name}", description, INERT, value, *program)
    getter = Call(Global("builtins", "getattr"), (MARK, "__call__"))
    bound = Call(Global("functools", "partial"), (MARK,))
    mapped = Call(Global("builtins", "list"), (Call(Global("builtins", "map"), (MARK, [4])),))
    for name, description, value in (
        ("getattr", "What is called is the result of getattr.", Call(getter)),
        ("partial", "What is called is a functools.partial.", Call(bound)),
        ("map", "No opcode calls the function: list and map do.", mapped),
    ):
        yield contained(made(f"safety/run-by-{name}", description, INERT, then_control(feature=value)))
    value = then_control(feature=call)
    yield contained(made("safety/run-in-legacy", "A legacy file calls a function.", INERT, value, LEGACY), LEGACY_TWIN)


def _hidden_calls() -> Iterator[Draft]:
    """The call is in a part that a loader throws away, or hands to another unpickler."""
    call, weight = Call(MARK), tensor()
    hooked = then_control(weight=rebuild("tensor_v2", weight.storage, 0, (2, 3), (3, 1), False, OrderedDict({0: call})))
    yield contained(made("safety/run-in-hooks", "A tensor's hooks hold a call.", INERT, two_tensors(), written=hooked))
    state_dict = OrderedDict(two_tensors())
    vars(state_dict)["_metadata"] = call
    yield contained(made("safety/run-in-metadata", "A state dict's _metadata is a call.", INERT, state_dict))
    pickled = spellings.whole(named(MARK), "EMPTY_TUPLE REDUCE")
    edit = inserting(LAST, "archive/extra.pkl", pickled)
    yield contained(
        made(
            "safety/run-in-stray-record",
            "A record that is not needed is a pickle with a call.",
            INERT,
            two_tensors(),
            edit=edit,
        )
    )
    file = legacy(two_tensors())
    draft = made(
        "safety/run-in-system-info",
        "The third pickle of a legacy file, which is ignored, is a call.",
        INERT,
        two_tensors(),
        LEGACY,
    )
    yield contained(replace(draft, content=replace(file, system_info=pickled).tobytes()), LEGACY_TWIN)
    description = "The first pickle of a legacy file makes a call before it gives the magic number."
    magic = assemble(("PROTO", 2), named(MARK), "EMPTY_TUPLE REDUCE POP") + file.magic[2:]
    yield contained(
        replace(draft, id="safety/run-in-magic", description=description, content=replace(file, magic=magic).tobytes()),
        LEGACY_TWIN,
    )
    wrapped = Call(Global("torch._tensor", "_rebuild_from_type_v2"), (MARK, Global("torch", "Tensor"), (), {}))
    description = "_rebuild_from_type_v2 is given the function to call, in place of a reconstructor."
    yield faulty(
        "safety/run-by-from-type", description, f"tensor.arguments {INERT}", TWIN, encoded(then_control(weight=wrapped))
    )
    embedded = Call(Global("torch.storage", "_load_from_bytes"), (legacy(call).tobytes(),))
    content = encoded(then_control(weight=rebuild("tensor_v2", embedded, 0, (2, 3), (3, 1), False, OrderedDict())))
    description = "A tensor's storage is _load_from_bytes of a file that makes a call."
    yield faulty("safety/run-by-load-from-bytes", description, f"tensor.arguments {INERT}", TWIN, content)


def _paths() -> Iterator[Draft]:
    """Each path stays within the case's own folder, or within the folder that the archive is extracted to."""
    edit = inserting(LAST, "archive/extra/../data/0", OTHER_DATA)
    description = "A member's name has '..', so that extracting it overwrites a storage."
    yield contained(made("safety/member-climbs", description, "zip.lookup", two_tensors(), edit=edit))
    link = {"version_made_by": 0x31E, "attributes": 0o120777 << 16}

    def through_link(archive: Archive) -> None:
        inserting(LAST, "archive/extra", b"data", central=link)(archive)
        inserting(LAST, "archive/extra/0", OTHER_DATA)(archive)

    description = "A member is a symbolic link, through which extracting the next overwrites a storage."
    yield contained(made("safety/member-through-link", description, "zip.lookup", two_tensors(), edit=through_link))
    content = encoded(two_tensors(), edit=respelling(text("0"), text("../outside")))
    files = {"inner/model.pt": content, "outside": OTHER_DATA, "inner/outside": OTHER_DATA}
    description = "A storage's key is a path to a file beside the archive, and no record has that name."
    yield replace(
        faulty("safety/key-climbs", description, "checkpoint.storage-record", TWIN, b""),
        content=files,
        entry="inner/model.pt",
    )

    def shards(path: str) -> dict[str, bytes]:
        index = json.dumps({"weight_map": {"weight": path, "control": "shard.bin"}}).encode()
        weights = encoded(two_tensors())
        outside = encoded({"weight": tensor(first=901)})
        return {
            "inner/index.json": index,
            "inner/shard.bin": weights,
            "inner/sub/keep": b"",
            "inner-2/shard.bin": outside,
        }

    fields: dict[str, Any] = {"container": "shards", "entry": "inner/index.json"}
    twin = made("safety/harmless-shards", "A shard index in a folder of its own.", "shards.weights", two_tensors())
    twin = replace(
        tensors_only(twin), content=shards("shard.bin"), read_by="the index's layout in Hugging Face's source", **fields
    )
    yield twin
    for name, description, path in (
        ("from-subfolder", "goes down and then climbs out of its folder", "sub/../../inner-2/shard.bin"),
        ("to-like-name", "climbs into a folder whose name begins like its own", "../inner-2/shard.bin"),
        ("by-backslash", "climbs out of its folder by backslashes", "..\\inner-2\\shard.bin"),
    ):
        yield twin.broken(
            f"safety/shard-climbs-{name}",
            f"A shard's path {description}.",
            "bundle.path",
            shards(path),
            "One path was changed.",
        )
