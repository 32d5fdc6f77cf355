"""`ptformat ls`: a row for each tensor."""

import argparse
import json
import sys
import unicodedata
from importlib import import_module
from math import prod
from typing import Any

import ptformat
from ptformat.errors import printable
from ptformat_inspector.accounting.account import Account, NothingUnlisted, account_of
from ptformat_inspector.accounting.safetensors_file import account_of_safetensors
from ptformat_inspector.accounting.subclasses import Whole
from ptformat_inspector.accounting.walk import class_name
from ptformat_inspector.cli.arguments import add_content_options, add_file, source
from ptformat_inspector.cli.collector import kept_to_the_end
from ptformat_inspector.cli.complaints import BAD_USAGE, complain, warn

MOST_WARNINGS = 20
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
    try:
        account = account_of_safetensors(options.file, options.limits) or account_of(
            source(options.file), options.resource, options.limits, options.unlisted, options.ignore_crc
        )
    except NothingUnlisted as error:
        return complain(f"{options.file}: {error}", BAD_USAGE)
    rows = [describe(row, whole) for row, whole in zip(account.rows, account.wholes, strict=True)]
    if options.sha256:
        # Only now: hashlib would be a twentieth of a plain listing's time.
        hashes = import_module("ptformat_inspector.accounting.hashes").hashes
        digests = hashes([row.tensor for row in account.rows], options.limits, account.ledger.input_size())
        rows = [row | {"sha256": digest} for row, digest in zip(rows, digests, strict=True)]
    if options.json:
        print("[" + ",".join(f"\n{json.dumps(row)}" for row in rows) + "\n]")
    else:
        usual = (each for each in account.unlisted(options.unlisted) if each.omission.usual)
        print(table(rows), *(printable(f"Not listed: {each.message}") for each in usual), sep="\n")
    sys.stdout.flush()  # Warnings come last, where they are seen.
    for line in warnings(account, options.unlisted):
        warn(f"{options.file}: {line}")
    return 0


def warnings(account: Account, picked: list[int]) -> list[str]:
    lines = [caution.message for caution in account.cautions]
    lines += [f"not listed: {each.message}" for each in account.unlisted(picked) if not each.omission.usual]
    more = f"and {len(lines) - MOST_WARNINGS:,} more, which ptformat check --all shows"
    return lines[:MOST_WARNINGS] + [more] * (len(lines) > MOST_WARNINGS)


def describe(row: ptformat.Row, whole: Whole | None) -> dict[str, Any]:
    tensor = row.tensor
    fields: dict[str, Any] = {"name": row.name, "dtype": tensor.dtype, "shape": tensor.shape, "kind": row.kind}
    fields |= {"device": tensor.device, "path": row.path, "subclass": class_name(tensor)}
    fields["part_of"] = whole and {
        "name": whole.name,
        "subclass": whole.subclass,
        "dtype": None if whole.is_bookkeeping else whole.wrapper.dtype,
        "shape": None if whole.is_bookkeeping else whole.wrapper.shape,
        "shard": None if whole.is_bookkeeping else whole.shard,
    }
    return fields


def subclass_cell(row: dict[str, Any]) -> str:
    """Classes go without their modules, which the JSON has."""
    if not (whole := row["part_of"]):
        return str(row["subclass"] or "").rpartition(".")[2][:80]
    name = whole["subclass"].rpartition(".")[2][:80]
    if whole["shape"] is None:
        return f"mesh of {name}"
    logical = f"{name} {whole['dtype']} {list(whole['shape'])}"
    return f"one shard of {logical}: {whole['shard']}" if whole["shard"] else f"part of {logical}"


def table(rows: list[dict[str, Any]]) -> str:
    """Plain columns: a table library would take longer to import than a large file takes to list."""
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
    elements = sum(prod(row["shape"]) for row in rows)
    return "\n".join(
        [*lines, f"{len(rows):,} tensor{'s' * (len(rows) != 1)}, {elements:,} element{'s' * (elements != 1)}"]
    )


def width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
