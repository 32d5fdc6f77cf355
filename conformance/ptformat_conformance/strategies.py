"""Hypothesis strategies for the tests of a loader. docs/fuzzing.md describes them.

A value is drawn first, and then an encoding of it, so the expectation is known without reading the file.
"""

from collections.abc import Callable, Collection
from typing import Any

from hypothesis.errors import InvalidArgument
from hypothesis.strategies import SearchStrategy

from ptformat_conformance.drivers.in_process import InProcess
from ptformat_conformance.drivers.python_worker.targets import options_taken
from ptformat_conformance.fuzzing.search import judge_file
from ptformat_conformance.generator.drawing.encodings import containers_within, draw_encoding
from ptformat_conformance.generator.drawing.files import PROFILES, draw_file, draw_layers
from ptformat_conformance.generator.drawing.hypothesis_source import drawn
from ptformat_conformance.generator.drawing.rows import draw_row, rows_within
from ptformat_conformance.generator.drawing.values import draw_value
from ptformat_conformance.generator.encoding import Encoding
from ptformat_conformance.generator.files import File, encode
from ptformat_conformance.judge.results import FAILURES
from ptformat_conformance.model.containers import CONTAINERS
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.messages import plain
from ptformat_conformance.model.protocol import AdapterError, Declaration

__all__ = ["Encoding", "File", "check", "encode", "encodings", "faults", "files", "values"]

Names = str | Collection[str]


def values(container: str = "checkpoint", *, profiles: Names = PROFILES) -> SearchStrategy[Any]:
    """Values that `container` can hold, with the features of `profiles`. `encode` makes a file of one."""
    within, _ = _scope(profiles, container)
    return drawn(lambda source: draw_value(source, container, draw_layers(source, container, within)))


def encodings(container: str = "checkpoint", *, profiles: Names = PROFILES) -> SearchStrategy[Encoding]:
    """Ways to write `container` that stay within `profiles`. Each fits every value of `values(container)`."""
    within, _ = _scope(profiles, container)
    return drawn(lambda source: draw_encoding(source, container, draw_layers(source, container, within)))


def files(*, profiles: Names = PROFILES, containers: Names = CONTAINERS) -> SearchStrategy[File]:
    """Files with the verdict `load` or `either`, for a loader that claims `profiles`."""
    within, kinds = _scope(profiles, containers)
    return _only(within, drawn(lambda source: draw_file(source, within, kinds)))


def faults(*, profiles: Names = PROFILES, containers: Names = CONTAINERS) -> SearchStrategy[File]:
    """Files with the verdict `reject`. Each breaks the one rule in its `rules`, and has a valid `twin`."""
    within, kinds = _scope(profiles, containers)
    if not (known := [row for row in rows_within(within, kinds) if row.refused]):
        raise InvalidArgument(f"there is no fault within the profiles {', '.join(within)}")
    return _only(within, drawn(lambda source: draw_row(source, within, known[source.number("fault", len(known) - 1)])))


def check(file: File, load: Callable[..., Any], **declared: Any) -> str:
    """Judge `load(path)` on a file, in this process. Returns 'pass' or 'skipped', or raises AssertionError.

    `declared` may give the loader's `level`, `reach` and `conversions`.
    """
    if unknown := declared.keys() - {"level", "reach", "conversions"}:
        raise TypeError(f"check() got an unexpected keyword argument {min(unknown)!r}")
    try:
        loader = InProcess(
            load, Declaration.parse({"profiles": PROFILES} | options_taken(load) | declared, frozen_corpus())
        )
    except AdapterError as error:
        raise ValueError(str(error)) from None
    result = judge_file(file, loader)
    if result.outcome in FAILURES:
        message = f"{result.outcome}: {plain(result.detail)}\nrules: {', '.join(file.rules)}"
        raise AssertionError(message) from loader.error
    return result.outcome


def _names(kind: str, given: Names, known: Collection[str]) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    for name in names:
        if name not in known:
            raise InvalidArgument(f"{name!r} is not among the {kind} that can be generated: {', '.join(known)}")
    return names


def _scope(profiles: Names, containers: Names) -> tuple[list[str], list[str]]:
    within, asked = _names("profiles", profiles, PROFILES), _names("containers", containers, CONTAINERS)
    if not (kinds := [name for name in containers_within(within) if name in asked]):
        raise InvalidArgument(f"none of the containers {asked} is within the profiles {within}")
    return within, kinds


def _only(profiles: list[str], strategy: SearchStrategy[File]) -> SearchStrategy[File]:
    """Every profile builds on `core`, so the simplest file of any of them may be a plain one."""
    return strategy.filter(lambda file: set(file.profiles) <= {"core", *profiles})
