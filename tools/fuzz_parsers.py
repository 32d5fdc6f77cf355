"""`make fuzz`: atheris on the library and the commands, from the corpus's files.

A failing input raises anything but FormatError, or takes more than SECONDS or MIB in one command, with the limits at
their defaults. The arguments are libFuzzer's, such as -max_total_time=60. Failing inputs are left in build/fuzz.
"""

import gc
import io
import os
import subprocess
import sys
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ptformat", "ptformat_inspector"]):
    import ptformat
    import ptformat.tensors.content
    from ptformat import records
    from ptformat_inspector.cli import check, convert, explain, ls, main  # noqa: F401 - to be instrumented.
    from ptformat_inspector.cli.main import COMMANDS as SUBCOMMANDS

from ptformat_conformance.model.corpus import frozen_corpus

FOLDER = Path(__file__).parents[1] / "build" / "fuzz"
LONGEST, SECONDS, MIB = 64_000, 2, 256
# For the library alone, whose caller asks for each tensor's content: time goes into new paths, and not into long ones.
LIMITS = ptformat.Limits(expanded_bytes=1 << 16, inflated_bytes=1 << 20, repeats=1 << 10)
SCRATCH = tempfile.TemporaryDirectory()
INPUT = os.path.join(SCRATCH.name, "input.pt")
COMMANDS = [
    ["ls", INPUT],
    ["check", INPUT],
    ["explain", INPUT],
    ["convert", INPUT, "-o", os.path.join(SCRATCH.name, "out.safetensors"), "--allow-collisions"],
    ["convert", INPUT, "-o", os.path.join(SCRATCH.name, "out.pt"), "--allow-collisions"],
]
PARSED = [main.parse(command, SUBCOMMANDS) for command in COMMANDS]


def read(data: bytes) -> None:
    try:
        value = ptformat.load(data, limits=LIMITS)
        for row in ptformat.listing(value, LIMITS):
            if row.name is not None and row.tensor.has_content:
                row.tensor.tobytes(LIMITS)
                row.tensor.numpy(LIMITS)
        ptformat.canonical(value, LIMITS)
        for resource in ptformat.resources(data, limits=LIMITS)[:8]:
            ptformat.load(data, resource=resource, limits=LIMITS)
    except ptformat.FormatError as error:
        str(error)


def memory(field: str) -> float:
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def try_input(data: bytes) -> None:
    """Its checksum picks one command or the library, which tries far more inputs than running all on each would."""
    checksum = zlib.crc32(data)
    if (pick := checksum % (len(COMMANDS) + 1)) == len(COMMANDS):
        return read(data)
    Path(INPUT).write_bytes(data)
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again.
    before, start = memory("VmRSS"), time.process_time()
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        main.run(PARSED[pick])
    if time.process_time() - start > SECONDS / 2 or memory("VmHWM") - before > MIB / 2:
        for command in COMMANDS:
            require_cheap(command)
    gc.unfreeze()  # A command expects to be the last thing that its process does.
    if checksum % 101 == 0:
        gc.collect()


def require_cheap(command: list[str]) -> None:
    """In a process of its own, as a user runs it: instrumented code is several times slower."""
    script = "import sys; from ptformat_inspector.cli.main import main; main(); print(open('/proc/self/status').read())"
    before = os.times()
    output = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, check=True).stdout
    seconds = sum(os.times()[2:4]) - sum(before[2:4])
    peak = int(output.rpartition(b"VmHWM:")[2].split()[0]) / 1024
    if seconds > SECONDS or peak > MIB:
        raise AssertionError(f"ptformat {command[0]} takes {seconds:.1f} s and {peak:.0f} MiB")


def mutate(data: bytes, most: int, seed: int) -> bytes:
    """One inserted byte ruins every offset in a zip, so most changes keep the length, or are packed again."""
    if seed % 4 == 0 and (repacked := with_another_pickle(data, seed // 4)) and len(repacked) <= most:
        return repacked
    if seed % 4 == 1 or len(data) < 64:
        return mutated(data, most, seed // 4)
    start = seed // 4 % len(data)
    window = data[start : start + 1 + seed // 64 % 24]
    changed: bytes = atheris.Mutate(window, len(window))
    return data[:start] + changed + data[start + len(changed) :]


def mutated(data: bytes, most: int, seed: int) -> bytes:
    """Now and then a few bytes are repeated many times, which is how a small file comes to cost much."""
    if seed % 16 or not data:
        return bytes(atheris.Mutate(data, most))
    start = seed // 16 % len(data)
    piece = data[start : start + 1 + seed // 256 % 12]
    return (data[:start] + piece * min(1 << seed // 4096 % 20, (most - len(data)) // len(piece)) + data[start:])[:most]


def with_another_pickle(data: bytes, seed: int) -> bytes | None:
    with suppress(ptformat.FormatError, ValueError):
        old, new = records.ZipReader(data), io.BytesIO()
        with zipfile.ZipFile(new, "w", zipfile.ZIP_DEFLATED if seed % 2 else zipfile.ZIP_STORED) as archive:
            for name in old.names():
                content = bytes(old.read(name))
                if name.endswith((".pkl", ".json")):
                    content = mutated(content, max(len(content), 4 << 20 if seed % 2 else LONGEST // 2), seed // 2)
                archive.writestr(f"archive/{name}", content)
        return new.getvalue()
    return None


def seeds() -> Iterator[tuple[str, bytes]]:
    for case in frozen_corpus().cases():
        for file in [case.path] if case.path.is_file() else case.path.glob("*.metadata"):
            if file.stat().st_size < LONGEST:
                yield case.id.replace("/", "-"), file.read_bytes()


if __name__ == "__main__":
    (FOLDER / "inputs").mkdir(parents=True, exist_ok=True)
    for name, content in seeds():
        (FOLDER / "inputs" / name).write_bytes(content)
    options = [
        f"-artifact_prefix={FOLDER}/",
        "-timeout=300",
        "-reload=0",
        f"-max_len={LONGEST}",
        "-print_final_stats=1",
    ]
    atheris.Setup([sys.argv[0], *options, *sys.argv[1:], str(FOLDER / "inputs")], try_input, custom_mutator=mutate)
    atheris.Fuzz()
