"""Which tensors a name spells, however a loader joins, brackets, shortens or prefixes the steps of a path."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Generic, TypeVar

Item = TypeVar("Item")
Words = tuple[str, ...]


def words_of(name: str) -> Words:
    return tuple(re.findall(r"[^\W_]+", name.casefold()))


class Spellings(Generic[Item]):
    def __init__(self, named: Iterable[tuple[str, Item, bool]]) -> None:
        """Each item comes with its name, and with whether a longer or a shorter name can spell it."""
        self._whole: defaultdict[str, list[Item]] = defaultdict(list)
        self._by_word: defaultdict[str, list[tuple[Words, Item]]] = defaultdict(list)
        for name, item, loosely in named:
            words = words_of(name)
            self._whole["".join(words)].append(item)
            # Numbers alone spell nothing: a loader may simply count its tensors.
            for word in {word for word in words if loosely and not word.isdecimal()}:
                self._by_word[word].append((words, item))

    def closest(self, name: str) -> list[Item]:
        """The items that `name` spells best; none, if it spells none."""
        words = words_of(name)
        if words and (whole := self._whole.get("".join(words))):
            return whole
        near = {id(item): (own, item) for word in words for own, item in self._by_word.get(word, ())}
        ranked = [(_closeness(words, own), item) for own, item in near.values()]
        best = max((closeness for closeness, _ in ranked), default=None)
        return [item for closeness, item in ranked if closeness == best and any(closeness)]


def _closeness(one: Words, other: Words) -> tuple[int, bool]:
    """How many words the shorter has, if the longer has them all; and whether it has them in that order."""
    shorter, longer = sorted((one, other), key=len)
    if not set(shorter) <= set(longer) or Counter(shorter) - Counter(longer):
        return 0, False
    rest = iter(longer)
    return len(shorter), all(word in rest for word in shorter)
