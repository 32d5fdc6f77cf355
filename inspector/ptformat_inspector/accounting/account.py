"""A file's listing, with all that has to be said beside it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ptformat import FormatError, Limits, listing
from ptformat.files.sources import span_of
from ptformat.spans import Span
from ptformat_inspector.accounting import in_containers, in_values, joined_saves, xla
from ptformat_inspector.accounting.cautions import Caution, cautions
from ptformat_inspector.accounting.omission import Omission
from ptformat_inspector.accounting.subclasses import Wrapper, wrappers_of
from ptformat_inspector.accounting.walk import walk
from ptformat_inspector.errors import BadRequest
from ptformat_inspector.reading import Reading


class Account:
    def __init__(self, reading: Reading) -> None:
        self.reading, self.rows = reading, reading.rows
        self.visits = list(walk(reading.value))
        self.omissions = [*in_containers.omissions(reading), *in_values.omissions(reading, self.visits)]
        self.omissions += xla.omissions(reading, self.visits)
        self.unknown_reconstructors = in_values.unknown_reconstructors(reading, self.visits)
        self.cautions: list[Caution] = list(cautions(reading, self.unknown_reconstructors))
        self.wrappers: list[Wrapper | None] = wrappers_of(self.rows, self.visits)

    def sharded_tensors(self) -> list[str]:
        """The names of the tensors of which the file has only one rank's shard."""
        return [wrapper.name for wrapper in self.wrappers if wrapper and wrapper.shard]

    def unlisted(self, picked: Sequence[int] = ()) -> Iterator["Unlisted"]:
        return numbered(self.omissions, picked)


class Unlisted(NamedTuple):
    omission: Omission
    number: int | None
    message: str


def numbered(omissions: Iterable[Omission], picked: Sequence[int]) -> Iterator[Unlisted]:
    """Give each omission that can be read its number for `--unlisted`. `picked` led to the value that has them."""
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
    return listed(picked_reading(source, resource, limits, picked, ignore_crc))


def picked_reading(
    source: Any, resource: str | None, limits: Limits, picked: Sequence[int], ignore_crc: bool
) -> Reading:
    """Read the file, and then follow each number in `picked` to something that the value so far does not list."""
    if not isinstance(source, str) or not (os.path.isfile(source) or os.path.isdir(source)):
        source = span_of(source)  # A pipe can be read only once.
    try:
        reading = Reading(limits, ignore_crc).read(source, resource)
    except FormatError as fault:
        if isinstance(source, str) and os.path.isdir(source):
            raise
        if picked and (saves := joined_saves.of_refused(fault, span_of(source), limits)):
            return _pick(saves, limits, picked, ignore_crc)
        raise joined_saves.named_in(fault, span_of(source), limits) from None
    return _further(reading, picked)


def listed(reading: Reading) -> Account:
    """List the value, and account for the rest."""
    xla.fetch_tensors(reading)
    reading.rows = listing(reading.value, reading.limits)
    return Account(reading)


def _further(reading: Reading, picked: Sequence[int]) -> Reading:
    if not picked:
        return reading
    contents = _contents(in_containers.omissions(reading))  # These come first, and need no listing.
    if not 1 <= picked[0] <= len(contents):
        contents = _contents(listed(reading).omissions)
    inner = _pick(contents, reading.limits, picked, reading.context.ignore_crc)
    inner.outermost = reading
    return inner


def _contents(omissions: Iterable[Omission]) -> list[object]:
    """What `--unlisted` 1, 2 and so on read."""
    return [omission.content for omission in omissions if omission.content is not None]


def _pick(contents: Sequence[object], limits: Limits, picked: Sequence[int], ignore_crc: bool) -> Reading:
    number, *further = picked
    if not 1 <= number <= len(contents):
        choices = f"it takes 1 to {len(contents)}" if contents else "no warning offers it"
        raise BadRequest(f"there is no --unlisted {number}: {choices}")
    if isinstance(content := contents[number - 1], Span):
        return picked_reading(replace(content, record=None, origin=content.start), None, limits, further, ignore_crc)
    return _further(Reading(limits, ignore_crc, content), further)
