"""Putting drawn files to a loader, and keeping one small file for each distinct failure."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from random import Random

from ptformat_conformance.drivers.temporary import temporary_folder, writing_temporary_files
from ptformat_conformance.fuzzing.finds import Find, digest
from ptformat_conformance.fuzzing.shrinking import shrink
from ptformat_conformance.generator.drawing.encodings import containers_within
from ptformat_conformance.generator.drawing.files import PROFILES, draw_file
from ptformat_conformance.generator.drawing.rows import draw_row, rows_within
from ptformat_conformance.generator.drawing.sources import Decisions, Randomness, Recorder
from ptformat_conformance.generator.files import File, cases, save
from ptformat_conformance.generator.tables.rows import Row
from ptformat_conformance.judge.outcomes import judge
from ptformat_conformance.judge.results import FAILURES, Result
from ptformat_conformance.model.containers import CONTAINERS
from ptformat_conformance.model.corpus import Case
from ptformat_conformance.model.protocol import AdapterError, Declaration, Loader

ROW_TURNS = (False, True, True, False, True)
"""Which files in turn are rows of the tables of edge cases, until each row has been tried."""
REDRAWS = 20
"""Draws that may be passed over in a row for having the features of an earlier find."""
ROW_REDRAWS = 3
SHRINKING_LOADS = 400
TIMEOUT_COST = 50
"""A timeout is slow, so it counts as this many loads."""
MOST_FINDS = 40
"""For each outcome. Further failures are counted, but not shrunk or kept."""


class AdapterFailed(Exception):
    def __init__(self, file: File, error: AdapterError) -> None:
        super().__init__(str(error))
        self.file = file


def judge_file(file: File, loader: Loader) -> Result:
    with temporary_folder() as folder:
        with writing_temporary_files():
            drawn = cases(file, folder, "model")
        return judge(drawn["fuzz/model"], loader, drawn.__getitem__)


def drawable(declaration: Declaration, profiles: Collection[str]) -> tuple[list[str], list[str]]:
    """The profiles and the containers whose files this loader can be asked about."""
    tensors_only = declaration.level == "tensors"
    kept = [name for name in PROFILES if name in profiles and not (tensors_only and name == "bare-pickle")]
    fits = {"package": declaration.resources, "flat": not tensors_only}
    claimed = declaration.containers or CONTAINERS
    return kept, [name for name in containers_within(kept) if name in claimed and fits.get(name, True)]


class Search:
    """The same seed, profiles and loader give the same files and the same finds."""

    def __init__(self, loader: Loader, seed: int, profiles: Collection[str], containers: Collection[str] = CONTAINERS):
        self.loader, self.seed = loader, seed
        self.profiles, within = drawable(loader.declaration, profiles)
        self.containers = [name for name in within if name in containers]
        self.rows = rows_within(self.profiles, self.containers)
        Random(seed).shuffle(self.rows)
        self._row: Row | None = None
        """That of the file which was drawn last."""
        self.outcomes: Counter[str] = Counter()
        self.finds: list[Find] = []
        self.unkept, self._patience = 0, REDRAWS

    def run(self, count: int, excuse: Callable[[Find], str | None] = lambda _: None) -> Iterator[Find]:
        """Judge `count` files, and yield each new find as soon as it is shrunk, unless it has an excuse."""
        for number in range(count):
            file, decisions = self.fresh(number)
            result = self.judge(file)
            self.outcomes[result.outcome] += 1
            if result.outcome not in FAILURES:
                continue
            alike = [find for find in self.finds if find.result.outcome == result.outcome]
            if any(find.explains(file) for find in alike):
                continue
            # Excused finds must not use up the room for a new bug. No refusal is one.
            if sum(not find.excuse or result.outcome == "refused" for find in alike) >= MOST_FINDS:
                self.unkept += 1
                continue
            new = self._shrunk(Find(file, result), decisions, alike)
            new.excuse = excuse(new)
            if same := next((find for find in alike if find.excuse == new.excuse and find.resembles(new)), None):
                same.variants.append(new.file)
                continue
            self.finds.append(new)
            if not new.excuse:
                yield new

    def worst_first(self) -> list[Find]:
        return sorted(self.finds, key=lambda find: FAILURES.index(find.result.outcome))

    def _draw(self, source: Recorder, row: Row | None) -> File | None:
        file = draw_row(source, self.profiles, row) if row else draw_file(source, self.profiles, self.containers)
        return file if set(file.profiles) <= set(self.profiles) else None

    def _row_at(self, number: int) -> Row | None:
        rounds, turn = divmod(number, len(ROW_TURNS))
        tried = rounds * sum(ROW_TURNS) + sum(ROW_TURNS[:turn])
        return self.rows[tried] if ROW_TURNS[turn] and tried < len(self.rows) else None

    def fresh(self, number: int) -> tuple[File, Decisions]:
        """Draw a file, if possible without the features of a find, which would hide whatever else is in it."""
        attempt = 0
        while True:
            # A row can need a profile that is not claimed, or have the features of a find in every draw.
            self._row = self._row_at(number) if attempt < ROW_REDRAWS else None
            source = Recorder(Randomness(f"{self.seed} {number} {attempt}"))
            file, attempt = self._draw(source, self._row), attempt + 1
            if file and not any(find.explains(file) for find in self.finds):
                self._patience = REDRAWS
                return file, source.decisions
            if file and attempt > self._patience:  # Perhaps the finds cover every file.
                self._patience //= 2
                return file, source.decisions

    def judge(self, file: File) -> Result:
        try:
            return self._outcome(file)
        except AdapterError as error:
            raise AdapterFailed(file, error) from None

    def _outcome(self, file: File) -> Result:
        return judge_file(file, self.loader)

    def save(self, file: File, folder: Path, name: str) -> Case:
        return save(file, folder, name)

    def _shrunk(self, find: Find, decisions: Decisions, alike: list[Find]) -> Find:
        results, spent = {digest(find.file): find.result}, 0

        def still_fails(edited: Decisions) -> Decisions | None:
            nonlocal spent
            source = Recorder(given=edited)
            file = self._draw(source, self._row) if spent < SHRINKING_LOADS else None
            # It must not slide into a bug that is known already.
            if file is None or any(other.explains(file) for other in alike):
                return None
            if (key := digest(file)) not in results:
                results[key] = self.judge(file)
                spent += TIMEOUT_COST if results[key].outcome == "timeout" else 1
            if results[key].outcome != find.result.outcome:
                return None
            find.file, find.result = file, results[key]
            return source.decisions

        shrink(decisions, still_fails)
        return find
