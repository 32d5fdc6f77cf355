"""`make fuzz`: atheris on our own parsers, from the corpus's files. Any exception but FormatError is a bug.

The arguments are libFuzzer's, such as -max_total_time=60. Finds are left in build/fuzz.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ptformat"]):
    import ptformat
    import ptformat.tensors.content

from ptformat_conformance.model.corpus import frozen_corpus

FOLDER = Path(__file__).parents[1] / "build" / "fuzz"
# Low limits, so that time goes into new paths and not into long ones.
LIMITS = ptformat.Limits(expanded_bytes=1 << 16, inflated_bytes=1 << 20, repeats=1 << 10)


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


def mutate(data: bytes, most: int, seed: int) -> bytes:
    """Half the time keep the length, since one inserted byte ruins every offset in a zip."""
    if seed % 2 or len(data) < 64:
        return bytes(atheris.Mutate(data, most))
    start = seed // 2 % len(data)
    window = data[start : start + 1 + seed // 64 % 24]
    changed: bytes = atheris.Mutate(window, len(window))
    return data[:start] + changed + data[start + len(changed) :]


if __name__ == "__main__":
    (FOLDER / "inputs").mkdir(parents=True, exist_ok=True)
    for case in frozen_corpus().cases():
        for file in [case.path] if case.path.is_file() else case.path.glob("*.metadata"):
            if file.stat().st_size < 12_000:
                (FOLDER / "inputs" / case.id.replace("/", "-")).write_bytes(file.read_bytes())
    options = [f"-artifact_prefix={FOLDER}/", "-timeout=20", "-max_len=12000", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], *options, *sys.argv[1:], str(FOLDER / "inputs")], read, custom_mutator=mutate)
    atheris.Fuzz()
