"""What changed from one release's entry in `spec/data` to the next, in sentences."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from textwrap import TextWrapper

from ptformat_conformance.model.corpus import Json
from specification.markdown import code

CALLS = {
    "default": "`torch.load(path)`",
    "plain": "`weights_only=False`",
    "weights_only": "`weights_only=True`",
    "mmap": "`mmap=True`",
    "jit": "`torch.jit.load`",
}


def bullets(lines: Iterable[str], if_none: str = "Nothing.") -> str:
    wrapper = TextWrapper(120, "- ", "  ", break_on_hyphens=False, break_long_words=False)
    return "\n".join(map(wrapper.fill, dict.fromkeys(lines))) or if_none


def compared(what: str, before: Collection[str], after: Collection[str], most: int | None = None) -> Iterator[str]:
    for verb, names in (("added", {*after} - {*before}), ("removed", {*before} - {*after})):
        if names:
            yield f"{what} {verb}: {_listed(sorted(names), most)}."


def _listed(names: list[str], most: int | None) -> str:
    """Beyond `most` names, those that share a module with many others are only counted."""
    modules = Counter(name.rpartition(".")[0] for name in names if most and len(names) > most)
    crowded = {module: count for module, count in modules.items() if module and count > 3}
    named = (code(name) for name in names if name.rpartition(".")[0] not in crowded)
    return ", ".join([*(f"{count} of {code(module)}" for module, count in crowded.items()), *named])


def saved_layouts(entry: Json) -> list[str]:
    return [name for name, is_saved in entry["layouts"].items() if is_saved]


def changes(before: Json, after: Json) -> Iterator[str]:
    """In `releases.json`."""
    if before["container"] != after["container"]:
        yield f"The default container is {after['container']}."
    yield from compared("Records", before["records"], after["records"])
    yield from compared("Dtypes", before["dtypes"], after["dtypes"])
    yield from compared("Storage classes", before["storage_classes"], after["storage_classes"])
    yield from compared("Layouts", saved_layouts(before), saved_layouts(after))
    yield from compared("Reconstructors", before["reconstructors"], after["reconstructors"])
    for name, arguments in after["reconstructors"].items():
        if before["reconstructors"].get(name, arguments) != arguments:
            yield f"`{name}` takes `{arguments}`."
    if before["restricted_by_default"] != after["restricted_by_default"]:
        yield f"`weights_only={after['restricted_by_default']}` is the default."
    for mode, call in CALLS.items():
        was, now = before["reads"].get(mode), after["reads"].get(mode)
        if (was is None) != (now is None):
            yield f"{call} is {'removed' if now is None else 'added'}."
        elif was != now:
            for verb, kinds in (("now", {*now} - {*was}), ("no longer", {*was} - {*now})):
                if kinds:
                    yield f"{call} {verb} loads {' and '.join(sorted(kinds))} files."


def allowed(entry: Json) -> set[str]:
    return {*entry["globals"]}.union(*entry["globals_after_import"].values())


def list_changes(before: Json, after: Json, most_named: int | None = None) -> Iterator[str]:
    """In `weights-only.json`."""
    late, later = (allowed(entry) - {*entry["globals"]} for entry in (before, after))
    yield from compared("Allowed opcodes", before["opcodes"], after["opcodes"])
    yield from compared("Allowed names", before["globals"], after["globals"], most_named)
    yield from compared("Names allowed after an import", late, later, most_named)
    yield from compared("Blocked modules", before["blocked_modules"], after["blocked_modules"])
    if before["renamed_exceptions"] != after["renamed_exceptions"]:
        count = len(after["renamed_exceptions"]) or "no"
        yield f"`weights_only` reads {count} names of the module `exceptions` as those of `builtins`."
    if before["safetensors"] != after["safetensors"]:
        yield f"`torch.load` {'now' if after['safetensors'] else 'no longer'} hands on a `.safetensors` path."
