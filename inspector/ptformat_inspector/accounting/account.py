"""A file's listing, with all that has to be said beside it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ptformat.inspection import FormatError, Limits, Span, span_of
from ptformat_inspector.accounting import in_containers, in_values, joined_saves, xla
from ptformat_inspector.accounting.cautions import Caution, cautions
from ptformat_inspector.accounting.ledger import Ledger, ledger_of, ledger_of_value
from ptformat_inspector.accounting.omission import Omission
from ptformat_inspector.accounting.subclasses import Whole, wholes
from ptformat_inspector.accounting.walk import walk


class NothingUnlisted(Exception):
    """`--unlisted` was given a number that no warning has."""


class Account:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.rows = ledger, ledger.rows
        self.files = ledger.outermost.files_named
        self.visits = list(walk(ledger.value))
        self.omissions = [*in_containers.omissions(ledger), *in_values.omissions(ledger, self.visits)]
        self.omissions += xla.omissions(ledger, self.visits)
        self.unknown_reconstructors = in_values.unknown_reconstructors(ledger, self.visits)
        self.cautions: list[Caution] = list(cautions(ledger, self.unknown_reconstructors))
        self.wholes: list[Whole | None] = wholes(self.rows, self.visits)

    def unlisted(self, picked: Sequence[int] = ()) -> Iterator["Unlisted"]:
        return numbered(self.omissions, picked)


class Unlisted(NamedTuple):
    omission: Omission
    number: int | None
    message: str


def numbered(omissions: Iterable[Omission], picked: Sequence[int]) -> Iterator[Unlisted]:
    """`picked` are the numbers that led to the value which has these omissions."""
    number = 0
    for omission in omissions:
        if omission.content is None:
            yield Unlisted(omission, None, f"{omission.what}; {omission.advice}")
        else:
            number += 1
            options = " ".join(f"--unlisted {each}" for each in (*picked, number))
            yield Unlisted(omission, number, f"{omission.what}; ls, dump and convert read that with {options}")


def account_of(
    source: Any, resource: str | None, limits: Limits, picked: Sequence[int] = (), ignore_crc: bool = False
) -> Account:
    return _listed(picked_ledger(source, resource, limits, picked, ignore_crc))


def picked_ledger(source: Any, resource: str | None, limits: Limits, picked: Sequence[int], ignore_crc: bool) -> Ledger:
    """Each number in `picked` goes on to something that the value before it does not list."""
    if not isinstance(source, str) or not (os.path.isfile(source) or os.path.isdir(source)):
        source = span_of(source)  # A pipe can be read only once.
    try:
        ledger = ledger_of(source, resource, limits, ignore_crc)
    except FormatError as fault:
        if isinstance(source, str) and os.path.isdir(source):
            raise
        if picked and (saves := joined_saves.of_refused(fault, span_of(source), limits)):
            return _pick(saves, limits, picked, ignore_crc)
        raise joined_saves.named_in(fault, span_of(source), limits) from None
    return _further(ledger, picked)


def _listed(ledger: Ledger) -> Account:
    xla.fetch_tensors(ledger)
    ledger.rows = ledger.listing(ledger.value)
    return Account(ledger)


def _further(ledger: Ledger, picked: Sequence[int]) -> Ledger:
    if not picked:
        return ledger
    contents = _contents(in_containers.omissions(ledger))  # These come first, and need no listing.
    if not 1 <= picked[0] <= len(contents):
        contents = _contents(_listed(ledger).omissions)
    inner = _pick(contents, ledger.limits, picked, ledger.ignore_crc)
    inner.outermost = ledger
    return inner


def _contents(omissions: Iterable[Omission]) -> list[object]:
    """What `--unlisted` 1, 2 and so on read."""
    return [omission.content for omission in omissions if omission.content is not None]


def _pick(contents: Sequence[object], limits: Limits, picked: Sequence[int], ignore_crc: bool) -> Ledger:
    number, *further = picked
    if not 1 <= number <= len(contents):
        choices = f"it takes 1 to {len(contents)}" if contents else "no warning offers it"
        raise NothingUnlisted(f"there is no --unlisted {number}: {choices}")
    if isinstance(content := contents[number - 1], Span):
        return picked_ledger(replace(content, record=None, origin=content.start), None, limits, further, ignore_crc)
    return _further(ledger_of_value(content, limits, ignore_crc), further)
