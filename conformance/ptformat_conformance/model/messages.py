"""A loader's own words, made fit to print and to publish."""

import re
from collections.abc import Collection
from pathlib import Path

from ptformat.errors import printable

LONGEST_MESSAGE = 1000

# What differs between two runs or two machines.
_VARYING = [
    (re.compile(varying), replacement)
    for varying, replacement in (
        (r"\x1b\[[0-9;]*m", ""),
        (
            r"\b\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:?\d\d)?|\b\d\d:\d\d:\d\d([.,]\d+)?",
            "<time>",
        ),
        (r"(?<![\w.])\d+(\.\d+)?( ?(ns|µs|us|ms|secs?|seconds?)|s)\b|\b\d+\.\d+ s\b", "<time>"),
        (r"(?<![\w.:/<>-])(file://)?(/[^\s/'\"`:,()\[\]]+)+/(?=[^\s/])", ".../"),
        (r"\b[A-Za-z]:(\\+[^\s\\'\"]+)*\\+", ".../"),
        (r"\b0x[0-9a-fA-F]{9,16}\b", "0x..."),
        (r"(?<=[\w;])@[0-9a-f]{5,8}\b", "@..."),
        (r"(?<=thread )('[^']*') \(\d+\)", r"\1"),
        (r"\bthread \d+ (?=panic: )", ""),
        (r"==\d+==", ""),
        (r"\b(goroutine|[Pp]id|PID|process)([ =:]+)\d+", r"\1\2N"),
    )
]
# How Go, Zig, Rust, Python, the JVM, node, C++ and the sanitizers announce a death that is no clean error.
PANIC = re.compile(
    r"^((thread \d+ )?panic: .*|fatal error: .*|thread '.*panicked at .*(\n(?!note:).+)?|[\w.]*PanicException\b.*"
    r"|[\w.]*MemoryError\b.*|Exception in thread .*\b(OutOfMemory|StackOverflow)Error.*|FATAL ERROR: .*"
    r"|(Fatal Python error|Windows fatal exception): .*|terminate called .*(\n +what.*)?"
    r"|==\d+==ERROR: \w+Sanitizer.*)",
    re.MULTILINE,
)
# After a prefix, such as a logger's or a progress bar's. A clean error may say this too, so it proves no crash.
_PANIC_WITHIN = re.compile(r"\bpanic: .*")
_QUOTED = re.compile(r"""(["'`])([^"'`]*)\1""")
_NUMBER = re.compile(
    r"((?:opcode|\bop|operand|protocol|version|status|signal|method)\W{0,3}\w+)"
    r"|(?<![\w.])-?\d+(?:\.\d+)*(?:e[+-]\d+)?\b",
    re.IGNORECASE,
)
_NUMBERS = re.compile(r"([\[(])N(?:,? N)*,?([\])])")
_EXCEPTION = re.compile(r"^(Exception in thread .*|[\w.]*(Error|Exception)\b.*|error\b.*)", re.MULTILINE)


def plain(text: str) -> str:
    """Line breaks stay; whatever else a terminal would act on is spelled out."""
    return "\n".join(map(printable, text.split("\n")))


def neutral(text: str, scratch: Path) -> str:
    """Without paths, addresses and times, so that two runs write the same score file."""
    text = re.sub(re.escape(str(scratch)) + r"[/\\]*", "", text[: 20 * LONGEST_MESSAGE])
    text = re.sub(r"\b(model|output)-\d+", r"\1", text)
    for folder in (Path.cwd(), Path.home()):  # These may have spaces, which end any other path.
        if " " in str(folder):
            text = text.replace(str(folder), "/folder")
    for varying, replacement in _VARYING:
        text = varying.sub(replacement, text)
    return text.strip()[:LONGEST_MESSAGE]


def pattern(message: str, names: Collection[str] | None = None) -> str:
    """What two messages share if they have one cause: the first line, without offsets, sizes and tensors' `names`.

    An opcode or a class's name tells causes apart, and stays. With no `names`, all that is in quotes is taken for one.
    A line with a panic is taken for the first.
    """
    line = message.strip().partition("\n")[0]
    if "panic: " not in line and (panic := _PANIC_WITHIN.search(message)):
        line = panic[0]
    line = _QUOTED.sub(lambda m: f"{m[1]}...{m[1]}" if names is None or m[2] in names else m[0], line)
    line = _NUMBER.sub(lambda match: match[1] or "N", re.sub(r"\bmodel\.\w+", "model", line))
    return _NUMBERS.sub(r"\1...\2", line)


def gist(stderr: str) -> str:
    """The line of a dying program's stderr that says why."""
    if panic := PANIC.search(stderr):
        return " ".join(panic[0].split())
    if panic := _PANIC_WITHIN.search(stderr):
        return panic[0].strip()
    if "Traceback (most recent call last):" in stderr:
        stderr = stderr.rpartition("Traceback (most recent call last):")[2]
        return next((line for line in stderr.splitlines() if line[:1].strip()), "")
    if exception := _EXCEPTION.search(stderr):
        return exception[0]
    return next((line for line in reversed(stderr.splitlines()) if line[:1].strip()), "")
