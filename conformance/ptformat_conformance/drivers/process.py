"""A child process that is read line by line, under caps on time and resident memory."""

import atexit
import contextlib
import locale
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

import psutil

if sys.platform == "win32":
    from ptformat_conformance.drivers.windows_job import CREATION_FLAGS, Job
else:
    CREATION_FLAGS = 0

POLL_SECONDS = 0.02
# Finding a process's descendants means reading every process of the machine.
CENSUS_SECONDS = 0.1
LONGEST_OUTPUT = 1 << 28
TOO_LONG = f"an answer is longer than {LONGEST_OUTPUT >> 20} MiB: give 'sha256' for each tensor above 'hash_above'"
# Of each end: Go explains a panic first, and Python last.
STDERR_KEPT = 1 << 14
WINDOWS_FAULTS = {
    0xC0000005: "an access violation",
    0xC000001D: "an illegal instruction",
    0xC0000094: "a division by zero",
    0xC00000FD: "a stack overflow",
    0xC0000135: "a missing DLL",
    0xC0000374: "a corrupt heap",
    0xC0000409: "an abort",
}
PYTHON_DEFAULTS = {"PYTHONHASHSEED": "0"}
if locale.getpreferredencoding().upper() != "UTF-8":  # As on Windows. The protocol is UTF-8 everywhere.
    PYTHON_DEFAULTS["PYTHONIOENCODING"] = "utf-8"


@dataclass(frozen=True)
class Caps:
    case_seconds: float = 10
    start_seconds: float = 120
    # Resident memory: a cap on address space would break Go, the JVM, node and sanitizers.
    memory_mib: int = 2048

    @staticmethod
    def for_size(size: int) -> "Caps":
        """The caps for a user's file. A loader may hold all of it, widened, and its adapter the answer as hex."""
        return Caps(case_seconds=600, memory_mib=Caps.memory_mib + (12 * size >> 20))


class OutOfTime(Exception):
    def __str__(self) -> str:
        return "no answer within the time limit"


class OutOfMemory(Exception):
    pass


def how_it_ended(status: int | None) -> str:
    if status is None:
        return "it closed its standard output"
    if status >> 28 == 0xC:
        return f"it was ended by Windows with {WINDOWS_FAULTS.get(status, 'a fault')} (0x{status:X})"
    if status >= 0:
        return f"it exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"it was killed by signal {names.get(-status, -status)}"


class Process:
    """`allow` sets the deadline for the calls that follow it. They raise OutOfTime and OutOfMemory."""

    def __init__(self, command: Sequence[str], environment: dict[str, str], caps: Caps) -> None:
        self._caps = caps
        self._child = subprocess.Popen(
            # Windows finds a program such as npx.cmd only by its full name.
            [shutil.which(command[0]) or command[0], *command[1:]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=PYTHON_DEFAULTS | os.environ | environment,
            start_new_session=True,
            creationflags=CREATION_FLAGS,
        )
        if sys.platform == "win32":
            try:
                self._job = Job(self._child.pid)
            except BaseException:
                self._child.kill()
                raise
        self._lines: queue.Queue[bytes] = queue.Queue(maxsize=2)
        self._stderr = b""
        self._stderr_lock = threading.Lock()
        self._family: set[psutil.Process] = set()
        self._deadline = self._next_look = self._next_census = 0.0
        self.output_ended = self._closed = False
        readers = ((self._read_stdout, self._child.stdout), (self._read_stderr, self._child.stderr))
        self._threads = [threading.Thread(target=read, args=(stream,), daemon=True) for read, stream in readers]
        for thread in self._threads:
            thread.start()
        atexit.register(self.close)  # A signal may come before anything else owns it.

    def _read_stdout(self, stream: IO[bytes]) -> None:
        with stream:
            while not self._closed:
                line = stream.readline(LONGEST_OUTPUT)
                self._lines.put(line)
                if not line:
                    return

    def _read_stderr(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := os.read(stream.fileno(), 1 << 16):
                with self._stderr_lock:
                    text = self._stderr + chunk
                    self._stderr = text[:STDERR_KEPT] + text[STDERR_KEPT:][-STDERR_KEPT:]

    def take_stderr(self) -> str:
        """What was written to stderr since the last call, without the middle if it is long."""
        with self._stderr_lock:
            text, self._stderr = self._stderr, b""
        return text.decode("utf-8", "replace").replace("\r\n", "\n").strip()

    def allow(self, seconds: float) -> None:
        now = time.monotonic()
        self._deadline, self._next_look = now + seconds, now + POLL_SECONDS

    def send(self, line: bytes) -> None:
        assert self._child.stdin
        with contextlib.suppress(OSError):  # If it has died, its output ends too.
            self._child.stdin.write(line)
            self._child.stdin.flush()

    def end_input(self) -> None:
        assert self._child.stdin
        with contextlib.suppress(OSError):
            self._child.stdin.close()

    def receive(self) -> bytes:
        """The next line, or nothing when the output has ended."""
        while not self.output_ended:
            self._watch()
            with contextlib.suppress(queue.Empty):
                line = self._lines.get(timeout=POLL_SECONDS)
                self.output_ended = not line
                return line
        return b""

    def wait(self) -> int:
        while (status := self.status(POLL_SECONDS)) is None:
            self._watch()
        return status

    def status(self, patience: float) -> int | None:
        """The exit status, if the process ends within `patience` seconds."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(patience)
        return self._child.returncode

    def _watch(self) -> None:
        now = time.monotonic()
        if now < self._next_look:
            return
        self._next_look = now + POLL_SECONDS
        if self._child.poll() is not None:
            self._kill()  # Something that it started may still hold the pipe open.
        elif self._resident_bytes() > self._caps.memory_mib << 20:
            raise OutOfMemory(f"it used more than {self._caps.memory_mib} MiB of memory")
        if now > self._deadline:
            raise OutOfTime

    def _take_census(self) -> None:
        """Remember the descendants, because one that starts a session of its own outlives the group."""
        self._next_census = time.monotonic() + CENSUS_SECONDS
        with contextlib.suppress(psutil.Error):
            if self._child.poll() is None:
                child = psutil.Process(self._child.pid)
                self._family.update([child, *child.children(recursive=True)])

    def _resident_bytes(self) -> int:
        if time.monotonic() > self._next_census:
            self._take_census()
        total = 0
        for member in list(self._family):
            try:
                # A mapped file is not a flood. Linux counts it as shared, and on Windows it needs no page file.
                memory = member.memory_info()
                total += min(memory.rss - getattr(memory, "shared", 0), getattr(memory, "pagefile", memory.rss))
            except psutil.Error:
                self._family.remove(member)
        return total

    def _kill(self) -> None:
        self._take_census()
        if sys.platform == "win32":
            self._job.kill()
        else:
            with contextlib.suppress(OSError):
                os.killpg(self._child.pid, signal.SIGKILL)
        for member in self._family:
            with contextlib.suppress(psutil.Error):
                member.kill()

    def close(self, patience: float = 0) -> None:
        """End the process and all that it started. It gets `patience` seconds to leave by itself."""
        if self._closed:
            return
        try:
            self._take_census()
            self.end_input()
            self.status(patience)
        finally:
            self._kill()
        self._child.wait()
        if sys.platform == "win32":  # Until they are gone, their open files cannot be removed.
            psutil.wait_procs(list(self._family), timeout=1)
        self._closed = True
        atexit.unregister(self.close)
        while not self._lines.empty():
            self._lines.get()
        for thread in self._threads:
            thread.join(1)
