"""Drawing a whole file: a container, a value, and then an encoding."""

from collections.abc import Collection

from ptformat_conformance.generator.drawing.encodings import containers_within, draw_encoding
from ptformat_conformance.generator.drawing.sources import Source
from ptformat_conformance.generator.drawing.values import draw_value
from ptformat_conformance.generator.files import File, encode
from ptformat_conformance.model.containers import CONTAINERS

LAYERS = ("zip", "tensors", "objects", "pickle", "historic")
"""Profiles whose features can be laid over a container of another profile."""
PROFILES = ("core", "legacy", *LAYERS, "bare-pickle", "torchscript", "package", "bundles")


def draw_container(source: Source, containers: list[str]) -> str:
    """The first is as likely as all the others together."""
    if len(containers) > 1 and source.chance("other-container", 0.5):
        return containers[1 + source.number("container", len(containers) - 2)]
    return containers[0]


def draw_layers(source: Source, container: str, profiles: Collection[str]) -> set[str]:
    """Some of `profiles`, so that a loader which lacks one of them still meets the others."""
    home = CONTAINERS[container].profile
    if container == "pickle":
        if "bundles" not in profiles or (home in profiles and not source.chance("pickled-tensors", 0.3)):
            return {home, "pickle"}
        home = "bundles"
    return {home, *(layer for layer in LAYERS if layer in profiles and source.chance(f"with-{layer}", 0.5))}


def draw_file(source: Source, profiles: Collection[str], containers: list[str] | None = None) -> File:
    """A file that a loader has to load, or may. Callers check `profiles`: it may turn out plainer than they allow."""
    container = draw_container(source, containers or containers_within(profiles))
    layers = draw_layers(source, container, profiles)
    value = source.part("root", lambda inner: draw_value(inner, container, layers))
    return encode(value, source.part("encoding", lambda inner: draw_encoding(inner, container, layers)))
