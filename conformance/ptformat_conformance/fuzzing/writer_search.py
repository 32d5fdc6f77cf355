"""The search for failures, put to a writer: what is drawn, shrunk and saved is a value, and not a file."""

import json
from collections.abc import Callable, Collection
from pathlib import Path

from ptformat_conformance.fuzzing.finds import VALUE
from ptformat_conformance.fuzzing.search import Search
from ptformat_conformance.generator.drawing.sources import Recorder
from ptformat_conformance.generator.drawing.writer_values import PROFILES, draw_for_writer, drawable_dtypes
from ptformat_conformance.generator.files import File, features
from ptformat_conformance.generator.tables.rows import Row
from ptformat_conformance.generator.writer_cases import writer_case
from ptformat_conformance.generator.writer_values import parts, profiles_of, tensors_in
from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.corpus import Case
from ptformat_conformance.model.expectations import type_of
from ptformat_conformance.model.protocol import Loader
from ptformat_inspector.atomic_write import write_atomically
from ptformat_inspector.json_text import readable_json

# The rules that a feature calls for. Any other feature is a dtype, or plain.
RULES = {
    "views": "tensor.strides tensor.offset",
    "tied": "storage.sharing",
    "devices": "writer.location",
    "parameters": "writer.tensor",
    "scalar": "tensor.shape",
    "empty": "tensor.shape",
    "text": "pickle.text",
    "int": "pickle.integer",
    "float": "pickle.float",
    "bytes": "writer.globals",
    "dtypes": "writer.storage-id",
    **dict.fromkeys(("nested", "list", "tuple"), "pickle.containers"),
}


class WriterSearch(Search):
    def __init__(
        self,
        writer: Loader,
        seed: int,
        profiles: Collection[str],
        dtypes: Collection[str],
        judge_case: Callable[[Case], Result],
    ) -> None:
        super().__init__(writer, seed, ())
        self.profiles, self.judge_case = [name for name in PROFILES if name in profiles], judge_case
        self.dtypes = drawable_dtypes(profiles, dtypes)
        self.containers = [VALUE] if self.profiles and self.dtypes else []
        self.rows = []

    def _draw(self, source: Recorder, row: Row | None) -> File | None:
        value = draw_for_writer(source, self.profiles, self.dtypes)
        tags = profiles_of(value) - {"values"}
        tags |= {type_of(node) for node in parts(value) if not (isinstance(node, str) and node.isascii())}
        for tensor in tensors_in(value):
            tags.add(tensor["dtype"])
            if 0 in tensor["shape"]:
                tags.add("empty")
            if not tensor["shape"]:
                tags.add("scalar")
        named = tuple(sorted(tags - {"dict", "float32"}))
        rules = tuple(dict.fromkeys(rule for tag in named for rule in RULES.get(tag, "").split()))
        return File(json.dumps(value).encode(), VALUE, "load", ("flat",), rules, named, {"value": value})

    def _outcome(self, file: File) -> Result:
        return self.judge_case(_case(file, "model"))

    def save(self, file: File, folder: Path, name: str) -> Case:
        case = _case(file, name)
        write_atomically(folder / f"{name}.json", readable_json(case.data) + "\n")
        return case


def _case(file: File, name: str) -> Case:
    description = f"A generated value, with: {features(file)}."
    return writer_case(f"fuzz/{name}", description, " ".join(file.rules), (file.expect or {})["value"])
