"""The releases of torch whose `torch.load` is known, as `weights-only.json` records them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from ptformat import Global
from ptformat_inspector.errors import BadRequest
from ptformat_inspector.spec_data import facts


@dataclass(frozen=True, eq=False, repr=False)
class Torch:
    """One release, which stands for its series. The schema of `weights-only.json` describes the fields."""

    release: str
    refusals: dict[str, str | None]
    jit_load: bool
    safetensors: bool
    unranged_marks: str | None
    opcodes: frozenset[str]
    globals: frozenset[str]
    globals_after_import: dict[str, list[str]]
    import_hints: dict[str, str]
    blocked_modules: frozenset[str]
    renamed_exceptions: frozenset[str]

    @property
    def series(self) -> str:
        return self.release.rpartition(".")[0]

    @property
    def takes_legacy(self) -> bool:
        return self.refusals["legacy"] is None

    def name_of(self, name: Global) -> str:
        """The name that it looks up in its lists."""
        is_renamed = name.module == "exceptions" and name.name in self.renamed_exceptions
        return f"builtins.{name.name}" if is_renamed else str(name)

    def allows(self, name: Global) -> bool:
        return self.name_of(name) in self.globals


def _of_entry(entry: dict[str, Any]) -> Torch:
    fields = {name: entry[name] for name in Torch.__dataclass_fields__}
    fields.update((name, frozenset(entry[name])) for name in entry.keys() & fields if isinstance(entry[name], list))
    return Torch(**fields)


RELEASES = tuple(map(_of_entry, facts("weights-only")["releases"]))
"""The oldest first."""
NEWEST = RELEASES[-1]
EVER_ALLOWED = frozenset[str]().union(*(torch.globals for torch in RELEASES))
"""For what must not change with the release, such as a file's features."""
ANY_RELEASE = replace(RELEASES[0], globals=EVER_ALLOWED, unranged_marks=None)
"""It takes the names and the containers that some release has taken. A writer is held to this."""


def torch_release(version: str) -> Torch:
    """The record for a version such as 2.15, 2.15.1 or 2.15.0+cpu."""
    if not (found := re.fullmatch(r"([0-9]{1,4}\.[0-9]{1,4})(\.[0-9]+[\w.]*)?(\+[\w.]+)?", version)):
        raise BadRequest(f"{version!r} is not a version of torch, such as {NEWEST.series} or {NEWEST.release}+cpu")
    if same_series := [torch for torch in RELEASES if torch.series == found[1]]:
        return next((torch for torch in same_series if torch.release == version.partition("+")[0]), same_series[-1])
    raise BadRequest(f"this release of ptformat knows what torch {in_words(RELEASES)} do, and not torch {found[1]}")


def in_words(releases: Iterable[Torch]) -> str:
    """Such as '2.6 to 2.13 and 2.15'."""
    runs: list[list[str]] = []
    for series in dict.fromkeys(torch.series for torch in sorted(releases, key=RELEASES.index)):
        major, minor = series.split(".")
        if not runs or runs[-1][-1] != f"{major}.{int(minor) - 1}":
            runs.append([])
        runs[-1].append(series)
    *others, last = (text for run in runs for text in ([f"{run[0]} to {run[-1]}"] if run[2:] else run))
    return f"{', '.join(others)} and {last}" if others else last
