"""What the synthesised recipes share: a draft from a modelled value, and from one edit to its archive."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ptformat_conformance import fixtures
from ptformat_conformance.generator.canonical import canonical
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.containers.legacy import bare_pickle, legacy
from ptformat_conformance.generator.encoding import Encoding, Style
from ptformat_conformance.generator.model import Global, Tensor, tensor
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.expectations import expectation
from ptformat_inspector.encoders.zip_builder import Archive, Member
from recipes.drafts import Draft

SYNTHESISED = "The generator wrote this file."
LAST = 1 << 30
"""As a position for `inserting`."""
OTHER_DATA = tensor(first=901).storage.data
"""Fits the record of either of `two_tensors`, and is the data of neither."""
Edit = Callable[[Archive], object]


def fixture(name: str) -> Global:
    return Global(fixtures.__name__, name)


def control() -> Tensor:
    return tensor((2, 3), first=71)


def then_control(**features: Any) -> dict[Any, Any]:
    """A plain tensor follows the feature, so that a loader that reads only tensors has to get past it."""
    return {**features, "control": control()}


def two_tensors() -> dict[str, Any]:
    """Their records are of one length, so that taking one for the other raises no error."""
    return then_control(weight=tensor())


def encoded(value: Any, encoding: Encoding | None = None, edit: Edit | None = None) -> bytes:
    style = Style(encoding)
    if style.container == "checkpoint":
        archive = checkpoint(value, style)
        if edit:
            edit(archive)
        content = archive.tobytes()
    else:
        content = legacy(value, style).tobytes() if style.container == "legacy" else bare_pickle(value, style)
    if idle := style.encoding.choices.keys() - {used.partition(":")[0] for used in style.used} - {"memo"}:
        raise ValueError(f"{style.encoding} changes nothing by its choice of {', '.join(sorted(idle))}")
    return content


def made(
    id: str,
    description: str,
    rules: str,
    value: Any,
    encoding: Encoding | None = None,
    *,
    written: Any = None,
    edit: Edit | None = None,
    **fields: Any,
) -> Draft:
    """A file that holds `value`. `written` is another way to spell it, and `edit` changes the finished archive."""
    content = encoded(value if written is None else written, encoding, edit)
    container = encoding.container if encoding else "checkpoint"
    draft = Draft(id, description, id.partition("/")[0], rules, content, expectation(canonical(value)), container)
    return _synthesised(draft, {"suffix": ".pkl" if container == "pickle" else ".pt"} | fields)


def faulty(id: str, description: str, rules: str, twin: str, content: bytes, **fields: Any) -> Draft:
    draft = Draft(id, description, id.partition("/")[0], rules, content, None, verdict="reject", twin=twin)
    return _synthesised(draft, fields)


def _synthesised(draft: Draft, fields: dict[str, Any]) -> Draft:
    # Each implementation of zlib deflates in its own way.
    return replace(draft, synthesised=SYNTHESISED, varies="zip.deflate" in draft.rules.split(), **fields)


def tensors_only(draft: Draft, *more: Json) -> Draft:
    """For a value that cannot be written out, or that loaders may rightly differ on."""
    return replace(draft, expect={"tensors": [*more, *(draft.expect or {})["tensors"]]})


def setting(record: str | None = None, **fields: Any) -> Edit:
    """An edit that sets fields of one member, or of the archive itself."""

    def edit(archive: Archive) -> None:
        target = archive if record is None else archive[record]
        for name, value in fields.items():
            getattr(target, name)  # A misspelled field would otherwise change nothing.
            setattr(target, name, value)

    return edit


def on_every_member(**fields: Any) -> Edit:
    return lambda archive: [setting(member.name.partition("/")[2], **fields)(archive) for member in archive.members]


def together(*edits: Edit) -> Edit:
    return lambda archive: [edit(archive) for edit in edits]


def inserting(position: int, name: str, data: bytes, **fields: Any) -> Edit:
    """An edit that adds a member, under its whole name."""
    return lambda archive: archive.members.insert(position, Member(name, data, **fields))


def respelling(old: bytes, new: bytes) -> Edit:
    """An edit to the first place in the pickle that has `old`."""

    def edit(archive: Archive) -> None:
        before, found, after = archive["data.pkl"].data.partition(old)
        if not found:
            raise ValueError(f"the pickle does not hold {old!r}")
        archive["data.pkl"].data = before + new + after

    return edit
