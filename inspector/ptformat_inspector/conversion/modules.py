"""What `state_dict()` would give of a module that was saved whole."""

import re
from collections.abc import Iterator
from typing import Any

from ptformat import Record, listing
from ptformat.naming import MODULE_TABLES, Path, is_module
from ptformat_inspector.accounting.account import Account
from ptformat_inspector.accounting.walk import Visits
from ptformat_inspector.conversion.scripts import is_script_object, script_modules

PACKED_CLASS = re.compile(r"torch\.(_C\.)?ScriptObject|__torch__\.torch\.classes\..*")
QUANTIZED_CLASS = re.compile(r"(__torch__\.)?torch\.(ao\.)?nn\.(\w+\.)?quantized\..*")
# The plain attributes that these classes put in their state dict.
ADDED_BY_CODE = {
    re.compile(r"torch\.(ao\.)?nn\.quantized\..*\.QFunctional"): ("scale", "zero_point"),
    re.compile(r"torch\.(ao\.)?nn\.quantized\._?reference\.modules\.(?!rnn).*"): ("weight_qscheme", "weight_dtype"),
}
# It adds a version, which loading does without.
HARMLESS_HOOK = "torch.nn.utils.spectral_norm.SpectralNormStateDictHook"

Table = dict[Any, Any]


def module_paths(visits: Visits) -> set[Path]:
    return {place.path for value, place in visits if not place.hidden and (is_module(value) or is_script_object(value))}


def state_dict_paths(account: Account) -> set[Path] | None:
    """The rows that remain once each module has only what `state_dict()` gives. None if that is all of them.

    The modules are pruned and then restored, so that the names are the listing's own.
    """
    extras = [(table, name, table[name]) for table, name in _extras(account)]
    if not extras:
        return None
    try:
        for table, name, _ in extras:
            table[name] = None
        return {row.path for row in listing(account.reading.value, account.reading.limits)}
    finally:
        for table, name, original in extras:
            table[name] = original


def _extras(account: Account) -> Iterator[tuple[Table, object]]:
    """Each attribute that is outside a state dict, with its table. Packed weights are left to `made_by_code`."""
    for module in (value for value, _ in account.visits if is_module(value)):
        if isinstance(passing := module.get("_non_persistent_buffers_set"), set):
            yield from ((module["_buffers"], name) for name in module["_buffers"].keys() & passing)
        yield from ((module, name) for name in module if name not in MODULE_TABLES and not _is_packed(module[name]))
    scripts = script_modules(account.reading)
    for script, declared in scripts.items():
        yield from ((script.entries, name) for name in script.entries)
        for name, value in script.state.items() if isinstance(script.state, dict) else ():
            is_submodule = isinstance(value, Record) and value in scripts
            if not (is_submodule or declared.has(name, value) or _is_packed(value)):
                yield script.state, name


def _is_packed(value: object) -> bool:
    return isinstance(value, Record) and bool(PACKED_CLASS.fullmatch(value.name))


def made_by_code(visits: Visits) -> set[Path]:
    """The modules whose state dict is not their parameters and buffers, such as quantized ones."""
    submodules = {id(each) for value, _ in visits if is_module(value) for each in value["_modules"].values()}
    found = set()
    for value, place in visits:
        if is_module(value):
            is_made = any(map(_is_packed, value.values())) or _has_hooks(value)
        elif is_script_object(value) and isinstance(value.state, dict):
            is_made = any(map(_is_packed, value.state.values()))
        elif isinstance(value, Record) and _has_own_state(value):
            is_script_module = is_script_object(value) and not _is_packed(value)
            is_made = id(value) in submodules or is_script_module or bool(QUANTIZED_CLASS.fullmatch(value.name))
        else:
            is_made = False
        if is_made and not place.hidden:
            found.add(place.path)
    return found


def added_by_code(visits: Visits) -> Iterator[Path]:
    """The entries of a state dict that have no row, since their module keeps them as plain values."""
    for value, place in visits:
        if isinstance(value, Record) and not place.hidden:
            for classes, names in ADDED_BY_CODE.items():
                yield from ((*place.path, name) for name in names if classes.fullmatch(value.name))


def _has_own_state(record: Record) -> bool:
    """Whether `__getstate__` made its state. The pair of dicts of a module with slots does not count."""
    return isinstance(record.state, tuple | list) and not any(map(is_module, record.state[:2]))


def _has_hooks(module: Table) -> bool:
    hooks = module.get("_state_dict_hooks")
    return isinstance(hooks, dict) and any(getattr(hook, "name", None) != HARMLESS_HOOK for hook in hooks.values())
