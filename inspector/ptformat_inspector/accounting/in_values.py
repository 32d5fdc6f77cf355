"""What the pickles hold, and the listing does not."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ptformat.inspection import Array, Record, Span, Storage, Tensor, WrapperTensor, brief
from ptformat_inspector.accounting import xla
from ptformat_inspector.accounting.ledger import Ledger, Run
from ptformat_inspector.accounting.omission import (
    Omission,
    as_bytes,
    counted,
    is_a_save,
    other_format,
    some,
)
from ptformat_inspector.accounting.own_classes import Rebuilt, in_place_of_weights, rebuilt
from ptformat_inspector.accounting.walk import Visits, class_name, dotted, start_among, storages_of

# Smaller bytes are what ordinary objects keep: the state of a generator, a tokenizer's table, a function's code.
LARGE_BYTES = 1 << 20
MOST_ARGUMENTS = 16
PICKLE_OF_TENSORS = rb"(?s)\x80[\2-\5].*?(_rebuild_|_load_from_bytes|_frombuffer|ndarray)"
# These make a storage of their own from the one that they are given.
COPYING = rb"_rebuild_(device_tensor|xla_tensor|mlc_tensor)"


def omissions(ledger: Ledger, visits: Visits) -> Iterator[Omission]:
    yield from _in_bytes(visits)
    yield from _hidden(visits)
    yield from _hollow_wrappers(visits)
    yield from _hollow_weights(visits)
    yield from _dropped(ledger, visits)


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


def _hollow_wrappers(visits: Visits) -> Iterator[Omission]:
    """Such as a ShardedTensor on a rank that has no shard of it."""
    filled = {
        wrapper for value, place in visits if isinstance(value, Tensor | Storage) for wrapper, _ in place.wrappers
    }
    hollow = {value: place for value, place in visits if isinstance(value, WrapperTensor) and value not in filled}
    if hollow:
        classes, names = some(str(class_name(wrapper)) for wrapper in hollow), some(p.name for p in hollow.values())
        what = f"{counted(len(hollow), 'tensor')} of the class {classes} with no tensor inside: {names}"
        yield Omission(
            "wrapper.content", what, advice="ptformat dump shows what is there instead", values=tuple(hollow)
        )


def _hollow_weights(visits: Visits) -> Iterator[Omission]:
    """Such as a parameter that its own function rebuilds from bytes."""
    weights = {weight for weight in in_place_of_weights(visits) if not xla.is_reference(weight)}
    hollow = {place.path: value for value, place in visits if isinstance(value, Record) and value in weights}
    for value, place in visits if hollow else ():
        is_listed = isinstance(value, Tensor | Storage) or (isinstance(value, Array) and value.tensor)
        if is_listed and (start := start_among(place.path, hollow)) is not None:
            del hollow[start]
    if hollow:
        functions, names = some(call.name for call in hollow.values()), some(map(dotted, hollow))
        what = f"{counted(len(hollow), 'weight')} made by {functions}, which is unknown, from no tensor: {names}"
        advice = "if you trust the file, load it in torch beside its own library, and save plain tensors"
        yield Omission("name.path", what, advice=advice, values=tuple(hollow.values()))


def _dropped(ledger: Ledger, visits: Visits) -> Iterator[Omission]:
    """Storages that a pickle names, and that the file's value does not come to hold."""
    held = {storage for value, _ in visits for storage in storages_of(value)}
    has_chunks = any(container.name == "distributed" for container in ledger.containers())
    for run in ledger.runs:
        missing = {
            storage: None for storage in run.storages if storage.nbytes and held.isdisjoint(storages_of(storage))
        }
        is_copied = isinstance(run.value, Storage) or (has_chunks and isinstance(run.value, Tensor))
        if not missing or (is_copied and run.value is not ledger.value):
            continue
        if not re.search(COPYING, run.span.head(len(run.span) - len(run.rest))):
            held.update(missing)
            yield from _of_run(run, missing, ledger)
    if ledger.container and ledger.container.name == "model-json" and ledger.resource is None:
        table = ledger.container.load_resource("tensors")
        if constants := [tensor for tensor in table if tensor.storage not in held]:
            what = f"{counted(len(constants), 'tensor')} that only the code uses"
            yield Omission("model-json.tensors", what, constants)


def _of_run(run: Run, missing: dict[Storage, None], ledger: Ledger) -> Iterator[Omission]:
    """Such as the tensors of a shard that its index does not name."""
    rows = [row for row in ledger.listing(run.value) if not missing.keys().isdisjoint(storages_of(row.tensor))]
    if rows:
        source = brief((run.span.record or run.part).removesuffix(":data.pkl"))
        what = f"{counted(len(rows), 'tensor')} of {source} that the whole does not take: {some(r.name for r in rows)}"
        yield Omission("name.path", what, {row.name: row.tensor for row in rows})
    for storage in (storage for row in rows for storage in storages_of(row.tensor)):
        missing.pop(storage, None)
    if missing:
        size = counted(sum(storage.nbytes for storage in missing), "byte")
        what = f"{counted(len(missing), 'storage')} of {size} that the pickle names, and then keeps nowhere"
        yield Omission("name.path", what, list(missing), record=run.span.record)


class Unknown(NamedTuple):
    """What is given to unknown functions and classes."""

    storages: dict[str, list[Storage]]
    """Those that are listed as flat vectors, by the name of what is called on them."""
    tensors: list[Rebuilt]


def unknown_reconstructors(ledger: Ledger, visits: Visits) -> Unknown:
    flat = {storage for row in ledger.rows if row.kind == "storage" for storage in storages_of(row.tensor)}
    found: dict[str, list[Storage]] = {}
    for value, _ in visits if flat else ():
        if isinstance(value, Record):
            for storage in (item for item in value.args[:MOST_ARGUMENTS] if isinstance(item, Storage) and item in flat):
                found.setdefault(value.name, []).append(storage)
    return Unknown(found, rebuilt(ledger.rows, visits))
