"""The sections of the report, in Markdown."""

import re

from ptformat_conformance.model.corpus import Json
from ptformat_inspector.spec_data import facts
from recipes import records
from specification import history
from specification.history import bullets
from torch_release.remaking import Remade

REMOVED_API = re.compile(
    r"AttributeError: module 'torch[\w.]*' has no attribute|ImportError: cannot import name '\w+' from 'torch"
    r"|ModuleNotFoundError: No module named 'torch\."
)


def since_the_last(name: str, entry: Json) -> str:
    entries = facts(name)["releases"]
    before = entries[entries.index(entry) - 1]
    changes = history.changes if name == "releases" else history.list_changes
    return f"Changed since {before['release']}:\n\n{bullets(changes(before, entry))}"


def recipes(remade: list[Remade]) -> str:
    broken, kept, changed = [], [], []
    for each in remade:
        if each.error and REMOVED_API.match(each.error):
            kept.append(f"`{each.recipe}` stays on {each.written_by}. {records.gist(each.error)}")
        elif each.error:
            broken.append(f"`{each.recipe}`: {records.gist(each.error)}")
        if each.changed:
            changed.append(f"`{each.recipe}`, from {each.written_by}: {', '.join(each.changed)}")
    same = sum(not (each.error or each.changed) for each in remade)
    return "\n\n".join(
        [
            f"{same} of the {len(remade)} recipes in `by_torch` give their cases as they are frozen.",
            f"### Broken\n\n{bullets(broken)}",
            f"### In need of an API that torch has removed\n\n{bullets(kept)}",
            f"### Other bytes\n\n{bullets(changed)}",
        ]
    )


def outcomes(earlier: str, before: records.Record, after: records.Record) -> str:
    """A cause is the message of the release that refuses, less its numbers, with what happened in the other."""
    causes: dict[tuple[str, str, str], dict[str, list[str]]] = {}
    for case, change in records.differing(before, after):
        refusal = before[case][change.mode] if change.before == "refused" else change.after
        message = re.sub(r"(?<![\w.])\d+(?![\w.])", "N", refusal.partition(": ")[2])
        cause = change.before, records.outcome(change.after), message
        causes.setdefault(cause, {}).setdefault(case, []).append(change.mode)
    count = sum(len(modes) for cases in causes.values() for modes in cases.values())
    parts = [f"Outcomes that differ from those of {earlier}: {count}."]
    for (was, now, message), cases in sorted(causes.items(), key=lambda item: -len(item[1])):
        by_modes: dict[str, list[str]] = {}
        for case, modes in cases.items():
            by_modes.setdefault(" and ".join(modes), []).append(case)
        parts += [f"### From {was} to {now}: {len(cases)}", *[f"    {message}"] * bool(message)]
        parts.append(bullets(f"{modes}: {', '.join(own)}" for modes, own in by_modes.items()))
    return "\n\n".join(parts)
