"""Which attributes of a script module are in its state dict. Its code is read as text, and never run."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from ptformat import Global, Record, Tensor
from ptformat.containers.archive import Archive
from ptformat_inspector.accounting.walk import walk
from ptformat_inspector.reading import Reading

CODE_FOLDERS = {"torchscript": "code", "package": ".data/ts_code/code"}
MODULE_CLASS = re.compile(r"^class (\w+)\(Module\):\n  __parameters__ = \[(.*)\](?:\n  __buffers__ = \[(.*)\])?", re.M)


class Declared(NamedTuple):
    parameters: frozenset[str] = frozenset()
    buffers: frozenset[str] | None = None
    """None in early releases, where each attribute that is a tensor counts."""

    def has(self, name: object, value: object) -> bool:
        if self.buffers is None:
            return isinstance(value, Tensor) and name != "training"
        return name in self.parameters or name in self.buffers


def is_script_object(value: object) -> bool:
    return isinstance(value, Record) and value.name.startswith("__torch__.")


def script_modules(reading: Reading) -> dict[Record, Declared]:
    """The script modules, but for those of a frozen module, whose weights are whatever it still has."""
    found: dict[Record, Declared] = {}
    if reading.kind == "model-json":
        found |= dict.fromkeys(_script_objects(reading.value), Declared())
    classes_in = cache(_classes_in)
    for pickle in reading.pickles:
        folder, archive = CODE_FOLDERS.get(pickle.container.name), getattr(pickle.container, "archive", None)
        if not (folder and archive and is_script_object(pickle.value)):
            continue
        in_record, modules = partial(classes_in, archive), dict[Record, Declared]()
        for record in _script_objects(pickle.value):
            if isinstance(name := record.callable, Global):
                declared = in_record(f"{folder}/{name.module.replace('.', '/')}.py").get(name.name)
                modules |= {record: declared} if declared else {}
        if not _is_frozen(pickle.value, modules):
            found |= modules
    return found


def _script_objects(root: object) -> Iterator[Record]:
    return (value for value, _ in walk(root) if is_script_object(value))


def _classes_in(archive: Archive, record: str) -> dict[str, Declared]:
    code = archive.record(record).tobytes().decode("utf-8", "replace") if record in archive else ""
    return {
        match[1]: Declared(_quoted(match[2]), None if match[3] is None else _quoted(match[3]))
        for match in MODULE_CLASS.finditer(code)
    }


def _quoted(names: str) -> frozenset[str]:
    return frozenset(re.findall(r'"([^"]*)"', names))


def _is_frozen(root: Any, modules: dict[Record, Declared]) -> bool:
    """Whether all its weights are constants: it is frozen, which takes `training` away, or is a traced function."""
    if "CONSTANTS" not in root.entries or not isinstance(root.state, dict):
        return False
    has_weights = any(
        declared.has(name, value)
        for module, declared in modules.items()
        if isinstance(module.state, dict)
        for name, value in module.state.items()
    )
    return "training" not in root.state or not has_weights
