"""`ptformat convert`: a file's weights, as safetensors or as a plain state dict."""

import argparse
import os
from collections.abc import Iterator
from contextlib import suppress
from math import prod
from pathlib import Path

from ptformat.errors import printable
from ptformat.wording import counted, first_lines, some
from ptformat_inspector.accounting.account import Account, account_of
from ptformat_inspector.accounting.omission import as_argument
from ptformat_inspector.atomic_write import replacing
from ptformat_inspector.cli.arguments import add_content_options, add_file, source
from ptformat_inspector.cli.collector import kept_to_the_end
from ptformat_inspector.cli.complaints import BAD_FILE, BAD_USAGE, MOST_WARNINGS, complain, warn
from ptformat_inspector.cli.progress import progress
from ptformat_inspector.conversion import Refusal
from ptformat_inspector.conversion.blocks import Reader
from ptformat_inspector.conversion.outputs import CHECKPOINT, SAFETENSORS, Output, bytes_to_write
from ptformat_inspector.conversion.parts import first_steps, model_parts
from ptformat_inspector.conversion.selection import Choices, Selection, select
from ptformat_inspector.errors import BadRequest

OTHER_FORMATS = (".npz", ".npy", ".gguf", ".onnx", ".h5", ".json", ".safetensor", ".sft")
MOST_HINTS = 4
MOST_NAMED = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    add_content_options(parser)
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="OUT", help="the file to write: NAME.safetensors or NAME.pt"
    )
    parser.add_argument(
        "--part", metavar="NAME", help="take only the tensors under NAME, such as state_dict, and remove that prefix"
    )
    parser.add_argument("--all", action="store_true", help="also write tensors that are outside a module's state dict")
    parser.add_argument("--partial", action="store_true", help="write the rest if some tensors cannot be converted")
    parser.add_argument(
        "--allow-raw",
        action="store_true",
        help="also write tensors that may not be the real weights, such as packed integers",
    )
    parser.add_argument(
        "--allow-collisions", action="store_true", help="if tensors have the same name, add #2, #3 and so on"
    )
    parser.add_argument(
        "--allow-shards", action="store_true", help="convert a single shard, though it is only part of the model"
    )
    parser.add_argument("--verbose", action="store_true", help="name every tensor that is left out")


@kept_to_the_end()
def run(options: argparse.Namespace) -> int:
    suffix = options.output.suffix.lower()
    if suffix in OTHER_FORMATS:
        return complain(f"{options.output}: convert cannot write {suffix}: use .safetensors or .pt", BAD_USAGE)
    output = output_for(options.output)
    try:
        with progress(f"reading {options.file}"):
            account = account_of(
                source(options.file), options.resource, options.limits, options.unlisted, options.ignore_crc
            )
        if is_an_input(options.output, options.file, account):
            return complain(
                f"{options.output} is part of the input, which is never changed: give -o another name", BAD_USAGE
            )
        selection = selection_for(account, options, options.part)
        if not selection.is_whole and not (options.partial and selection.tensors):
            for line in losses(selection, options.verbose):
                complain(f"{options.file}: {line}", BAD_FILE)
            raise Refusal(f"nothing was written{ways_around(account, selection, options)}")
        for line in warnings(account, selection, options.verbose):
            warn(f"{options.file}: {line}")
        if not selection.tensors:
            raise Refusal("there is no tensor to write")
        total = bytes_to_write(output, selection.tensors, options.limits)
        with progress(f"writing {options.output}", total) as advance, replacing(options.output) as file:
            output.write(selection, file, Reader(output.streamed(selection.tensors), options.limits, advance))
    except Refusal as error:
        return complain(f"{options.file}: {error}", BAD_FILE)
    print(*map(printable, summary(account, selection, options)), sep="\n")
    return 0


def output_for(path: Path) -> Output:
    return SAFETENSORS if path.suffix.lower() == ".safetensors" else CHECKPOINT


