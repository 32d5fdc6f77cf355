"""A row of a table of edge cases, and the file that it stands for."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from ptformat_conformance.generator.encoding import Encoding, Style
from ptformat_conformance.generator.files import PICKLED_TENSORS, File, content_of, file_holding, lay_out
from ptformat_conformance.generator.model import Call, Global, Raw, Tensor, tensor
from ptformat_conformance.model.containers import CONTAINERS, having
from ptformat_inspector.encoders.assembler import op

SAME: Any = object()
MARK = Raw(op("MARK"))
Edit = Callable[[Any], Any]
"""Changes a file's parts, or returns other parts or the whole content."""


def unchanged(parts: Any) -> None:
    pass


def fixture(name: str) -> Global:
    return Global("ptformat_conformance.fixtures", name)


def without(entries: dict[Any, Any], *keys: Any) -> dict[Any, Any]:
    return {key: item for key, item in entries.items() if key not in keys}


@dataclass()
class Row:
    """One file at an edge of the specification. Its verdict and its value are read off the text, and not off a reader.

    A row with no `words` is the template of a group. The file holds `value` between two plain tensors, spelled as
    `written` and then edited by `prepare` and `edit`. A refused row's twin is spelled as `valid`, and only prepared.
    Each of the three can be a function of the first tensor, which the fuzzer draws.
    """

    table: str
    prefix: str
    sentence: str
    """With `{}` for the words."""
    rule: str
    profile: str = ""
    """If the container is a checkpoint."""
    containers: tuple[str, ...] = ("checkpoint",)
    layers: tuple[str, ...] = ("pickle",)
    """Profiles whose encodings do not get in the row's way."""
    words: str = ""
    refused: bool = False
    value: Any = SAME
    valid: Any = SAME
    written: Any = SAME
    is_root: bool = False
    """Whether the value stands alone."""
    prepare: Edit = unchanged
    edit: Edit = unchanged
    choices: dict[str, Any] = field(default_factory=dict)
    resource: str | None = None
    """In place of the container's usual one. Empty for the file as a whole."""
    as_folder: bool = False
    """Whether a frozen case hands over the folder, and not the file that names the others."""
    asked: str | None = None
    """The resource for which a refused row's file is asked, if not its twin's."""
    doubt: str | None = None
    """Why a loader may refuse the valid file."""
    tensors_only: bool = False
    """Whether loaders may rightly differ on the rest of the value."""
    cell: tuple[str, str] | None = None
    """Its place in a table of two dimensions."""

    @property
    def name(self) -> str:
        words = (
            re.sub(r"(?<!\w)-(?=\d)", "minus ", f"{self.prefix} {self.words}").replace("'s", "s").replace("**", " to ")
        )
        return "-".join(re.findall(r"[a-z0-9]+", words.lower()))

    @property
    def case(self) -> str:
        """Its id, if it is frozen."""
        return f"{self.profile_in(self.containers[0])}/{self.name}"

    @property
    def description(self) -> str:
        return self.sentence.format(self.words)

    @property
    def verdict(self) -> str:
        return "reject" if self.refused else "either" if self.doubt else "load"

    def profile_in(self, container: str) -> str:
        return self.profile if container == "checkpoint" else CONTAINERS[container].profile

    def but(self, **fields: Any) -> "Row":
        return replace(self, **fields)

    def refuses(self, words: str, written: Any = SAME, **fields: Any) -> "Row":
        return replace(self, words=words, refused=True, written=written, **fields)

    def reads(self, words: str, written: Any = SAME, **fields: Any) -> "Row":
        return replace(self, words=words, written=written, **fields)


def file_of(row: Row, encoding: Encoding, first: Tensor) -> File:
    container = encoding.container
    encoding = Encoding(container, encoding.salt, **encoding.choices | row.choices)

    def root(*spellings: Any) -> Any:
        subject = next((spelling for spelling in spellings if spelling is not SAME), SAME)
        subject = subject(first) if callable(subject) else subject
        return subject if row.is_root else _around(subject, first, container)

    def laid_out(value: Any, style: Style, *edits: Edit) -> tuple[Any, str | None]:
        parts, resource = lay_out(value, style)
        for edit in edits:
            parts = edit(parts) or parts
        return parts, resource if row.resource is None else row.resource or None

    style = Style(encoding)
    plain = file_holding(root(row.value), *laid_out(root(row.valid, row.value), style, row.prepare), style)
    doubt = row.doubt or plain.reason
    profiles = (profile for profile in (row.profile_in(container), *plain.profiles) if profile != "core")
    valid = replace(
        plain,
        verdict="either" if doubt else "load",
        reason=doubt,
        profiles=tuple(dict.fromkeys(profiles)) or ("core",),
        expect=without(plain.expect or {}, *(["value"] if row.tensors_only else [])),
    )
    own_style = Style(encoding)
    own = content_of(laid_out(root(row.written, row.valid, row.value), own_style, row.prepare, row.edit)[0])
    if container == "pickle" and (style.names_torch or own_style.names_torch):
        # Whatever it spells, it is not for a reader that knows nothing of torch.
        valid = replace(valid, profiles=tuple(dict.fromkeys([*valid.profiles, PICKLED_TENSORS[0]])))
    file = replace(
        valid, content=own, rules=(row.rule,), tags=(f"{'fault' if row.refused else 'edge'}:{row.name}", *plain.tags)
    )
    if not row.refused:
        return file
    return replace(file, verdict="reject", expect=None, reason=None, resource=row.asked or file.resource, twin=valid)


def _around(subject: Any, first: Tensor, container: str) -> Any:
    """The first tensor's storage has the key 0. A control follows the subject, so that a loader has to get past it."""
    is_script = container in having("script")
    ends = (1, 2) if container == "pickle" else (first, tensor((2,), first=70, requires_grad=is_script))
    named = {"first": ends[0], **({} if subject is SAME else {"subject": subject}), "control": ends[1]}
    return Call(Global("__torch__", "Module"), state=named, new=True) if is_script else named
