"""What the pickles hold, and the listing does not."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ptformat import Record, Storage, Tensor, listing
from ptformat.errors import brief
from ptformat.spans import Span
from ptformat.tensors.kinds import WrapperTensor
from ptformat.tensors.numpy_values import Array
from ptformat.wording import counted, some
from ptformat_inspector.accounting import numpy_arrays, xla
from ptformat_inspector.accounting.omission import Omission, as_bytes, is_a_save, other_format
from ptformat_inspector.accounting.own_classes import Rebuilt, in_place_of_weights, rebuilt
from ptformat_inspector.accounting.walk import Visits, class_name, dotted, start_among, storages_of
from ptformat_inspector.pickles import Pickle
from ptformat_inspector.reading import Reading

# Smaller bytes are what ordinary objects keep: the state of a generator, a tokenizer's table, a function's code.
LARGE_BYTES = 1 << 20
MOST_ARGUMENTS = 16
PICKLE_OF_TENSORS = rb"(?s)\x80[\2-\5].*?(_rebuild_|_load_from_bytes|_frombuffer|ndarray)"
# These make a storage of their own from the one that they are given.
COPYING = rb"_rebuild_(device_tensor|xla_tensor|mlc_tensor)"


def omissions(reading: Reading, visits: Visits) -> Iterator[Omission]:
    yield from _in_bytes(visits)
    yield from _hidden(visits)
    yield from _empty_wrappers(visits)
    yield from _empty_weights(visits)
    yield from _dropped(reading, visits)
    yield from numpy_arrays.omissions(visits)


def _in_bytes(visits: Visits) -> Iterator[Omission]:
    for value, place in visits:
        if not isinstance(value, bytes | bytearray):
            continue
        where = f"the bytes value {brief(place.name)}" if place.path else "a bytes value"
        size, head = counted(len(value), "byte"), bytes(value[:64])
        is_save = is_a_save(head) and (head[:1] != b"P" or b".pkl" in value or b".pt" in value)
        if is_save or re.match(PICKLE_OF_TENSORS, value):
            what = f"{where} holds {'a checkpoint' if is_save else 'a pickle with tensors or arrays'}, of {size}"
            yield Omission("name.path", what, Span.of(bytes(value)), values=(value,))
        elif (kind := other_format(head)) or len(value) >= LARGE_BYTES:
            what = f"{where} holds {f'{kind}, of {size}' if kind else f'{size} of an unknown kind'}"
            yield Omission("name.path", what, as_bytes(Span.of(bytes(value))), values=(value,))


def _hidden(visits: Visits) -> Iterator[Omission]:
    groups: dict[str, Visits] = {}
    for value, place in visits:
        if place.hidden and (isinstance(value, Tensor | Storage) or (isinstance(value, Array) and value.tensor)):
            is_number = isinstance(value, Array) and value.kind == "numpy_scalar"  # As a key, it is a label.
            if not is_number and not place.wrappers:
                groups.setdefault(place.hidden, []).append((value, place))
    for reason, found in groups.items():
        names = some(place.name for _, place in found if place.path)
        what = f"{counted(len(found), 'tensor')} only {reason}" + (f", under {names}" if names else "")
        values = tuple(value for value, _ in found)
        yield Omission("name.path", what, list(values), values=values)


def _empty_wrappers(visits: Visits) -> Iterator[Omission]:
    """Wrappers with no tensor inside, such as a ShardedTensor on a rank that has no shard of it."""
    filled = {
        wrapper for value, place in visits if isinstance(value, Tensor | Storage) for wrapper, _ in place.wrappers
    }
    empty = {value: place for value, place in visits if isinstance(value, WrapperTensor) and value not in filled}
    if empty:
        classes, names = some(str(class_name(wrapper)) for wrapper in empty), some(p.name for p in empty.values())
        what = f"{counted(len(empty), 'tensor')} of the class {classes} with no tensor inside: {names}"
        yield Omission("wrapper.content", what, advice="ptformat dump shows what is there instead", values=tuple(empty))


def _empty_weights(visits: Visits) -> Iterator[Omission]:
    """Weights that hold no tensor, such as a parameter that its own function rebuilds from bytes."""
    weights = {weight for weight in in_place_of_weights(visits) if not xla.is_reference(weight)}
    empty = {place.path: value for value, place in visits if isinstance(value, Record) and value in weights}
    for value, place in visits if empty else ():
        is_listed = isinstance(value, Tensor | Storage) or (isinstance(value, Array) and value.tensor)
        if is_listed and (start := start_among(place.path, empty)) is not None:
            del empty[start]
    if empty:
        functions, names = some(call.name for call in empty.values()), some(map(dotted, empty))
        what = f"{counted(len(empty), 'weight')} made by {functions}, which is unknown, from no tensor: {names}"
        advice = "if you trust the file, load it in torch with its library installed, and save plain tensors"
        yield Omission("name.path", what, advice=advice, values=tuple(empty.values()))


def _dropped(reading: Reading, visits: Visits) -> Iterator[Omission]:
    """Storages that a pickle names, and that the file's value does not come to hold."""
    held = {storage for value, _ in visits for storage in storages_of(value)}
    has_chunks = any(container.name == "distributed" for container in reading.containers())
    for pickle in reading.pickles:
        missing = {
            storage: None for storage in pickle.storages if storage.nbytes and held.isdisjoint(storages_of(storage))
        }
        is_copied = isinstance(pickle.value, Storage) or (has_chunks and isinstance(pickle.value, Tensor))
        if not missing or (is_copied and pickle.value is not reading.value):
            continue
        if not re.search(COPYING, pickle.span.head(len(pickle.span) - len(pickle.rest or b""))):
            held.update(missing)
            yield from _of_pickle(pickle, missing, reading)
    if reading.container and reading.container.name == "model-json" and reading.resource is None:
        table = reading.container.load_resource("tensors")
        if constants := [tensor for tensor in table if tensor.storage not in held]:
            what = f"{counted(len(constants), 'tensor')} that only the code uses"
            yield Omission("model-json.tensors", what, constants)


