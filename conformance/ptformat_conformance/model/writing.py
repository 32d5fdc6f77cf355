"""The adapter protocol for writers: what one declares, and the operation `save`. docs/writers.md describes both."""

from dataclasses import dataclass
from pathlib import Path

from ptformat_conformance.model.corpus import Corpus, Json
from ptformat_conformance.model.dtypes import ASSUMED_DTYPES, DTYPES
from ptformat_conformance.model.protocol import AdapterError, Declaration, Reply, Request, checked_fields

CONTAINERS = ("checkpoint", "legacy")
CONVERSIONS = ("exact-widening", "tuples-as-lists", "unordered-dicts")


@dataclass(frozen=True)
class WriterDeclaration(Declaration):
    """What a writer says it takes. It is sent whole values, and nothing that it has not claimed."""

    dtypes: tuple[str, ...] = ()
    container: str = CONTAINERS[0]

    @staticmethod
    def parse(message: Json, corpus: Corpus) -> "WriterDeclaration":
        if message.get("subject") != "writer":
            raise AdapterError('this adapter is for a loader: a writer answers \'hello\' with "subject": "writer"')
        defaults: Json = {"subject": "writer", "profiles": ("flat",), "dtypes": ASSUMED_DTYPES, "conversions": ()}
        defaults["container"] = CONTAINERS[0]
        choices = {"profiles": tuple(corpus.profiles), "dtypes": tuple(DTYPES), "conversions": CONVERSIONS}
        given = checked_fields(message, defaults, choices | {"container": CONTAINERS})
        del given["subject"]
        return WriterDeclaration(**given, level="values", reach="everything", resources=False)

    def as_json(self) -> Json:
        kept = ("name", "version", "language", "profiles", "dtypes", "container", "conversions")
        return {name: getattr(self, name) for name in kept}


@dataclass(frozen=True)
class SaveRequest(Request):
    target: Path = Path()

    def message(self, number: int, path: Path) -> Json:
        return {"op": "save", "id": number, "path": str(path), "value": self.case.expect["value"]}

    def reply(self, message: Json) -> Reply:
        if "fault" in message:
            raise AdapterError(str(message["fault"]))
        if message.get("saved", True) is not True:
            raise AdapterError("'saved' can only be true; a writer that fails answers 'refused'")
        return Reply.parse(message, "saved")
