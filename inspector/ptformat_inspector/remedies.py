"""The one thing to do about a file that plain `torch.load` refuses. It clears every obstacle, in one release.

A line that can run the file's code says so. Of the text inside a file, only a plain name can reach a line.
"""

import itertools
import json
import os
import re
import shlex
from contextlib import suppress
from typing import NamedTuple

from ptformat import FormatError, Tensor
from ptformat.limits import DEFAULT_LIMITS
from ptformat.wording import some
from ptformat_inspector import weights_only
from ptformat_inspector.accounting.omission import as_argument
from ptformat_inspector.accounting.ranks import file_is_a_shard
from ptformat_inspector.checking import UNSORTED_INDICES
from ptformat_inspector.conversion import Refusal
from ptformat_inspector.conversion.outputs import CHECKPOINT, bytes_to_write
from ptformat_inspector.conversion.parts import model_parts
from ptformat_inspector.conversion.selection import Choices, Selection, select
from ptformat_inspector.errors import BadRequest
from ptformat_inspector.findings import ERROR, Finding
from ptformat_inspector.plain_load import PlainLoad, is_safetensors, is_whole_safetensors, lacking_dtypes, split_advice
from ptformat_inspector.tolerant_reading import TolerantReading
from ptformat_inspector.torch_errors import devices, is_named_safetensors
from ptformat_inspector.torch_releases import RELEASES, Torch, in_words

MOST_PARTS_TRIED = 4
UNPACKERS = {"gzip": "gzip", "xz": "lzma", "bzip2": "bz2"}
WITH_ITS_CODE = {
    "torchscript": 'import torch; model = torch.jit.load({}, map_location="cpu")',
    "export": "import torch; program = torch.export.load({})",
}
AGAIN = "Download or copy the file again."


class Step(NamedTuple):
    text: str
    line: str | None = None
    """To be pasted."""
    language: str | None = None
    """Of the line: python or shell."""


def remedy(reading: TolerantReading, findings: list[Finding], outcome: PlainLoad, torch: Torch) -> list[Step]:
    errors = [finding for finding in findings if finding.severity == ERROR]
    if reading.span is not None and is_safetensors(reading):
        if outcome.loads:
            return [Step("torch.load needs the safetensors package for it:", "pip install safetensors", "shell")]
        return _for_safetensors(_path(reading)) if is_whole_safetensors(reading.span) else [Step(AGAIN)]
    if errors and reading.span is None and os.path.isfile(beside := os.path.join(_path(reading), "model.safetensors")):
        return _for_safetensors(beside)
    if errors and all(error.unknown for error in errors):
        return [Step("Upgrade ptformat. To load the file, try the release of torch that wrote it, or a later one.")]
    if errors:
        return _for_damage(reading, next(error for error in errors if not error.unknown))
    if outcome.loads:
        return []
    if dtypes := lacking_dtypes(reading, torch):
        having = [each for each in RELEASES if not lacking_dtypes(reading, each)]
        use = f"Use torch {in_words(having)}" if having else "Use another release of torch"
        return [Step(f"{use}: torch {torch.series} cannot load a tensor of {some(dtypes)}.")]
    if torch.unranged_marks and any(pickle.unranged_marks for pickle in reading.pickles):
        having = [each for each in RELEASES if not each.unranged_marks]
        return [Step(f"Use one of torch {in_words(having)}: add --torch={having[-1].series} to see how.")]
    return _in_python(reading, findings, torch) or _in_new_file(reading, findings, torch)


def if_trusted(reading: TolerantReading, findings: list[Finding], torch: Torch) -> Step | None:
    """torch's own way to get the whole model, which runs the file's code and may need its packages."""
    is_sound = not any(finding.severity == ERROR for finding in findings)
    if reading.kind in WITH_ITS_CODE and is_sound and not reading.wrapper:
        if reading.kind == "torchscript" and not torch.jit_load:
            having = [each for each in RELEASES if each.jit_load]
            return Step(
                f"To run the whole model, use torch {in_words(having)}: torch {torch.series} cannot run TorchScript. "
                f"Add --torch={having[-1].series} to see how."
            )
        text = "If you trust the file, try this for the whole model. It can run code from the file:"
        return Step(text, WITH_ITS_CODE[reading.kind].format(_literal(_path(reading))), "python")
    return None


def _for_safetensors(path: str) -> list[Step]:
    line = f"import safetensors.torch; weights = safetensors.torch.load_file({_literal(path)})"
    return [Step("Load it in Python with the safetensors package (pip install safetensors):", line, "python")]


