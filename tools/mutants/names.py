"""The flat list of tensors: the reference's listing, less what a bug overlooks."""

from collections.abc import Iterator
from typing import Any

import ptformat
from mutants.switches import bug
from ptformat import Record, Tensor

WALKED = (dict, list, tuple, Record)


def named_tensors(value: Any) -> Iterator[tuple[str, Tensor]]:
    tensors, blocks, leaves, names = set(), set(), set(), set()
    for row in ptformat.listing(pruned(value)):
        name, tensor, leaf = row.name, row.tensor, row.path[-1:]
        block = getattr(tensor, "block", tensor)
        dropped = (
            (id(tensor) in tensors and bug("names: lists a tensor only once"))
            or (id(block) in blocks and bug("names: lists one tensor for each storage"))
            or (leaf in leaves and bug("names: keeps one tensor for each last key"))
            or (name in names and bug("names: keeps one tensor for each name"))
            or (int in map(type, row.path) and bug("names: does not enter lists"))
            or (len(row.path) > 3 and bug("names: stops three levels down"))
            or (not row.path and bug("names: misses a tensor at the root"))
            or (0 in tensor.shape and bug("names: leaves out empty tensors"))
            or (name.startswith("_") and bug("names: leaves out keys that begin with an underscore"))
        )
        if name.startswith("module.") and bug("names: strips the prefix 'module.'"):
            name = name.removeprefix("module.")
        if name != name.strip() and bug("names: trims keys"):
            name = name.strip()
        if "/" in name and bug("names: turns slashes into dots"):
            name = name.replace("/", ".")
        if not dropped:
            yield name, tensor
        tensors.add(id(tensor))
        blocks.add(id(block))
        leaves.add(leaf)
        names.add(name)


def pruned(root: Any) -> Any:
    """`root`, changed in place so that it lacks the parts that a faulty walk would not enter."""
    wrapped = isinstance(root, dict) and isinstance(dict.get(root, "state_dict"), dict)
    if wrapped and bug("names: keeps only what is under the key state_dict"):
        root = {"state_dict": root["state_dict"]}
    seen, pending = {id(root)}, [root]
    for value in pending:
        if isinstance(value, Record):
            tables = value.state if isinstance(value.state, dict) else {}
            if "_buffers" in tables and bug("names: takes a module's parameters but not its buffers"):
                tables["_buffers"] = {}
            pending += [part for part in (value.args, value.state, value.items, value.entries) if id(part) not in seen]
            seen.add(id(value.state))
        if isinstance(value, list) and value and not isinstance(value[0], (Tensor, *WALKED)):
            del value[: len(value) if bug("names: judges a list by its first item") else 0]
        for step, child in children(value):
            if id(child) not in seen:
                seen.add(id(child))
                pending.append(child)
            elif not isinstance(value, tuple) and bug("names: enters a shared container only once"):
                value[step] = None
    return root


def children(value: Any) -> list[tuple[Any, Any]]:
    if not isinstance(value, dict | list | tuple):
        return []
    steps = dict.items(value) if isinstance(value, dict) else enumerate(value)
    return [(step, child) for step, child in steps if isinstance(child, WALKED)]
