"""What the files of the profile `core` need, found in the files themselves."""

import pickletools
import textwrap
import zipfile
from functools import cache

from ptformat_conformance.model.corpus import Case, frozen_corpus
from ptformat_conformance.model.dtypes import DTYPES
from specification.markdown import code, table
from specification.rules import current_rules, rule_link


def _cases(profile: str) -> list[Case]:
    return [case for case in frozen_corpus().cases() if case.profile == profile]


@cache
def _instructions() -> set[tuple[str, object]]:
    found: set[tuple[str, object]] = set()
    for case in _cases("core"):
        with zipfile.ZipFile(case.path) as archive:
            program = archive.read(archive.namelist()[0].partition("/")[0] + "/data.pkl")
        found |= {(opcode.name, operand) for opcode, operand, _ in pickletools.genops(program)}
    return found


def opcodes() -> str:
    return textwrap.fill(", ".join(map(code, sorted({name for name, _ in _instructions()}))) + ".", 120)


def dtypes() -> str:
    named = {operand for name, operand in _instructions() if name == "GLOBAL"}
    used = [dtype for dtype in DTYPES.values() if f"torch {dtype.storage_class}Storage" in named]
    rows = ([code(f"torch.{dtype.storage_class}Storage"), code(dtype.name), dtype.size] for dtype in used)
    return table(["Class", "Dtype", "Bytes"], rows)


def rules_of(profile: str) -> str:
    """In the order in which a file is read."""
    stages = ["zip", "checkpoint", "pickle", "value", "numpy", "storage", "dtype", "tensor", "name"]
    cited = {rule for case in _cases(profile) for rule in case.data["rules"]}
    rules = current_rules()
    ordered = sorted(filter(cited.__contains__, rules), key=lambda rule: stages.index(rule.partition(".")[0]))
    return table(["Rule", "Requirement"], ([rule_link(rule), rules[rule]["summary"]] for rule in ordered))


PASSAGES = {"core-opcodes": opcodes, "core-dtypes": dtypes, "rules-of": rules_of}
