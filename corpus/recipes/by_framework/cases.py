"""From a value that a framework held to a case: which tensors are required, and which rules and tags apply."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.expectations import expectation
from recipes.drafts import Draft
from recipes.lock import Content

# What a value's canonical form has, and the rule and tag that follow from it.
FEATURES = (
    ('"type": "ordered_dict"', "value.ordered-dict", "state-dict"),
    ('"type": "record"', "value.record", "record"),
    ('["_modules", ', "name.module", "module"),
    ('"parameter": true', "tensor.parameter", "parameter"),
    ('"type": "numpy_', "numpy.values", "numpy"),
    ('"type": "device"', "value.device", "device"),
    ('"kind": "quantized"', "quantized.content", "quantized"),
    ('"kind": "wrapper"', "wrapper.content", "wrapper"),
    ('"subclass": ', "tensor.subclass", "subclass"),
)


def draft(name: str, description: str, content: Content, value: Any, weights: tuple[str, ...], writer: str) -> Draft:
    """`value` is in the canonical form. It is kept only if it has no tensor, since the case is then about nothing else.

    `weights` are the dotted paths under which the weights lie. All other tensors are bookkeeping, and optional.
    """
    whole, text = expectation(value), json.dumps(value)
    rows = whole["tensors"]
    features = [(rule, tag) for sign, rule, tag in FEATURES if sign in text]
    if max(Counter(_storages(value)).values(), default=0) > 1:
        features.append(("storage.sharing", "shared-storage"))
    for part in weights:
        if not any(_under(row, part) for row in rows):
            raise ValueError(f"{name} has no tensor under {part}")
    if weights:
        rows = [row if any(_under(row, part) for part in weights) else row | {"optional": True} for row in rows]
    return Draft(
        f"ecosystem/{name}",
        description,
        "ecosystem",
        " ".join(["name.path"] * bool(rows) + [rule for rule, _ in features] or ["pickle.containers"]),
        content,
        {"tensors": rows} if rows else whole,
        tags=" ".join(["framework", *(tag for _, tag in features)]),
        root_key=weights[0] if weights and _is_flat_dict(rows, weights[0]) else None,
        writer=writer,
    )


def _under(row: Json, part: str) -> bool:
    return f"{row['name']}.".startswith(f"{part}.")


def _is_flat_dict(rows: list[Json], key: str) -> bool:
    inside = [row for row in rows if _under(row, key) and not row.get("optional")]
    return all(row["reach"] == "dicts" and row["path"][:-1] == [key] for row in inside)


def _storages(node: Any) -> Iterator[int]:
    if isinstance(node, dict) and "storage" in node:
        yield node["storage"]
    for inner in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _storages(inner)