def _for_damage(reading: TolerantReading, error: Finding) -> list[Step]:
    if error.rule.startswith("limits."):
        return [Step("If you trust the file, raise that limit with --limit NAME=N, and run explain again.")]
    if error.rule == "container.resource":
        return [Step("Run explain again without --resource, or with a name that the file has.")]
    if "--unlisted N" in error.message:
        line = (
            f"ptformat convert {_argument(_path(reading))} --unlisted 1 -o {_argument(_new_name(reading, 'weights'))}"
        )
        return [Step("Convert one save at a time. For the weights of the first, run this in a shell:", line, "shell")]
    advice = split_advice(error.message)[1]
    if advice and "git lfs" in advice:
        return [Step("Download the real file. In a clone of its repository, run:", "git lfs pull", "shell")]
    if advice and (cut := re.match(r"`(tail -c \+[0-9]+)`", advice)):
        out = _new_name(reading, "cut")
        line = f"{cut[1]} {_argument(_path(reading))} > {_argument(out)} && ptformat explain {_argument(out)}"
        return [Step("Extract the checkpoint, and check it for other problems. In a shell:", line, "shell")]
    if advice and (join := re.search(r"`(cat [^`]+)` in their folder", advice)):
        return [Step("Join the parts. In a shell, in their folder:", join[1], "shell")]
    if advice:
        return [Step(f"{advice[0].upper()}{advice[1:]}.")]
    if error.rule == "zip.crc":
        return [Step(f"{AGAIN} Do not use this copy: some of its values are not those that were saved.")]
    if error.message.startswith("this is not a PyTorch file"):
        return [Step("Check that this is the file that you meant, and download or copy it again.")]
    if error.rule.startswith(("zip.", "pickle.", "legacy.")):
        return [Step(f"{AGAIN} If the new copy is the same, its author has to save it again.")]
    return [Step("ptformat knows no sure way to load this file. Start from the cause above.")]


def _in_python(reading: TolerantReading, findings: list[Finding], torch: Torch) -> list[Step]:
    """Arguments of torch.load that get the whole value, if any do."""
    if reading.span is None or reading.wrapper not in (None, *UNPACKERS):
        return []
    imports, source = "", _literal(_path(reading))
    if reading.wrapper:
        imports = f"import io, {UNPACKERS[reading.wrapper]}; "
        source = f"io.BytesIO({UNPACKERS[reading.wrapper]}.open({source}).read())"
    elif is_named_safetensors(reading, torch):
        source = f'open({source}, "rb")'
    return _loading(reading, findings, torch, "Load it with this line of Python", source, imports)


def _loading(
    reading: TolerantReading, findings: list[Finding], torch: Torch, text: str, source: str, imports: str = ""
) -> list[Step]:
    """The line that loads `source`, if it can clear these findings."""
    inside = [finding for finding in findings if finding.rule != "container.content"]
    allowing = weights_only.remedy(reading, inside, torch)
    if weights_only.obstacles(reading, inside, torch) and not allowing["line"]:
        return []
    if reading.kind not in weights_only.FOR_TORCH_LOAD:
        return []
    on_cpu = ', map_location="cpu"' if devices(reading) else ""
    # Whatever the allowing line imports, it binds the name torch.
    line = f"{imports}{allowing['line'] or 'import torch'}; checkpoint = torch.load({source}{on_cpu})"
    text += ", which keeps torch's safety check on"
    if allowing["line"]:
        text += ". It adds only plain data types to torch's safe list"
    return [Step(f"{text}:", line, "python"), *map(Step, allowing["provisos"])]


def _in_new_file(reading: TolerantReading, findings: list[Finding], torch: Torch) -> list[Step]:
    try:
        options, selection = _conversion(reading)
        _require_loadable_output(selection, reading, findings)
    except Refusal as refusal:
        why = Step(f"`ptformat convert` cannot get the weights out: {str(refusal).rstrip('.')}.")
        return _as_a_zip(reading, findings, torch, "Copy") or [why, *_last_resort(reading)]
    steps = _by_converting(reading, options)
    if isinstance(reading.value, dict) and all(isinstance(item, Tensor) for item in reading.value.values()):
        return steps
    return [*steps, *_as_a_zip(reading, findings, torch, "Or, if you also need the epoch or the optimizer, copy")]


def _require_loadable_output(selection: Selection, reading: TolerantReading, findings: list[Finding]) -> None:
    if UNSORTED_INDICES in findings:
        raise Refusal(f"torch would refuse its output too, since {UNSORTED_INDICES.message}")
    try:
        bytes_to_write(CHECKPOINT, selection.tensors, reading.limits)
    except FormatError as fault:
        raise Refusal(fault.message) from None


