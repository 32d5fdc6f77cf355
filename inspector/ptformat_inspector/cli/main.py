"""Arguments, exit statuses and error messages of the `ptformat` command."""

import argparse
import importlib
import sys

import ptformat
from ptformat.files.signals import unwinding_on_signals
from ptformat_inspector.cli.complaints import BAD_FILE, BAD_USAGE, complain, complain_of_system
from ptformat_inspector.cli.streams import guarded_output, require_open
from ptformat_inspector.errors import BadRequest

# The package that has each subcommand's module, and what it does.
Commands = dict[str, tuple[str, str]]

SUMMARIES = {
    "ls": "list the tensors in a file",
    "show": "print a file's contents as a short tree, with its settings",
    "dump": "print everything in a file as JSON, with the tensors' data",
    "convert": "write a file's weights as safetensors, or as a plain state dict",
    "check": "check a file for damage, and report every rule that it breaks",
    "explain": "say what torch.load does with a file, why, and what to do about it",
    "reduce": "make a file of a few KB with the same features, for a bug report",
}
COMMANDS: Commands = {name: ("ptformat_inspector.cli", summary) for name, summary in SUMMARIES.items()}


def parse(arguments: list[str], commands: Commands) -> argparse.Namespace:
    top = argparse.ArgumentParser(prog="ptformat", description="Look inside PyTorch files without running them.")
    top.add_argument("--version", action="version", version=f"ptformat {ptformat.__version__}")
    subparsers = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    chosen = [name for name in arguments[:1] if name in commands]
    for name in chosen or commands:
        package, summary = commands[name]
        parser = subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if chosen:
            module = importlib.import_module(f"{package}.{name}")
            module.add_arguments(parser)
            parser.set_defaults(run=module.run)
    return top.parse_args(arguments)


def main(arguments: list[str] | None = None, commands: Commands = COMMANDS) -> int:
    with guarded_output(), unwinding_on_signals():
        return run(parse(sys.argv[1:] if arguments is None else arguments, commands))


def run(options: argparse.Namespace) -> int:
    file = getattr(options, "file", options.command)
    try:
        require_open(sys.stdout, "standard output")
        status: int = options.run(options)
        sys.stdout.flush()
        return status
    except ptformat.FormatError as error:
        return complain(f"{file}: {error}", BAD_FILE)
    except BadRequest as error:
        return complain(f"{file}: {error}", BAD_USAGE)
    except OSError as error:
        return complain_of_system(error, file)
    except KeyboardInterrupt:
        return 130
