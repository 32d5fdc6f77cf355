"""The rows of the generator's tables that are frozen, each in its first container and with nothing incidental."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ptformat_conformance.generator.drawing.files import PROFILES
from ptformat_conformance.generator.encoding import Encoding
from ptformat_conformance.generator.files import File
from ptformat_conformance.generator.model import tensor
from ptformat_conformance.generator.tables.catalogue import ROWS
from ptformat_conformance.generator.tables.rows import Row, file_of
from ptformat_conformance.model.containers import CONTAINERS
from recipes.drafts import Draft
from recipes.synthesised.making import SYNTHESISED

FROZEN = Path(__file__).with_suffix(".txt")
"""The rows that stand for a clause, or kill a mutant, which no other case does. The rest are left to the fuzzer."""
# Who reads the containers for which current torch has no entry point.
READ_BY = {
    "flat": "the source of the reader in PyTorch's pull request 9900",
    "model-json": "torch 1.2.0",
    "nemo": "the source of NeMo; torch has no reader for the archive",
    "shards": "the source of Hugging Face transformers; torch has no reader for the index",
}
READ_BY_RULE = {
    "checkpoint.early-dialect": "torch 1.4.0 on Python 2.7",
    "distributed.wrappers": "the specification alone; torch leaves the copying to the class of the wrapper",
    "export.compiled": "the source of load_pt2, with load_weights_from_disk",
    "torchscript.code": "the source of torch.jit.load, which hands over extra files and compiles the code",
    "torchscript.enum": "the source of TorchScript's unpickler, where the class is known",
    "torchscript.mobile": "the source of torch's lite interpreter",
}


def plain_file(row: Row) -> File:
    """The numbers differ by profile, since a twin belongs to one profile, and no two cases have one input."""
    container = row.containers[0]
    return file_of(row, Encoding(container), tensor(first=100 + PROFILES.index(row.profile_in(container))))


def _draft(row: Row, file: File) -> Draft:
    container, profile = CONTAINERS[file.container], row.profile_in(file.container)
    read_by = READ_BY.get(file.container, READ_BY_RULE.get(row.rule))
    if file.container == "model-json" and file.resource:
        read_by = "the source of torch 1.2.0, which hands over no such part"
    return Draft(
        row.case,
        row.description,
        profile,
        " ".join(file.rules),
        file.content,
        file.expect,
        container="none" if row.rule == "container.holder" else file.container,
        verdict=file.verdict,
        tags=row.table,
        reason=file.reason,
        suffix=container.suffix,
        entry=None if row.as_folder else container.entry,
        resource=file.resource,
        synthesised=SYNTHESISED,
        read_by=read_by if file.verdict == "load" else None,
        varies=row.rule in ("zip.deflate", "container.compressed"),
    )


def _identity(file: File) -> str:
    """A twin's expectation says at which level its faulty files are asked for."""
    return repr((file.content, file.resource, file.expect))


def cases() -> Iterator[Draft]:
    rows = {row.case: row for row in ROWS}
    files = [(rows[case], plain_file(rows[case])) for case in FROZEN.read_text(encoding="utf-8").split()]
    valid = {_identity(file): row.case for row, file in files if not file.twin}
    doubted = {row.doubt: (row.rule,) for row in ROWS if row.doubt and not row.refused}
    for row, file in files:
        if not (twin := file.twin):
            yield _draft(row, file)
            continue
        if (key := _identity(twin)) not in valid:
            valid[key] = f"{row.case}-twin"
            described = f"The valid file that {row.case} and others like it differ from."
            rules = " ".join(dict.fromkeys((*doubted.get(row.doubt or "", ()), *twin.rules)))
            yield replace(_draft(row, twin), id=valid[key], description=described, rules=rules)
        yield replace(_draft(row, file), twin=valid[key])
