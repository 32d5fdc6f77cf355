"""The Python side of the page that opens a file. It runs under Pyodide, and arranges what the inspector returns."""

import builtins
import json
import os
from collections.abc import Callable, Iterator, Sized
from functools import cached_property

from ptformat import FormatError
from ptformat.errors import printable
from ptformat.files.quick import collector_paused
from ptformat.files.sources import span_of
from ptformat.limits import DEFAULT_LIMITS
from ptformat.wording import first_lines
from ptformat_inspector.accounting.account import account_of
from ptformat_inspector.accounting.safetensors_file import account_of_safetensors
from ptformat_inspector.annotation import OPCODES, Section, annotate
from ptformat_inspector.checking import bytes_to_sum, check, is_quickly_read
from ptformat_inspector.cli import check as check_command
from ptformat_inspector.cli.complaints import MOST_WARNINGS, SEE_CHECK
from ptformat_inspector.cli.explain import first_bytes
from ptformat_inspector.cli.explanation_text import explanation_lines
from ptformat_inspector.cli.ls import totals
from ptformat_inspector.errors import BadRequest
from ptformat_inspector.explanation import examine, explain
from ptformat_inspector.findings import Finding
from ptformat_inspector.json_text import Json
from ptformat_inspector.outline.tree import Node, tree
from ptformat_inspector.tolerant_reading import TolerantReading, read_tolerantly
from ptformat_inspector.torch_releases import torch_release

TITLE_WIDTH = 16
MOST_OF_A_RULE = 20
OPCODE_PLACES = {op.name: f"pickle-machine.html#opcode-{op.name.lower().replace('_', '-')}" for op in OPCODES.values()}
ZIP_PLACES = {
    **dict.fromkeys(("local header", "descriptor"), "zip.html#a-member-s-data"),
    "directory entry": "zip.html#the-central-directory",
    **dict.fromkeys(("zip64 end record", "zip64 locator", "end record"), "zip.html#the-end-records"),
}
CHAPTERS = {
    "zip archive": "zip.html",
    "legacy container": "legacy.html",
    "tar archive": "tar.html",
    "flat container": "flat.html",
}
plain_len = len


def wide_len(sized: Sized) -> int:
    """`len` for a 32-bit Python, whose own stops at 2 GiB."""
    try:
        return plain_len(sized)
    except OverflowError:
        return sized.__len__()


class Opened:
    """A file or a folder. Each public method answers one request of the page."""

    def __init__(self, path: str, is_huge: bool, on_progress: Callable[[float, float], None]) -> None:
        self.path, self.on_progress = path, on_progress
        builtins.len = wide_len if is_huge else plain_len  # Only where it is needed, since it is slower.
        os.environ["COLUMNS"] = str(1 << 30)  # The browser wraps the lines.

    @collector_paused()
    def reply(self, request: str, argument: str) -> str:
        try:
            return json.dumps(getattr(self, request)(argument))
        except (FormatError, BadRequest) as error:
            cause = str(error)
        except OSError as error:
            cause = error.strerror or str(error)
        except (MemoryError, OverflowError):
            cause = "it needs more memory than a browser gives: install ptformat, and run the command"
        return json.dumps({"error": printable(f"{self.path}: {cause}")})

    @cached_property
    def _reading(self) -> TolerantReading:
        return read_tolerantly(self.path)

    def values(self, _: str) -> Json:
        """What `ptformat show` prints, with nothing folded, and the last line of `ptformat ls`."""
        account = account_of_safetensors(self.path, DEFAULT_LIMITS) or account_of(self.path, None, DEFAULT_LIMITS)
        warnings = [caution.message for caution in account.cautions]
        warnings += [f"not listed: {each.message}" for each in account.unlisted()]
        return {
            "tree": _branch(tree(account.reading.value)),
            "total": totals([row.tensor.shape for row in account.rows]),
            "warnings": [*map(printable, first_lines(warnings, MOST_WARNINGS, SEE_CHECK))],
        }

    def answer(self, release: str) -> Json:
        """What `ptformat explain` prints, and as much of `ptformat check` as is quick."""
        reading, torch = self._reading, torch_release(release)
        findings, features = examine(reading, torch)
        report = explain(reading, findings, features, torch)
        load = report["torch_load"]
        to_paste = {step["line"] for step in [*load["remedy"], load["if_trusted"]] if step}
        verdict, *lines = filter(None, explanation_lines(self.path, report, verbose=False))
        return {
            "verdict": printable(verdict),
            "tone": "invalid" if not load["certain"] else "pass" if load["loads"] and not load["causes"] else "wrong",
            "lines": [
                {"title": "", "code": printable(line)}
                if line in to_paste
                else {"title": line[:TITLE_WIDTH].strip(), "text": line[TITLE_WIDTH:]}
                for line in lines
            ],
            "check": self.check(release) if is_quickly_read(reading) else self._findings(findings, whole=False),
        }

    def check(self, release: str) -> Json:
        done, total = 0, bytes_to_sum(self._reading)

        def advance(count: int) -> None:
            nonlocal done
            done += count
            self.on_progress(float(done), float(total))

        return self._findings(check(self._reading, advance, torch_release(release)), whole=True)

    def _findings(self, findings: list[Finding], whole: bool) -> Json:
        groups = [
            {"severity": severity, "rule": rule, "messages": [*map(printable, first_lines(messages, MOST_OF_A_RULE))]}
            for (severity, rule), messages in check_command.by_rule(findings).items()
        ]
        return {"summary": check_command.summary(findings), "groups": groups, "whole": whole}

    def sections(self, file: str) -> Json:
        """What `ptformat explain --bytes --pickle` adds."""
        return {
            "sections": [
                {"title": each.title, "kind": each.kind, "complete": each.complete, "pieces": [*_pieces(each)]}
                for each in annotate(span_of(file).data)
            ]
        }


def _branch(node: Node) -> list[object]:
    settings = [[printable(name), printable(text), []] for name, _, text in (s.partition("=") for s in node.settings)]
    text = printable(node.text) + (" ..." if node.is_cut else "")
    return [printable(node.name), text, [*settings, *map(_branch, node.children)]]


def _pieces(section: Section) -> Iterator[Json]:
    place = None
    for piece in section.pieces:
        if section.kind == "pickle":
            place = OPCODE_PLACES.get(piece.label)
        elif not piece.depth:  # A field is specified with its structure.
            place = ZIP_PLACES.get(piece.label) or CHAPTERS.get(section.title)
        yield piece._asdict() | {"head": first_bytes(piece), "place": place}
