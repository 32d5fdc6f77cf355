"""Drawing a value for a writer, within the profiles and dtypes that it claims."""

from collections.abc import Collection
from typing import Any

from ptformat_conformance.generator.canonical import canonical
from ptformat_conformance.generator.drawing import scalars
from ptformat_conformance.generator.drawing.sources import Source
from ptformat_conformance.generator.drawing.tensors import DENSE_DTYPES, LOCATIONS, Tensors
from ptformat_conformance.generator.drawing.values import DEEPEST, SCALARS
from ptformat_conformance.generator.writer_values import as_sent
from ptformat_conformance.model.dtypes import COMMON_DTYPES

PROFILES = ("flat", "dtypes", "views", "tied", "nested", "values", "parameters", "devices")


def drawable_dtypes(profiles: Collection[str], claimed: Collection[str]) -> list[str]:
    return [name for name in (DENSE_DTYPES if "dtypes" in profiles else COMMON_DTYPES) if name in claimed]


def draw_for_writer(source: Source, profiles: Collection[str], dtypes: list[str]) -> Any:
    """In the form that is sent. Nothing is drawn that no file could hold for `weights_only=True`."""
    layers = [name for name in PROFILES[2:] if name in profiles and source.chance(f"with-{name}", 0.5)]
    tensors = Tensors("checkpoint", ["tensors"])
    tensors.dtypes, tensors.locations = dtypes, LOCATIONS

    def entries(part: Source, depth: int) -> dict[Any, Any]:
        def entry(inner: Source) -> tuple[Any, Any]:
            is_number = "nested" in layers and inner.chance("int-key", 0.1)
            key = inner.part("key", lambda key: (scalars.integer if is_number else scalars.name)(key, False))
            return key, inner.part("value", lambda item: value(item, depth + 1))

        return dict(part.many("entries", entry, int(not depth), 5))

    def value(part: Source, depth: int) -> Any:
        kinds = ["tensor", "tensor-too"]
        if "nested" in layers and depth < DEEPEST:
            kinds.append("dict")
        if "values" in layers:
            kinds += [*SCALARS, "list", "tuple"] if depth < DEEPEST else SCALARS
        match kind := part.pick("kind", kinds):
            case "tensor" | "tensor-too":
                return tensors.dense(part)
            case "dict":
                return entries(part, depth)
            case "list" | "tuple":
                items = part.many("entries", lambda item: item.part("value", lambda v: value(v, depth + 1)), 0, 4)
                return items if kind == "list" else tuple(items)
        return scalars.scalar(part, kind, unusual=False)

    return as_sent(canonical(source.part("root", lambda root: entries(root, 0))), layers)
