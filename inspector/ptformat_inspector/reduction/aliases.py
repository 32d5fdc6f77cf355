"""What stands in for the user's words and numbers. Equal ones get equal aliases, counted in the order of asking."""

import math
from collections import defaultdict
from collections.abc import Collection

from ptformat import Global
from ptformat_inspector.reduction import public

LONGEST_DOTTED = 200
# An integer stays as wide as it was: where each of pickle's opcodes, and each integer type of a loader, begins.
WIDTHS = (2, 1 << 8, 1 << 16, 1 << 31, 1 << 32, 1 << 63, 1 << 64)


class Aliases:
    def __init__(self, words: Collection[str] = public.WORDS) -> None:
        self.words = words
        self.ordinals: defaultdict[object, dict[object, int]] = defaultdict(dict)

    def ordinal(self, kind: object, value: object) -> int:
        return self.ordinals[kind].setdefault(value, len(self.ordinals[kind]))

    def text(self, text: str) -> str:
        if text in public.LAYOUTS or public.SCRIPT_TYPE.fullmatch(text):
            return text
        if device := public.DEVICE.fullmatch(text):
            return text if device[2] is None else f"{device[1]}:{self.ordinal('device', device[2])}"
        return self.dotted(text)

    def dotted(self, text: str) -> str:
        """An alias with the same dots. A numeral becomes a numeral, and a word that is not ASCII another such word."""
        return ".".join(map(self._word, text.split(".") if len(text) <= LONGEST_DOTTED else [text]))

    def _word(self, word: str) -> str:
        if not word or word in self.words:
            return word
        if word.isascii() and word.isdigit():
            return str(self.ordinal("numeral", word))
        return f"{'n' if word.isascii() else 'ñ'}{self.ordinal('word', word) + 1}"

    def name(self, name: Global) -> Global:
        return name if str(name) in public.GLOBALS else Global(self.dotted(name.module), self.dotted(name.name))

    def binary(self, data: bytes) -> bytes:
        """An alias that is not UTF-8, since Python 2's strings are bytes only then."""
        return data and b"\xff%d" % self.ordinal("binary", data)

    def integer(self, number: int) -> int:
        if number in public.INTEGERS:
            return number
        start = max(start for start in WIDTHS if start <= abs(number))
        return (start + self.ordinal(start, abs(number))) * (1 if number > 0 else -1)

    def real(self, number: float) -> float:
        if math.isnan(number):
            return math.nan
        return number if math.isinf(number) else self.ordinal("real", number) + 0.5
