"""What plain `torch.load(path)` does with a file in each release, as `explain` and `check` both report it."""

from collections.abc import Iterable

from ptformat_inspector.findings import Finding
from ptformat_inspector.json_text import Json
from ptformat_inspector.plain_load import plain_load
from ptformat_inspector.release_rules import for_release
from ptformat_inspector.tolerant_reading import TolerantReading
from ptformat_inspector.torch_releases import RELEASES, in_words, torch_release


def by_release(reading: TolerantReading, findings: list[Finding]) -> list[Json]:
    """The releases that answer alike, the oldest first. One whose answer is not certain is left out."""
    alike: dict[tuple[bool, str | None], list[str]] = {}
    for torch in RELEASES:
        if (outcome := plain_load(reading, for_release(reading, findings, torch), torch)).certain:
            alike.setdefault((outcome.loads, outcome.error), []).append(torch.release)
    return [{"releases": releases, "loads": loads, "error": error} for (loads, error), releases in alike.items()]


def summary(answers: list[Json]) -> str:
    """Such as 'torch 2.6 to 2.15 load it; 2.16 refuses it'."""
    clauses = []
    for loads, verb in ((True, "load"), (False, "refuse")):
        if releases := [release for answer in answers if answer["loads"] == loads for release in answer["releases"]]:
            clauses.append(f"{named(releases)} {verb}{'s' * (len(releases) == 1)} it")
    return f"torch {'; '.join(clauses)}"


def named(releases: Iterable[str]) -> str:
    return in_words(map(torch_release, releases))
