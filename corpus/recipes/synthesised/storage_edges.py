"""Where a storage's bytes are found, and where they end, in checkpoints, legacy files and pickled tensors."""

from collections.abc import Iterator
from dataclasses import replace

from ptformat_conformance.generator.encoding import Encoding
from ptformat_conformance.generator.model import Call, Global, Storage, Tensor, tensor
from ptformat_conformance.generator.reductions import rebuild
from recipes.drafts import Draft
from recipes.synthesised.making import (
    OTHER_DATA,
    control,
    encoded,
    faulty,
    made,
    on_every_member,
    setting,
    then_control,
    two_tensors,
)
from recipes.synthesised.spellings import BARE

LEGACY, PICKLE = Encoding("legacy"), Encoding("pickle")


def cases() -> Iterator[Draft]:
    yield from _checkpoints()
    yield from _legacy()
    yield from _pickled()


def keyed(key: str, dense: Tensor) -> Tensor:
    return replace(dense, storage=replace(dense.storage, key=key))


def _checkpoints() -> Iterator[Draft]:
    description = "The version is 1, as in release 1.4, though the storages are under data/."
    rules = "checkpoint.version checkpoint.early-dialect"
    yield made("zip/version-one", description, rules, two_tensors(), edit=setting("version", data=b"1\n"))
    description = "A storage's key is not ASCII, and its record lacks the flag that says that names are UTF-8."
    value, unflagged = then_control(weight=keyed("größe", tensor())), {"flags": 8}
    edit = on_every_member(local=unflagged, central=unflagged)
    yield made("zip/key-unflagged-utf8", description, "zip.lookup checkpoint.storage-key", value, edit=edit)
    description = "A tensor runs past its storage, into the rest of a record that is too long."
    value = then_control(head=Tensor(tensor((4,)).storage, (6,), (1,)))
    content = encoded(value, edit=setting("data/0", data=OTHER_DATA))
    rules = "tensor.bounds checkpoint.storage-size"
    yield faulty("zip/view-into-longer-record", description, rules, "zip/storage-mostly-unused", content)


def _legacy() -> Iterator[Draft]:
    description = "An empty storage comes first. Its block is a count of 0, and the next storage lies behind that."
    value = {"value": keyed("1", tensor((0,))), "control": keyed("2", control())}
    yield made("legacy/empty-storage-first", description, "legacy.order", value, LEGACY, tags="empty")
    description = "A tensor runs past its storage view, though not past the root."
    content = encoded(then_control(value=Tensor(tensor((12,)).storage.window(2, 4), (5,), (1,))), LEGACY)
    rules, twin = "tensor.bounds storage.view", "legacy/two-storage-views"
    yield faulty("legacy/tensor-past-storage-view", description, rules, twin, content, container="legacy")


def _pickled() -> Iterator[Draft]:
    def embedded(value: Storage | Tensor) -> Call:
        return Call(Global("torch.storage", "_load_from_bytes"), (encoded(value, LEGACY),))

    def over_one_key(dense: Tensor) -> Call:
        storage = embedded(keyed("7", dense).storage)
        return rebuild("tensor_v2", storage, 0, dense.shape, dense.strides, False, {})

    description = "Two embedded legacy files use the same key for different storages."
    rule, value = "bare-pickle.storage", two_tensors()
    written = {name: over_one_key(dense) for name, dense in value.items()}
    twin = made("bundles/pickled-same-key", description, rule, value, PICKLE, written=written, tags="pickled-tensor")
    yield twin
    description = "The embedded legacy file holds a tensor, and no reconstructor stands around it to notice."
    content = encoded(then_control(weight=embedded(tensor())), PICKLE)
    yield faulty(
        "bundles/pickled-tensor-for-storage", description, rule, twin.id, content, tags="pickled-tensor", **BARE
    )
