"""`_metadata`: the version of each module, which `load_state_dict` hands to it."""

from collections import OrderedDict
from collections.abc import Collection
from typing import Any

from ptformat.naming import is_module
from ptformat_inspector.accounting.walk import Visits, dotted, versions_of
from ptformat_inspector.conversion.parts import Part

# A module is known by what it holds, since a state dict names no class. With no version, torchvision's MNASNet
# refuses to load, and an observer of torch's quantization overwrites its `eps`.
INSISTING = {
    ("layers.14.weight", "layers.8.0.layers.0.weight", "classifier.1.weight"): 2,
    ("eps", "min_val", "max_val"): 3,
}


def metadata(holders: Visits, part: Part, names: Collection[str]) -> OrderedDict[str, Any]:
    """The `_metadata` of an output that has `names`. Of a wrapper and what it wraps, the inner version stays."""
    found = OrderedDict[str, Any]()
    for value, place in holders:
        if (versions := versions_of(value)) is not None:
            for key in (key for key in versions if isinstance(key, str)):
                if (module := part.module_name(dotted((*place.path, key) if key else place.path))) is not None:
                    found[module] = versions[key]
        elif is_module(value):
            module = part.module_name(dotted(place.path))
            if module is not None and (usual := _version_needed(module, names)):
                found[module] = {"version": value.get("_version", usual)}
    return found


def insisted_on(versions: dict[str, Any], names: Collection[str]) -> list[str]:
    """The modules that do not load right without their version."""
    return [module for module in versions if _version_needed(module, names)]


def _version_needed(module: str, names: Collection[str]) -> int | None:
    prefix = f"{module}." if module else ""
    return next((version for held, version in INSISTING.items() if all(prefix + name in names for name in held)), None)
