"""`ptformat ls`: a row for each tensor."""

import argparse
import json
import sys
import unicodedata
from math import prod
from typing import Any

import ptformat
from ptformat.errors import printable
from ptformat.wording import counted, first_lines
from ptformat_inspector.accounting.account import Account, account_of
from ptformat_inspector.accounting.safetensors_file import account_of_safetensors
from ptformat_inspector.accounting.subclasses import Wrapper
from ptformat_inspector.accounting.walk import class_name
from ptformat_inspector.cli.arguments import add_content_options, add_file, source
from ptformat_inspector.cli.collector import kept_to_the_end
from ptformat_inspector.cli.complaints import MOST_WARNINGS, SEE_CHECK, warn

# A longer cell is printed whole, but the other rows are not padded to it.
WIDEST_COLUMN = 160


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    add_content_options(parser)
    parser.add_argument("--json", action="store_true", help="print a JSON array")
    parser.add_argument("--sha256", action="store_true", help="add the hash of each tensor's content")
    parser.add_argument("--resources", action="store_true", help="list the parts that --resource can pick")


@kept_to_the_end()
def run(options: argparse.Namespace) -> int:
    if options.resources:
        names = ptformat.resources(source(options.file), limits=options.limits)
        if not names and not options.json:
            print("this file has no resources", file=sys.stderr)
        for line in [json.dumps(names)] if options.json else names:
            print(printable(line))
        return 0
    account = read_account(options)
    rows = [describe(row, wrapper) for row, wrapper in zip(account.rows, account.wrappers, strict=True)]
    if options.sha256:
        from ptformat_inspector.accounting.hashes import hashes  # Late: hashlib is slow to import.

        digests = hashes([row.tensor for row in account.rows], options.limits, account.reading.input_size())
        rows = [row | {"sha256": digest} for row, digest in zip(rows, digests, strict=True)]
    if options.json:
        print("[" + ",".join(f"\n{json.dumps(row)}" for row in rows) + "\n]")
    else:
        print(table(rows), *usual_omissions(account, options), sep="\n")
    print_warnings(account, options)
    return 0


def read_account(options: argparse.Namespace) -> Account:
    return account_of_safetensors(options.file, options.limits) or account_of(
        source(options.file), options.resource, options.limits, options.unlisted, options.ignore_crc
    )


def usual_omissions(account: Account, options: argparse.Namespace) -> list[str]:
    usual = (each for each in account.unlisted(options.unlisted) if each.omission.usual)
    return [printable(f"Not listed: {each.message}") for each in usual]


def print_warnings(account: Account, options: argparse.Namespace) -> None:
    lines = [caution.message for caution in account.cautions]
    lines += [f"not listed: {each.message}" for each in account.unlisted(options.unlisted) if not each.omission.usual]
    sys.stdout.flush()  # Warnings come last, where they are seen.
    for line in first_lines(lines, MOST_WARNINGS, SEE_CHECK):
        warn(f"{options.file}: {line}")


def describe(row: ptformat.Row, wrapper: Wrapper | None) -> dict[str, Any]:
    tensor = row.tensor
    fields: dict[str, Any] = {"name": row.name, "dtype": tensor.dtype, "shape": tensor.shape, "kind": row.kind}
    fields |= {"device": tensor.device, "path": row.path, "subclass": class_name(tensor)}
    fields["part_of"] = wrapper and {
        "name": wrapper.name,
        "subclass": wrapper.subclass,
        "dtype": None if wrapper.is_mesh else wrapper.tensor.dtype,
        "shape": None if wrapper.is_mesh else wrapper.tensor.shape,
        "shard": None if wrapper.is_mesh else wrapper.shard,
    }
    return fields


def subclass_cell(row: dict[str, Any]) -> str:
    """The column `subclass`. Classes go without their modules, which the JSON has."""
    if not (wrapper := row["part_of"]):
        return str(row["subclass"] or "").rpartition(".")[2][:80]
    name = wrapper["subclass"].rpartition(".")[2][:80]
    if wrapper["shape"] is None:
        return f"mesh of {name}"
    logical = f"{name} {wrapper['dtype']} {list(wrapper['shape'])}"
    return f"one shard of {logical}: {wrapper['shard']}" if wrapper["shard"] else f"part of {logical}"


def table(rows: list[dict[str, Any]]) -> str:
    """The rows in plain columns. A table library would take longer to import than a large file takes to list."""
    if not rows:
        return "no tensors"
    columns = ["name", "dtype", "shape"]
    columns += [name for name, usual in (("kind", "dense"), ("device", "cpu")) if any(r[name] != usual for r in rows)]
    columns += ["sha256"] if "sha256" in rows[0] else []
    columns += ["subclass"] if any(row["subclass"] or row["part_of"] for row in rows) else []
    shown = [
        row | {"name": row["name"] or '""', "shape": list(row["shape"]), "subclass": subclass_cell(row)} for row in rows
    ]
    cells = [
        columns,
        *([printable(str(row[name] if row[name] is not None else "-")) for name in columns] for row in shown),
    ]
    widths = [max(w for w in map(width, column) if w <= WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(cell + " " * (wanted - width(cell)) for cell, wanted in zip(line, widths, strict=True)).rstrip()
        for line in cells
    ]
    return "\n".join([*lines, totals([row["shape"] for row in rows])])


def totals(shapes: list[tuple[int, ...]]) -> str:
    return f"{counted(len(shapes), 'tensor')}, {counted(sum(map(prod, shapes)), 'element')}"


def width(text: str) -> int:
    return len(text) if text.isascii() else sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
