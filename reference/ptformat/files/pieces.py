"""Files whose names show that they are pieces: the parts of a file that was split, or the ranks of a parallel model."""

import re
from collections.abc import Iterable, Iterator

from ptformat.containers.detection import first_row
from ptformat.containers.folders import Folder
from ptformat.errors import brief

PART = re.compile(r"(?P<stem>.+?)(?:[._-]?part[._-]?|[._-])(?P<number>[0-9]{1,9}|a[a-z])(?P<end>-?of-?[0-9]+)?")
PART_BEFORE_SUFFIX = re.compile(r"(?P<stem>.+?)[._-]?part[._-]?(?P<number>[0-9]{1,9})(?P<end>\.[a-z]+)")
MOST_SPELLED = 12
# Of Llama, Megatron, NeMo, DeepSpeed, GPT-NeoX, metaseq and verl. A rank above 0 proves that there are others.
KNOWN_RANK = re.compile(
    r"(?:^consolidated\.|(?:mp|tp|pp)_rank_|(?<=mp_rank_[0-9]{2})_|model_part-|(?<=model_part-[0-9])-shard"
    r"|^layer_(?=[0-9]+-model_)|(?<=[0-9])-model_(?=[0-9]+-model_states)|size_[0-9]+_rank_)([0-9]{1,9})"
)
# These words also have other meanings, such as the rank of a LoRA, so there have to be both a 0 and a 1.
ANY_RANK = re.compile(r"(?i)(?<![a-z])(?:rank|shard|[mtp]p)[._-]?([0-9]{1,9})")
ONLY_ITS_CODE = "only the model's own code can join them, so use the merging script of the project that saved it"


def how_to_join(folder: Folder, name: str | None = None) -> str | None:
    """Advice, if the file `name`, or else any file, is one of the numbered parts of a single file."""
    groups: dict[tuple[str, str], list[re.Match[str]]] = {}
    for each in folder.names:
        if found := PART.fullmatch(each) or PART_BEFORE_SUFFIX.fullmatch(each):
            groups.setdefault((found["stem"], found["end"] or ""), []).append(found)
    for (stem, end), group in groups.items():
        parts = [found[0] for found in sorted(group, key=lambda found: found["number"].zfill(9))]
        if name in (None, *parts) and _is_split(folder, parts):
            return _advice(parts, stem + end if end.startswith(".") else stem)
    return None


def _is_split(folder: Folder, parts: list[str]) -> bool:
    """Numbered downloads or epochs each begin as a checkpoint does."""
    saves = [first_row(folder.file(part)).name in ("zip", "legacy", "tar", "gzip") for part in parts[:2]]
    return saves == [True, False] or (len(parts) == 1 and "part" in parts[0].rpartition("/")[2])


def _advice(parts: list[str], whole: str) -> str:
    if len(parts) == 1:
        return f"{brief(parts[0])} is one part of a file that was split: get the other parts, and join them in order"
    advice = f"{brief(parts[0])} is the first of {len(parts)} parts of one file: join them in order"
    if not all(re.fullmatch(r"\w[\w./-]*", name, re.ASCII) for name in parts):
        return advice
    if len(parts) <= MOST_SPELLED:
        return f"{advice}, with `cat {' '.join(parts)} > {whole}` in their folder"
    return f"{advice}, with `cat`, from {parts[0]} to {parts[-1]}"


def why_a_rank(name: str, others: Iterable[str]) -> str | None:
    """Evidence that the file `name` has one rank's share of a model. Names have `/` between their parts."""
    candidates = [other for other in others if other != name]
    for start, end, is_known in _numbers(name):
        before, after = name[:start], name[end:]
        numbers = {other: other.removeprefix(before).removesuffix(after) for other in candidates}
        ranks = {int(n): other for other, n in numbers.items() if other == before + n + after and _is_number(n)}
        if ranks and (is_known or {0, 1} <= {int(name[start:end]), *ranks}):
            return f"{brief(name)} and {brief(ranks[min(ranks)])} are ranks of one model"
        if is_known and int(name[start:end]):
            return f"the name {brief(name)} says that it is one of several ranks"
    return None


def _numbers(name: str) -> Iterator[tuple[int, int, bool]]:
    """Where each number of a rank lies in the name, and whether a framework is known to write it so."""
    at = 0
    for step in name.split("/"):
        for pattern in KNOWN_RANK, ANY_RANK:
            yield from ((at + n.start(1), at + n.end(1), pattern is KNOWN_RANK) for n in pattern.finditer(step))
        at += len(step) + 1


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 10