def _as_a_zip(reading: TolerantReading, findings: list[Finding], torch: Torch, start: str) -> list[Step]:
    """For a legacy file: all of its value, with its nesting and its settings, where `convert` takes the weights."""
    rest = [finding for finding in findings if finding.rule != "writer.container"]
    if len(rest) == len(findings) or reading.limits != DEFAULT_LIMITS or not weights_only.is_certain(reading, rest):
        return []
    out = _literal(_new_name(reading, "zip"))
    line = f"import ptformat; ptformat.save(ptformat.load({_literal(_path(reading))}), {out})"
    text = f"{start} the whole file to the zip format. This runs no code from the file. In Python:"
    loading = _loading(reading, rest, torch, "Then load the copy with this line", out)
    return [Step(text, line, "python"), *loading] if loading else []


def _by_converting(reading: TolerantReading, options: list[str]) -> list[Step]:
    out = _new_name(reading, "weights")
    weights = f"the weights whose names begin with {options[1]!r}" if options else "the weights"
    others = (
        [part for part in model_parts(reading.account) if part != options[1]] if options and reading.account else []
    )
    if reading.resource is not None:
        options.append(f"--resource={shlex.quote(reading.resource)}")
    options += [
        f"--limit={name}={value}"
        for name in DEFAULT_LIMITS.__dataclass_fields__
        if (value := getattr(reading.limits, name)) != getattr(DEFAULT_LIMITS, name)
    ]
    command = " ".join(["ptformat convert", _argument(_path(reading)), *options, "-o", _argument(out)])
    return [
        Step(f"Copy {weights} to a new file. None of this file's code is run. In a shell:", command, "shell"),
        Step("Then load the new file in Python:", f"import torch; weights = torch.load({_literal(out)})", "python"),
        *([Step(f"The file also has weights under {some(others)}: change --part to get those.")] if others else []),
    ]


def _last_resort(reading: TolerantReading) -> list[Step]:
    """The step with `weights_only=False`. It is not offered for one rank's file, which is of no use even so."""
    if (
        reading.kind not in weights_only.FOR_TORCH_LOAD
        or reading.wrapper
        or reading.span is None
        or _is_one_rank(reading)
    ):
        return []
    text = "Only if you trust the file, since this runs its code: install the packages that it needs, and try"
    line = f'import torch; checkpoint = torch.load({_literal(_path(reading))}, map_location="cpu", weights_only=False)'
    return [Step(f"{text}:", line, "python")]


def _is_one_rank(reading: TolerantReading) -> bool:
    return bool((reading.account and reading.account.sharded_tensors()) or file_is_a_shard(reading))


def _conversion(reading: TolerantReading) -> tuple[list[str], Selection]:
    """The options with which `convert` leaves out none of the weights. If there are none, this raises its refusal."""
    if reading.account is None:
        raise Refusal(reading.faults[0].message if reading.faults else "it cannot be listed")
    for part in (part for part in model_parts(reading.account)[:MOST_PARTS_TRIED] if as_argument(part) == part):
        with suppress(Refusal, BadRequest):
            selection = select(reading.account, Choices(part), CHECKPOINT.obstacle)
            if selection.is_whole and selection.tensors:
                return ["--part", part], selection
    selection = select(reading.account, Choices(), CHECKPOINT.obstacle)
    if not selection.is_whole:
        lost = (f"it has tensors {reason.why}. {reason.way}" for reason in selection.left_out if reason.way)
        raise Refusal(next(lost, None) or selection.unread[0])
    if not selection.tensors:
        raise Refusal("it holds no tensor")
    return [], selection


def _path(reading: TolerantReading) -> str:
    return reading.path or "FILE"


def _new_name(reading: TolerantReading, word: str) -> str:
    """A path beside the input that is not yet taken."""
    path = os.path.normpath(_path(reading))
    if reading.span is not None and (reading.kind in ("shards", "distributed") or reading.wrapper == "folder"):
        # The file stands for its folder, and a new file in there could be taken for a part of the model.
        path = os.path.dirname(path)
    folder, name = os.path.split(os.path.abspath(path) if os.path.basename(path) in ("", ".", "..") else path)
    stem = os.path.join(folder, f"{name.partition('.')[0]}-{word}".lstrip("-"))
    names = itertools.chain([f"{stem}.pt"], (f"{stem}-{number}.pt" for number in itertools.count(2)))
    return next(name for name in names if not os.path.lexists(name))


def _literal(path: str) -> str:
    return json.dumps(path, ensure_ascii=False) if path.isprintable() else ascii(path)


def _argument(path: str) -> str:
    return shlex.quote(f"./{path}" if path.startswith("-") else path)
