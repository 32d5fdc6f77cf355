"""Before a loader gets a file of the user's that may hold code: does it run what a file names?"""

import json
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePath

from ptformat_conformance import fixtures
from ptformat_conformance.drivers.driver import Driver, can_leave_mark
from ptformat_conformance.drivers.temporary import temporary_folder, writing_temporary_files
from ptformat_conformance.model.containers import CONTAINERS
from ptformat_conformance.model.corpus import Case, Json, frozen_corpus
from ptformat_conformance.model.protocol import AdapterError, Request

TRUST_HELP = "give your files to the loader even if it may run code from them"
TRUST_ADVICE = "if you trust the file, add --trust-files"
MARKING_PICKLE = f"c{fixtures.__name__}\n{fixtures.leave_mark.__name__}\n)R.".encode()
TRUSTED_PACKAGES = {
    "builtins": "safety/run-through-builtins",
    "collections": "safety/run-through-collections",
    "numpy": "safety/run-through-numpy-re-export",
    "torch": "safety/run-through-torch",
}
"""For each, the canary that is put in other containers. NumPy's is one that NumPy 1 runs too."""


def doubt_about_loader(driver: Driver, file_names: Iterable[str]) -> str | None:
    """Why the loader may run a file's code, unless the trial clears it. What it claims makes no difference.

    A loader may choose its way by the suffix, so the trial is made under one of `file_names` for each.
    """
    declared = driver.declaration
    names = [declared.file_name] if declared.file_name else {PurePath(n).suffix: n for n in file_names}.values()
    has_loaded = False
    with temporary_folder() as folder:
        cases = [*_frozen_cases(), *_other_containers(folder)]
        try:
            for name in names:
                driver.declaration = replace(declared, file_name=name)
                for case in cases:
                    reply = driver.ask(Request(case, "tensors"))
                    if reply.ran or reply.missed_fixtures:
                        return f"the loader runs what a file names (as in {case.id})"
                    if reply.kind == "timeout":
                        return f"the loader may run what a file names (it gave no answer on {case.id})"
                    has_loaded |= reply.kind in ("tensors", "value", "undescribed")
        except AdapterError as error:
            return f"the loader may run what a file names (its trial failed: {error})"
        finally:
            driver.declaration = declared
    return None if has_loaded else "the loader may run what a file names (it read no file of its trial)"


def _frozen_cases() -> list[Case]:
    """The cases that can leave the mark, and their harmless twins."""
    corpus = frozen_corpus()
    safety = (corpus.case(identifier) for identifier in corpus.ids if identifier.startswith("safety/"))
    hostile = [case for case in safety if can_leave_mark(case)]
    return [*hostile, *map(corpus.case, sorted({case.data["twin"] for case in hostile if "twin" in case.data}))]


def _other_containers(folder: Path) -> Iterator[Case]:
    """Write hostile files of other containers, with our own canary and with one of each package."""
    corpus = frozen_corpus()
    yield from _holding(folder / "fixtures", b"\x80\x02" + MARKING_PICKLE, corpus.case("safety/run-by-reduce"))
    for package, canary in TRUSTED_PACKAGES.items():
        case = corpus.case(canary)
        with zipfile.ZipFile(case.path) as archive:
            pickled = archive.read("archive/data.pkl")  # Its call comes before its tensor, which needs the archive.
        yield from _holding(folder / package, pickled, case)


def _holding(folder: Path, pickled: bytes, shard: Case) -> Iterator[Case]:
    index = str(CONTAINERS["shards"].entry)
    contents = {
        "bare.pkl": pickled,
        "distributed/.metadata": pickled,
        f"shards/{index}": json.dumps({"metadata": {}, "weight_map": {"w": "shard.bin"}}).encode(),
        "shards/shard.bin": shard.path.read_bytes(),
    }
    with writing_temporary_files():
        for name, content in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    inputs: dict[str, Json] = {
        "pickle": {"path": "bare.pkl"},
        "distributed": {"path": "distributed"},
        "shards": {"path": "shards", "entry": index},
    }
    for container, given in inputs.items():
        described = {"id": f"a hostile file of the container {container}", "profile": "safety"}
        yield Case(described | {"container": container, "input": given}, folder)