def selection_for(account: Account, options: argparse.Namespace, part: str | None) -> Selection:
    allowed = options.allow_collisions, options.allow_shards, options.allow_raw
    return select(account, Choices(part, options.all, *allowed, options.unlisted), output_for(options.output).obstacle)


def is_an_input(output: Path, file: str, account: Account) -> bool:
    """Whether `output` is the input, a file that the input names, or a file that is already in an input folder."""
    if not output.exists():
        return False
    stands_for_folder = os.path.basename(file) == "data.pkl" or file.endswith(".metadata")
    if (Path(file).parent if stands_for_folder else Path(file)).resolve() in (output.parent.resolve() / "_").parents:
        return True
    for name in (0 if file == "-" else file, *account.reading.outermost.files_named()):
        with suppress(OSError, ValueError):
            if os.path.samestat(os.stat(name), output.stat()):
                return True
    return False


def losses(selection: Selection, verbose: bool) -> list[str]:
    lines = list(selection.unread)
    lines += [
        f"{told(names, why, verbose, noun)}. {way}" for (why, way, noun), names in selection.left_out.items() if way
    ]
    return shortened(lines, verbose)


def ways_around(account: Account, selection: Selection, options: argparse.Namespace) -> str:
    ways = [f". --partial writes the rest ({counted(len(selection.tensors), 'tensor')})"] if selection.tensors else []
    for key in better_parts(account, options.part):
        with suppress(Refusal, BadRequest):
            if (of_part := selection_for(account, options, key)).is_whole and of_part.tensors:
                ways.append(f". With --part {as_argument(key)}, nothing is missing")
    return "".join(ways)


def warnings(account: Account, selection: Selection, verbose: bool) -> list[str]:
    """The warnings on what the options leave out, or let through."""
    lines = [caution.message for caution in account.cautions if not caution.doubt and not caution.incomplete]
    lines += [f"left out: {line}" for line in (*selection.unread, *selection.passed_over)]
    lines += [f"left out: {told(names, why, verbose, noun)}" for (why, _, noun), names in selection.left_out.items()]
    lines += [told(names, remark, verbose) for remark, names in selection.remarks.items()]
    return shortened(lines, verbose)


def shortened(lines: list[str], verbose: bool) -> list[str]:
    return lines if verbose else first_lines(lines, MOST_WARNINGS, " (--verbose names all)")


def told(names: list[str], why: str, verbose: bool, noun: str = "tensor") -> str:
    return f"{counted(len(names), noun)} {why}: {named(names, verbose)}"


def named(names: list[str], everything: bool) -> str:
    """The names, or their first steps if they are many."""
    if everything:
        return ", ".join(map(repr, names))
    groups = first_steps(names)
    if len(names) <= MOST_NAMED:
        return some(names, MOST_NAMED)
    if 1 < len(groups) <= MOST_NAMED:
        return ", ".join(f"{count:,} under {some([step])}" for step, count in groups.items())
    return f"{some(names)} (--verbose names all)"


def summary(account: Account, selection: Selection, options: argparse.Namespace) -> Iterator[str]:
    elements = sum(prod(tensor.shape) for tensor in selection.tensors.values())
    yield f"{options.output}: {counted(len(selection.tensors), 'tensor')}, {counted(elements, 'element')}"
    if hints := [f"--part {as_argument(part)}" for part in better_parts(account, options.part)]:
        yield f"The names have prefixes. For the model's own names, use {hints[0]}"
        if hints[1:]:
            yield f"For the other weights in the file, use {' or '.join(hints[1:])}"
    elif options.part and len(steps := first_steps(selection.tensors)) == 1 < len(selection.tensors):
        inner = as_argument(f"{options.part.removesuffix('.')}.{min(steps)}")
        yield f"Every name begins with {some(steps)}. If you want only the module of that name, use --part {inner}"


def better_parts(account: Account, given: str | None) -> list[str]:
    """The parts with a model's own names that go further than the one that was given."""
    parts, prefix = model_parts(account), "" if given is None else given.removesuffix(".") + "."
    return [] if given in parts else [part for part in parts if part.startswith(prefix)][:MOST_HINTS]
