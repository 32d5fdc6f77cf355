"""Where the decisions of a draw come from. False, zero, the first option and the shortest list are the simplest."""

from collections.abc import Callable, Collection
from random import Random
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

Decisions = dict[str, Any]
"""The decisions of one draw that were not the simplest, by name: numbers, options, and those of its parts."""


class Source(Protocol):
    """A name is used once in each part."""

    def chance(self, name: str, probability: float) -> bool: ...
    def number(self, name: str, highest: int) -> int: ...
    def pick(self, name: str, options: Collection[str]) -> str: ...
    def part(self, name: str, make: Callable[["Source"], T]) -> T: ...
    def many(self, name: str, make: Callable[["Source"], T], fewest: int, most: int) -> list[T]: ...


class Randomness:
    """Random decisions for one file.

    Each file has about half of all features switched off throughout. So every feature is dense in some files, and
    absent from others, where it cannot hide the rest.
    """

    def __init__(self, seed: str) -> None:
        self.random = Random(seed)
        self._switches: dict[tuple[str, str], bool] = {}

    def is_on(self, name: str, option: str = "") -> bool:
        if (name, option) not in self._switches:
            self._switches[name, option] = self.random.random() < 0.5
        return self._switches[name, option]


class Recorder:
    """Records each decision. It takes them from `randomness` if it has that, and otherwise replays `given`.

    Any decisions can be replayed: one that is missing, or no longer fits, becomes the simplest decision.
    """

    def __init__(self, randomness: Randomness | None = None, given: Decisions | None = None) -> None:
        self.randomness, self.given = randomness, given or {}
        self.decisions: Decisions = {}

    def _keep(self, name: str, decision: T, simplest: object) -> T:
        if decision != simplest:
            self.decisions[name] = decision
        return decision

    def _replay(self, name: str, kind: type[T]) -> T:
        decision = self.given.get(name)
        return decision if isinstance(decision, kind) else kind()

    def chance(self, name: str, probability: float) -> bool:
        if not self.randomness:
            return self._keep(name, self._replay(name, bool), False)
        return self._keep(
            name, self.randomness.is_on(name) and self.randomness.random.random() < 2 * probability, False
        )

    def number(self, name: str, highest: int) -> int:
        number = (
            self.randomness.random.randint(0, highest) if self.randomness else min(self._replay(name, int), highest)
        )
        return self._keep(name, number, 0)

    def pick(self, name: str, options: Collection[str]) -> str:
        first = next(iter(options))
        if randomness := self.randomness:
            option = randomness.random.choice([o for o in options if o == first or randomness.is_on(name, o)])
        else:
            option = self._replay(name, str)
        return self._keep(name, option if option in options else first, first)

    def part(self, name: str, make: Callable[[Source], T]) -> T:
        inner = Recorder(self.randomness, self._replay(name, dict))
        made = make(inner)
        self._keep(name, inner.decisions, {})
        return made

    def many(self, name: str, make: Callable[[Source], T], fewest: int, most: int) -> list[T]:
        given: list[Decisions] = (
            [{}] * self.randomness.random.randint(fewest, most) if self.randomness else self._replay(name, list)[:most]
        )
        given = given + [{}] * (fewest - len(given))
        inners = [Recorder(self.randomness, each) for each in given]
        made = [make(inner) for inner in inners]
        self._keep(name, [inner.decisions for inner in inners], [{}] * fewest)
        return made