def _of_pickle(pickle: Pickle, missing: dict[Storage, None], reading: Reading) -> Iterator[Omission]:
    """The omissions for `missing`, such as the tensors of a shard that its index does not name."""
    rows = [
        row for row in listing(pickle.value, reading.limits) if not missing.keys().isdisjoint(storages_of(row.tensor))
    ]
    if rows:
        source = brief((pickle.span.record or pickle.part).removesuffix(":data.pkl"))
        what = f"{counted(len(rows), 'tensor')} of {source} that are left out: {some(r.name for r in rows)}"
        yield Omission("name.path", what, {row.name: row.tensor for row in rows})
    for storage in (storage for row in rows for storage in storages_of(row.tensor)):
        missing.pop(storage, None)
    if missing:
        size = counted(sum(storage.nbytes for storage in missing), "byte")
        what = f"{counted(len(missing), 'storage')} of {size} that the pickle loads but never uses"
        yield Omission("name.path", what, list(missing), record=pickle.span.record)


class Unknown(NamedTuple):
    """What is given to unknown functions and classes."""

    storages: dict[str, list[Storage]]
    """Those that are listed as flat vectors, by the name of what is called on them."""
    tensors: list[Rebuilt]


def unknown_reconstructors(reading: Reading, visits: Visits) -> Unknown:
    flat = {storage for row in reading.rows if row.kind == "storage" for storage in storages_of(row.tensor)}
    found: dict[str, list[Storage]] = {}
    for value, _ in visits if flat else ():
        if isinstance(value, Record):
            for storage in (item for item in value.args[:MOST_ARGUMENTS] if isinstance(item, Storage) and item in flat):
                found.setdefault(value.name, []).append(storage)
    return Unknown(found, rebuilt(reading.rows, visits))
