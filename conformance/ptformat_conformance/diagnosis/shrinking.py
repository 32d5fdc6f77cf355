"""Shrinking a file for as long as a loader fails on it in the same way."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from ptformat_conformance.diagnosis.loader_failures import Way, tried, way_of
from ptformat_conformance.drivers.process import LONGEST_OUTPUT
from ptformat_conformance.drivers.temporary import temporary_folder, writing_temporary_files
from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.protocol import AdapterError, Loader
from ptformat_inspector.reduction import KEEP_NAMES, Unreducible, public
from ptformat_inspector.reduction.geometry import content_bytes
from ptformat_inspector.reduction.reducer import Plan, Reduced, Reducer
from ptformat_inspector.tolerant_reading import TolerantReading

# An adapter answers in one line, with two digits for each byte, of a dtype that it may have widened.
LARGEST_ANSWER = LONGEST_OUTPUT // 4
TOO_LARGE = Result("loaded", "its tensors are too large for an adapter to hand over, so only copies were compared")
MISREADINGS = ("wrong", "dropped")
OPTIONAL_RECORDS = (".data/serialization_id", ".format_version", ".storage_alignment")


class Search:
    """`best` is the smallest file so far, and `result` is how the loader fails on it."""

    best: Reduced
    result: Result

    def __init__(self, reducer: Reducer, loader: Loader, suffix: str, advance: Callable[[int], None]) -> None:
        self.reducer, self.loader, self.advance = reducer, loader, advance
        self.suffix = suffix if suffix in public.SUFFIXES or (suffix and not reducer.anonymous) else ".pt"
        self.level = "tensors" if reducer.original.rows else "values"
        self.trials = 0
        assert reducer.original.span is not None
        self.first = self._try(reducer.original.span.blocks(), reducer.original)
        self.way = self._way_of(self.first, reducer.original)

    def run(self) -> None:
        name = self.loader.declaration.name
        if self.first.outcome == "skipped":
            raise Unreducible(f"it cannot be put to {name}", self.first.detail)
        if self.first == TOO_LARGE:
            self._find_a_misreading()
        if self.way is None:
            raise Unreducible(f"{name} reads it as the reference does, so there is no failure to keep")
        plan = next(filter(self._still_fails, self._starts()), None)
        if plan is None:
            reason = f"{name} fails on it ({self.first.outcome}), but not in that way on any"
            if self.reducer.anonymous:
                reason += f" anonymous copy. The cause may be a name, a number or a size: {KEEP_NAMES}"
            else:
                reason += " copy with other weights. The cause may be the values, the size, or a detail of the zip"
            raise Unreducible(reason, self.first.detail)
        plan = self._fewer_entries(plan)
        smaller = (replace(plan, scale=scale) for scale in self.reducer.scales if scale.longest < plan.scale.longest)
        plan = next(filter(self._still_fails, smaller), plan)
        for record in OPTIONAL_RECORDS if self.reducer.original.kind == "checkpoint" else ():
            if self._still_fails(fewer := replace(plan, without=plan.without | {record})):
                plan = fewer

    def _find_a_misreading(self) -> None:
        """Look for a misreading in smaller copies of a file whose tensors are too large for one answer."""
        for plan in self._starts():
            reduced = self.reducer.reduced(plan)
            result = self._try([reduced.data], reduced.reading)
            if result.outcome in MISREADINGS:
                self.way = self._way_of(result, reduced.reading)
                return
        raise Unreducible("it loads, but is too large to be compared whole, and no smaller copy of it is misread")

    def _starts(self) -> Iterator[Plan]:
        """The plans to start from, the smallest first."""
        usual = self.reducer.usual_plan
        for scale in self.reducer.scales:
            for dropped in dict.fromkeys((usual.dropped, frozenset())):
                plan = Plan(dropped, scale)
                if self.first.outcome == "refused" or self.reducer.content_bytes(plan) <= LARGEST_ANSWER:
                    yield plan

    def _fewer_entries(self, plan: Plan) -> Plan:
        """Drop runs of entries, halving their length down to one."""
        length = len(self.reducer.droppable(plan))
        while length:
            length, at = (length + 1) // 2, 0
            while run := self.reducer.droppable(plan)[at : at + length]:
                if self._still_fails(fewer := replace(plan, dropped=plan.dropped.union(run))):
                    plan = fewer
                else:
                    at += length
            if length == 1:
                break
        return plan

    def _still_fails(self, plan: Plan) -> bool:
        try:
            reduced = self.reducer.reduced(plan)
        except Unreducible:
            return False
        result = self._try([reduced.data], reduced.reading)
        if self._way_of(result, reduced.reading) != self.way:
            return False
        self.best, self.result = reduced, result
        return True

    def _way_of(self, result: Result, found: TolerantReading) -> Way | None:
        return way_of(result, found, self.reducer.anonymous)

    def _try(self, blocks: Iterable[bytes | memoryview], found: TolerantReading) -> Result:
        """Run the loader on a temporary file. Even the original is copied: some loaders open a file for writing."""
        self.trials += 1
        self.advance(1)
        with temporary_folder() as folder:
            path = folder / f"file{self.suffix}"
            with writing_temporary_files(), path.open("wb") as file:
                file.writelines(blocks)
            try:
                return tried(self.loader, path, found, self.level)
            except AdapterError:
                if content_bytes(row.tensor for row in found.rows) > LARGEST_ANSWER:
                    return TOO_LARGE
                if self.reducer.anonymous:
                    raise AdapterError("the adapter broke its protocol. --no-anonymous shows what it said") from None
                raise
