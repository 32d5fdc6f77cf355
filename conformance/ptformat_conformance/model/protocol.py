"""Version 1 of the adapter protocol, as the runner sees it. docs/adapters.md describes it for authors."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Protocol

from ptformat_conformance.model.containers import CONTAINERS
from ptformat_conformance.model.conversions import CONVERSIONS
from ptformat_conformance.model.corpus import Case, Corpus, Json
from ptformat_conformance.model.expectations import REACHES

VERSION = 1
LEVELS = ("tensors", "values")
_KINDS = {str: "text", tuple: "a list", bool: "true or false"}
REPLY_FIELDS = ("tensors", "value", "saved", "refused", "crashed", "fault")
_REPLY_START = re.compile(r"""\{\s*["'](id|tensors|value|saved|refused|crashed|fault)["']\s*:""")


class AdapterError(Exception):
    """The adapter, not the loader, is at fault. This is an error of the run, never an outcome."""


@dataclass(frozen=True)
class Declaration:
    """What a loader says it does."""

    name: str
    version: str
    language: str
    resolved: str
    level: str
    profiles: tuple[str, ...]
    reach: str
    conversions: tuple[str, ...]
    resources: bool
    root_keys: bool = True
    """Whether a loader whose reach is one dict can be told which dict."""
    file_name: str = ""
    """What each input has to be called, for a loader that picks its format by the name."""
    containers: tuple[str, ...] = ()
    """If any: the only containers that it claims, of those that its profiles hold."""

    @staticmethod
    def parse(message: Json, corpus: Corpus) -> "Declaration":
        if message.get("subject") == "writer":
            raise AdapterError("this adapter is for a writer: score it with --writer")
        defaults: Json = {
            "level": "tensors",
            "profiles": corpus.default_profiles,
            "reach": "everything",
            "conversions": ("exact-widening",),
            "resources": False,
            "root_keys": True,
            "file_name": "",
            "containers": (),
        }
        choices = {"level": LEVELS, "reach": REACHES, "profiles": tuple(corpus.profiles), "conversions": CONVERSIONS}
        declaration = Declaration(**checked_fields(message, defaults, choices | {"containers": CONTAINERS}))
        if declaration.level == "values" and declaration.reach != "everything":
            raise AdapterError("a loader at the values level returns the whole tree, so its reach is 'everything'")
        if re.search(r"[/\\:\x00-\x1f\ud800-\udfff]|^\.\.?$|^.{100}", declaration.file_name):
            raise AdapterError(f"the file name {declaration.file_name!r:.120} has to be short, and with no folder")
        return declaration

    def as_json(self) -> Json:
        """Without `resolved`, which holds paths of the machine."""
        left_out = ["resolved", *(name for name in ("file_name", "containers") if not getattr(self, name))]
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name not in left_out}


def checked_fields(message: Json, defaults: Json, choices: Mapping[str, Collection[str]]) -> Json:
    """A declaration's fields, each of its default's type, and those that say whose it is."""
    defaults = dict.fromkeys(("name", "version", "language"), "unknown") | {"resolved": ""} | defaults
    given: Json = {key: tuple(item) if isinstance(item, list) else item for key, item in message.items()}
    given.pop("protocol", None)
    for key, item in given.items():
        if key not in defaults:
            raise AdapterError(f"the declaration has the unknown field {key!r}; known: {', '.join(defaults)}")
        if type(item) is not type(defaults[key]):
            raise AdapterError(f"the declaration's {key!r} is {item!r}; it has to be {_KINDS[type(defaults[key])]}")
        for choice in item if isinstance(item, tuple) else [item]:
            if key in choices and choice not in tuple(choices[key]):
                raise AdapterError(f"{choice!r} is not among the {key} to choose from: {', '.join(choices[key])}")
    return defaults | given


@dataclass(frozen=True)
class Request:
    case: Case
    level: str
    root_key: str | None = None

    @property
    def options(self) -> Json:
        given = {"resource": self.case.resource, "root_key": self.root_key, "hash_above": self.case.hash_above}
        return {name: option for name, option in given.items() if option is not None}

    def message(self, number: int, path: Path) -> Json:
        return {"op": "load", "id": number, "level": self.level, "path": str(path)} | self.options

    def reply(self, message: Json) -> "Reply":
        return Reply.parse(message, self.level)


@dataclass(frozen=True)
class Reply:
    """`kind` is tensors or value, with the answer as `body`. Any other has a message there.

    Those are saved, refused, crashed, timeout, and undescribed: the loader succeeded, and the adapter then failed.
    """

    kind: str
    body: Any
    ran: bool = False
    """Whether the loader ran a function that the file names."""
    missed_fixtures: bool = False
    """Whether the loader tried to import the module that cases name, and did not find it."""

    @staticmethod
    def parse(message: Json, level: str) -> "Reply":
        if "fault" in message and message.get("loaded") is True:
            return Reply("undescribed", str(message["fault"]))
        if "fault" in message:
            raise AdapterError(str(message["fault"]))
        answer = "value" if level == "values" else level
        kinds = [kind for kind in (answer, "refused", "crashed") if kind in message]
        if len(kinds) != 1:
            raise AdapterError(f"a reply needs exactly one of '{answer}', 'refused' and 'crashed'")
        body = message[kinds[0]]
        if kinds[0] == "tensors" and isinstance(body, list):
            # A hash map gives another order in each run, and the first mismatch is the one reported.
            body = sorted(body, key=lambda tensor: str(isinstance(tensor, dict) and tensor.get("name")))
        body = body if kinds[0] in ("tensors", "value") else str(body)
        return Reply(kinds[0], body)


def read_hello(line: str) -> Json:
    hello = parse_json(line)
    if not isinstance(hello, dict):
        raise AdapterError(
            f"the adapter answered 'hello' with a line that is not a JSON object: {line[:200]!r}. "
            "Send everything but replies to stderr"
        )
    if "fault" in hello:
        raise AdapterError(str(hello["fault"]))
    if hello.get("protocol") != VERSION:
        raise AdapterError(f"the adapter speaks protocol {hello.get('protocol')!r}, not {VERSION}")
    return hello


def find_reply(line: str, has_id: bool = True) -> Json | None:
    """None if the line is only a loader's chatter. Chatter with no line break may come before a reply."""
    message = parse_json(line)
    if isinstance(message, dict):
        return message if not message.keys().isdisjoint(("id", "protocol", *REPLY_FIELDS)) else None
    start = _REPLY_START.search(line)
    if start is None:
        return None
    try:
        message, _ = json.JSONDecoder().raw_decode(line, start.start())
    except (ValueError, RecursionError) as error:
        if start.start() > 0:
            return None
        raise AdapterError(f"a reply is not valid JSON: {error}") from None
    if start.start() == 0:
        raise AdapterError("a line goes on after the reply. End each reply with a line break, and answer only once")
    return message if ("id" in message) == has_id and not message.keys().isdisjoint(REPLY_FIELDS) else None


def parse_json(text: str) -> Any:
    """None if it is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


class Loader(Protocol):
    """A loader under test, however it is reached."""

    declaration: Declaration

    def ask(self, request: Request) -> Reply: ...
    def close(self) -> None: ...
