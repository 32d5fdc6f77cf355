"""Finding the function that `--impl` or `--writer` names, and what it declares."""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from ptformat_conformance.drivers.python_worker import saving
from ptformat_conformance.drivers.python_worker.contents import Json

ENTRY_POINTS, WRITER_ENTRY_POINTS = "ptformat.adapters", "ptformat.writers"


class Target:
    def __init__(self, text: str, for_writer: bool = False) -> None:
        self.for_writer = for_writer
        self.entry, self.entry_version = _entry_point(text, WRITER_ENTRY_POINTS if for_writer else ENTRY_POINTS)
        spelled = ":".join(filter(None, (self.entry.module, self.entry.attr))) if self.entry else text
        place, colon, function = spelled.rpartition(":")
        if not colon or not all(part.isidentifier() for part in function.split(".")):
            place, function = spelled, "save" if for_writer else "load"
        self.module = _import_file(Path(place)) if place.endswith(".py") else importlib.import_module(place)
        found: Any = self.module
        for name in function.split("."):
            found = getattr(found, name, None)
        if not callable(found):
            raise ImportError(f"{place} has no function '{function}'; name another as {place}:FUNCTION")
        self.function: Callable[..., Any] = found
        self.name = Path(place).stem if place.endswith(".py") else text.partition(":")[0]
        self.resolved = f"{function}() in {getattr(self.module, '__file__', None) or place}"
        self.resolved += f", through the entry point {text!r}" if self.entry else ""

    def declaration(self) -> Json:
        declared = dict(getattr(self.module, "PTFORMAT_WRITER" if self.for_writer else "PTFORMAT_DECLARATION", {}))
        defaults = {"name": self.name, "version": declared.get("version") or self._version(), "language": "Python"}
        taken = saving.values_taken(self.module) if self.for_writer else options_taken(self.function)
        return defaults | {"resolved": self.resolved} | taken | declared

    def _version(self) -> str:
        if self.entry_version:
            return self.entry_version
        package = self.module.__name__.partition(".")[0]
        if version := getattr(sys.modules.get(package), "__version__", None):
            return str(version)
        for distribution in importlib.metadata.distributions():
            if _provides(distribution, package):
                return distribution.version
        try:
            return importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            return "unknown"


def _provides(distribution: importlib.metadata.Distribution, package: str) -> bool:
    """Whether it installs this top-level package. `packages_distributions` would tell too, but takes seconds."""
    if package in (distribution.read_text("top_level.txt") or "").split():
        return True
    return bool(re.search(rf"^{re.escape(package)}(/|\.py,)", distribution.read_text("RECORD") or "", re.MULTILINE))


def options_taken(load: Callable[..., Any]) -> Json:
    """The fields of a declaration that a function's parameters decide."""
    try:
        parameters = set(inspect.signature(load).parameters)
    except (TypeError, ValueError):  # Some compiled functions have no signature.
        parameters = set()
    return {"resources": "resource" in parameters, "root_keys": "root_key" in parameters}


def _entry_point(name: str, group: str) -> tuple[importlib.metadata.EntryPoint | None, str]:
    """With the version of the package that registers it."""
    entries = {
        entry.value: (entry, package.version)
        for package in reversed(list(importlib.metadata.distributions()))
        for entry in package.entry_points
        if (entry.group, entry.name) == (group, name)
    }
    if len(entries) > 1:
        raise ImportError(f"several packages register {name!r}; name one of {', '.join(sorted(entries))}")
    return next(iter(entries.values()), (None, ""))


def _import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location("ptformat_adapter", path.resolve())
    if not path.is_file() or spec is None or spec.loader is None:
        raise ImportError(f"there is no file {path}")
    sys.path.insert(0, str(path.resolve().parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
