"""A chapter's text, taken apart so that a test can hold what it says to the reference, the corpus or Python."""

import re

from specification.generated import PASSAGE

NUMBER = r"(?<![\w.,])([−-]?\d+(?:[.,]\d+)*[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]*|[a-z]+(?:-[a-z]+)?)"
WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
ORDINALS = ["zeroth", "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth"]


class Chapter:
    def __init__(self, text):
        self.whole = text
        self.text = PASSAGE.sub("", text)
        """What is written by hand."""

    def tables(self, *header):
        """The rows of each table whose header begins with these cells. A row is a list of cells."""
        found = [list(map(cells, block.splitlines())) for block in re.findall(r"(?m)(?:^\|.*\n)+", self.text)]
        chosen = [rows[2:] for rows in found if tuple(rows[0][: len(header)]) == header]
        assert chosen, f"no table has the header {header}"
        return chosen

    def table(self, *header):
        (rows,) = self.tables(*header)
        return rows

    def block(self, start):
        """The block of text whose first line begins so."""
        (found,) = (text for text in re.findall(r"(?ms)^```text\n(.*?)^```$", self.text) if text.startswith(start))
        return found

    def says(self, words):
        """What stands at each `{}` (a number, or its word) and at each `<>` (any text), however lines are wrapped."""
        pieces = {"{}": NUMBER, "<>": r"((?:(?!\n\n).)+?)", " ": r"\s+"}
        pattern = "".join(pieces.get(part) or re.escape(part) for part in re.split(r"(\{\}|<>| )", words))
        matches = list(re.finditer(pattern, self.text, re.DOTALL))
        assert len(matches) == 1, f"the chapter says {words!r} {len(matches)} times"
        kinds = re.findall(r"\{\}|<>", words)
        texts = zip(kinds, matches[0].groups(), strict=True)
        values = [number(text) if kind == "{}" else " ".join(text.split()) for kind, text in texts]
        return values[0] if len(values) == 1 else tuple(values)


def cells(line):
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]


def codes(text):
    """Each piece of code in a cell or a sentence."""
    return re.findall(r"`([^`]+)`", text)


def number(text):
    """As in `65,557`, `2⁶³`, `five` and `sixth`. A release such as `1.6` stays text."""
    if text in WORDS or text in ORDINALS:
        return (WORDS if text in WORDS else ORDINALS).index(text)
    if "." in text:
        return text
    base, power = re.fullmatch(r"[−-]?([\d,]+)(.*)", text, re.ASCII).groups()
    value = int(base.replace(",", "")) ** int(power.translate(str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")) or 1)
    return -value if text[0] in "−-" else value
