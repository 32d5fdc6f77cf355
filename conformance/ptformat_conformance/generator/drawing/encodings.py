"""Drawing an encoding. It is drawn without a look at the value."""

from collections.abc import Collection

from ptformat_conformance.generator.drawing.sources import Source
from ptformat_conformance.generator.encoding import CHOICES, Encoding
from ptformat_conformance.generator.files import DOUBTS
from ptformat_conformance.model.containers import CONTAINERS

_DOUBTFUL = {*DOUBTS, "protocol:0"}


def containers_within(profiles: Collection[str]) -> list[str]:
    """A checkpoint can carry the features of several profiles, and a pickle is a bundle once it holds tensors."""
    homes = {name: {container.profile} for name, container in CONTAINERS.items()}
    homes["checkpoint"] |= {"zip", "tensors", "objects", "pickle"}
    homes["pickle"].add("bundles")
    return [name for name, within in homes.items() if within.intersection(profiles)]


def draw_encoding(source: Source, container: str, profiles: Collection[str], doubtful: bool = True) -> Encoding:
    """Without `doubtful`, no option is taken that lets a loader refuse the file."""
    choices = {}
    for name, choice in CHOICES.items():
        own = len(choice.containers) == 1
        if container not in choice.containers or choice.profile not in profiles:
            continue
        options = [option for option in choice.options if doubtful or f"{name}:{option}" not in _DOUBTFUL]
        probability = 0.03 if name == "irregular" else 0.3 if own or name == "protocol" else 0.15
        if options and source.chance(name, probability):
            choices[name] = options[source.number(f"{name}-option", len(options) - 1)]
    return Encoding(container, source.number("salt", 255) if choices else 0, **choices)
