"""Something that a file holds and its listing does not, and the words for it."""

import re
from typing import NamedTuple

from ptformat import Storage
from ptformat.containers import legacy as legacy_layout
from ptformat.containers import zip as zip_profile
from ptformat.spans import Span

LEGACY_MAGIC = legacy_layout.MAGIC.to_bytes(10, "little")
# What ptformat does not read, but weights are kept in.
OTHER_FORMATS = {
    rb"(?s)....\0\0\0\0\{": "a safetensors file",
    rb"\x93NUMPY": "a NumPy .npy file",
    rb"GGUF": "a GGUF file",
    rb"\x89HDF\r\n": "an HDF5 file",
}


class Omission(NamedTuple):
    rule: str
    """The rule of the specification that leaves it out."""
    what: str
    content: object = None
    """What `--unlisted` reads: a span that is a file of its own, or else a value."""
    advice: str = ""
    """How to get at it, if it has no `content`."""
    record: str | None = None
    offset: int | None = None
    usual: bool = False
    """Whether torch puts it into every such file, so that it deserves no warning."""
    harmless: bool = False
    """Whether it is known to hold no tensor, as padding and a README do."""
    appended: bool = False
    """Whether it follows a save, and so may be a later one."""
    values: tuple[object, ...] = ()
    """Those within the file's value that it is about. With none, it belongs to every part of the file."""


def as_bytes(span: Span) -> Storage:
    return Storage.of("uint8", span)


def is_a_save(head: bytes) -> bool:
    """Whether a file that begins so is a zip or a legacy file, at any protocol."""
    is_legacy = LEGACY_MAGIC in head[:24] or head.startswith(b"L%d" % legacy_layout.MAGIC)
    return is_legacy or head.startswith(zip_profile.LOCAL_SIGNATURE)


def other_format(head: bytes) -> str | None:
    return next((name for pattern, name in OTHER_FORMATS.items() if re.match(pattern, head)), None)


def as_argument(name: str) -> str:
    """A name from a file, in a command that may be pasted into any shell."""
    return name if re.fullmatch(r"\w[\w./-]{0,200}", name, re.ASCII) else "NAME"
