"""`ptformat ls`: a row for each tensor."""

import argparse
import hashlib
import json
import sys
import unicodedata
from math import prod
from typing import Any

import ptformat
from ptformat.errors import printable
from ptformat_conformance.cli.arguments import add_file, source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    parser.add_argument("--json", action="store_true", help="print a JSON array")
    parser.add_argument("--sha256", action="store_true", help="add the hash of each tensor's content")
    parser.add_argument("--resources", action="store_true", help="list the parts that --resource can pick")


def run(options: argparse.Namespace) -> int:
    if options.resources:
        names = ptformat.resources(source(options.file), limits=options.limits)
        if not names and not options.json:
            print("this file has no resources", file=sys.stderr)
        for line in [json.dumps(names)] if options.json else names:
            print(printable(line))
        return 0
    value = ptformat.load(source(options.file), resource=options.resource, limits=options.limits)
    rows = [describe(row, options) for row in ptformat.listing(value, options.limits)]
    if options.json:
        print("[" + ",".join(f"\n{json.dumps(row)}" for row in rows) + "\n]")
    else:
        print(table(rows))
    return 0


def describe(row: ptformat.Row, options: argparse.Namespace) -> dict[str, Any]:
    tensor = row.tensor
    fields = {"name": row.name, "dtype": tensor.dtype, "shape": tensor.shape, "kind": row.kind}
    fields |= {"device": tensor.device, "path": row.path}
    return fields | ({"sha256": sha256(tensor, options.limits)} if options.sha256 else {})


def sha256(tensor: ptformat.Tensor, limits: ptformat.Limits) -> str | None:
    try:
        return hashlib.sha256(tensor.tobytes(limits)).hexdigest() if tensor.has_content else None
    except ptformat.FormatError as error:
        if error.code != "limits.refuse:expanded_bytes":
            raise
        print(f"ptformat: {tensor!r} has no hash: {error}", file=sys.stderr)
        return None


def table(rows: list[dict[str, Any]]) -> str:
    """Plain columns: a table library would take longer to import than a large file takes to list."""
    if not rows:
        return "no tensors"
    columns = ["name", "dtype", "shape"]
    columns += [name for name, usual in (("kind", "dense"), ("device", "cpu")) if any(r[name] != usual for r in rows)]
    columns += ["sha256"] if "sha256" in rows[0] else []
    shown = [row | {"name": row["name"] or '""', "shape": list(row["shape"])} for row in rows]
    cells = [
        columns,
        *([printable(str(row[name] if row[name] is not None else "-")) for name in columns] for row in shown),
    ]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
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
