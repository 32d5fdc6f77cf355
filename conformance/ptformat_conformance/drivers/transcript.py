"""What passed between the runner and an adapter: the latest exchange for a message, and all of it for a trace."""

from typing import IO

from ptformat.errors import printable
from ptformat_conformance.drivers.temporary import CannotWrite

LINES_SHOWN = 6
WIDTH_SHOWN = 300


class Transcript:
    def __init__(self, trace: IO[bytes] | None = None, prefix: str = "") -> None:
        self._trace, self._prefix = trace, prefix
        self._kept: dict[str, list[str]] = {}
        self._left_out: dict[str, int] = {}
        self.stderr = ""
        """All that was kept of it in the latest exchange."""
        self.traceback = ""
        """Of a Python loader's error in the latest exchange."""

    def begin(self, title: str) -> None:
        self._kept, self._left_out, self.stderr, self.traceback = {}, {}, "", ""
        self._write("#", title)

    def add(self, label: str, text: str | bytes) -> None:
        """`label` is run, sent, got, stderr or ended."""
        text = text.decode("utf-8", "replace") if isinstance(text, bytes) else text
        self.stderr += text if label == "stderr" else ""
        for line in text.splitlines():
            self._write(label, line)
            kept = self._kept.setdefault(label, [])
            kept.append(line if len(line) <= WIDTH_SHOWN else f"{line[:WIDTH_SHOWN]}...")
            if len(kept) > 2 * LINES_SHOWN:
                del kept[LINES_SHOWN]
                self._left_out[label] = self._left_out.get(label, 0) + 1

    def _write(self, label: str, line: str) -> None:
        if self._trace:
            try:
                self._trace.write(f"{self._prefix}{label:6} {printable(line)}\n".encode())
            except OSError as error:
                name, self._trace = self._trace.name, None  # What cleans up must not fail in the same way.
                raise CannotWrite(error.errno, error.strerror, name) from None

    def show(self, *labels: str) -> list[str]:
        """The latest exchange, or only its lines with these labels."""
        lines = []
        for label, kept in self._kept.items():
            if label in labels or not labels:
                gap = [f"({self._left_out[label]:,} more)"] if label in self._left_out else []
                shown = [*kept[:LINES_SHOWN], *gap, *kept[LINES_SHOWN:]]
                lines += [f"  {'' if n else label:6} {printable(line.expandtabs(4))}" for n, line in enumerate(shown)]
        return [line.rstrip() for line in lines]

    def show_traceback(self) -> list[str]:
        return [f"  {printable(line)}".rstrip() for line in self.traceback.splitlines()]
