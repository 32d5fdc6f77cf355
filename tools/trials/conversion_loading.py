"""Converts each case as a user would, and loads the result into a fresh model. `trials.conversions` starts this."""

import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from ptformat_conformance.model.corpus import frozen_corpus
from trials.conversion_models import INCOMPLETE, NO_MODEL, STAND_INS, Model, State, model_of, perceptron

EQUAL, REFUSED, FAILED, WITHOUT_MODEL = "loads equal", "refused with a way that works", "failed", "no model"
SUFFIXES = (".safetensors", ".pt")
HINT = re.compile(r"--part (?!NAME)('[^']+'|\S*[^\s.,;:)])")
Outcome = tuple[str, str]


@dataclass
class Conversion:
    status: int
    printed: str
    output: Path
    part: str | None


def convert(python: str, file: Path, suffix: str, part: str | None = None) -> Conversion:
    """It follows the first `--part` that the command prints."""
    output = Path(f"converted{suffix}")
    output.unlink(missing_ok=True)
    command = [str(Path(python).with_name("ptformat")), "convert", str(file), "-o", str(output)]
    done = subprocess.run([*command, f"--part={part}"] if part else command, capture_output=True, text=True)
    printed = (done.stdout + done.stderr).replace(f"{file}: ", "")
    if part is None and (hint := HINT.search(printed)):
        return convert(python, file, suffix, hint[1].strip("'"))
    return Conversion(done.returncode, " ".join(printed.split()), output, part)


def same(one: Any, other: Any) -> bool:
    if isinstance(one, tuple):
        return isinstance(other, tuple) and len(one) == len(other) and all(map(same, one, other))
    if not isinstance(one, torch.Tensor):
        return bool(one == other)
    return bool(one.dtype == other.dtype and torch.equal(plain(one), plain(other)))


def plain(tensor: Any) -> Any:
    is_wrapper = hasattr(tensor, "__tensor_flatten__")
    return tensor.dequantize() if tensor.is_quantized or is_wrapper else tensor


def differing(state: State, original: State) -> set[str]:
    return (state.keys() ^ original.keys()) | {
        name for name in state.keys() & original.keys() if not same(state[name], original[name])
    }


def fault_in(output: Path, model: Model, original: State) -> str | None:
    fresh = model.build()
    at_first = differing(model.state(fresh), original)
    if not at_first or (dict(fresh.named_parameters()).keys() & original.keys()) - at_first:
        raise AssertionError("the fresh model already has some of the original's parameters")
    try:
        read = import_module("safetensors.torch").load_file if output.suffix == ".safetensors" else torch.load
        model.load(fresh, read(output))
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    wrong = differing(model.state(fresh), original)
    return f"other weights in {sorted(wrong)[:5]}" if wrong else None


def attempt(python: str, file: Path, suffix: str, model: Model, original: State) -> Outcome:
    done = convert(python, file, suffix)
    if done.status == 0:
        how = f"--part {done.part}" if done.part else "no hint"
        fault = fault_in(done.output, model, original)
        return (FAILED, f"{how}: {fault}") if fault else (EQUAL, how)
    if done.status == 1 and "save plain tensors" in done.printed and file.name != "plain.pt":
        way, weights = "saving plain tensors", {name: plain(tensor) for name, tensor in original.items()}
        torch.save(weights, "plain.pt")
        unquantized = Model(partial(perceptron, torch.bfloat16))  # What the torchao cases were made from.
        verdict, detail = attempt(python, Path("plain.pt"), suffix, unquantized, weights)
    elif done.status == 1 and suffix != ".pt" and re.search(r"\s\.pt\b", done.printed):
        way, (verdict, detail) = "a .pt output", attempt(python, file, ".pt", model, original)
    else:
        return FAILED, f"status {done.status}, with no way that the trial can follow: {done.printed[:300]}"
    return (FAILED, f"refused, and {way} fails too: {detail}") if verdict == FAILED else (REFUSED, way)


def attempt_incomplete(python: str, name: str, file: Path, suffix: str) -> Outcome:
    reason, own_name = INCOMPLETE[name]
    done = convert(python, Path(shutil.copy(file, own_name)), suffix)
    Path(own_name).unlink()
    if done.status == 1 and not done.output.exists() and "Traceback" not in done.printed:
        return REFUSED, f"the values are not in the file, which has {reason}"
    return FAILED, f"status {done.status} for {reason}: {done.printed[:300]}"


def outcomes(python: str, name: str, file: Path) -> list[Outcome]:
    """One for each of `SUFFIXES`."""
    if name in NO_MODEL:
        return [(WITHOUT_MODEL, NO_MODEL[name]) for _ in SUFFIXES]
    if name in INCOMPLETE:
        return [attempt_incomplete(python, name, file, suffix) for suffix in SUFFIXES]
    torch.manual_seed(1000)  # No recipe has this seed.
    try:
        model = model_of(name, file)
        original = model.original(file)
        return [attempt(python, file, suffix, model, original) for suffix in SUFFIXES]
    except Exception as error:
        return [(FAILED, f"the trial itself: {error!r:.300}") for _ in SUFFIXES]


def main(python: str, *chosen: str) -> int:
    torch.set_num_threads(1)
    cases = {case.id.partition("/")[2]: case for case in frozen_corpus().cases() if case.profile == "ecosystem"}
    names = [name.removeprefix("ecosystem/") for name in chosen] or list(cases)
    if unknown := [name for name in names if name not in cases]:
        sys.exit(f"no such case: {', '.join(unknown)}. There are {', '.join(cases)}")
    counts: Counter[tuple[str, str]] = Counter()
    for name in names:
        for suffix, (verdict, detail) in zip(SUFFIXES, outcomes(python, name, cases[name].path), strict=True):
            counts[suffix, verdict] += 1
            note = " (into a stand-in)" if name in STAND_INS else ""
            print(f"{name:32} {suffix:12} {verdict}{note}: {detail}", flush=True)
    print()
    for suffix in SUFFIXES:
        tally = (f"{counts[suffix, verdict]} {verdict}" for verdict in (EQUAL, REFUSED, FAILED, WITHOUT_MODEL))
        print(f"{suffix:12} {len(names)} cases: {', '.join(tally)}")
    return int(any(verdict == FAILED for _, verdict in counts))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
