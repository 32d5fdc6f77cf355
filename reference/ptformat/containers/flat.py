"""flat.md: the flat record container of the 2018 previews: nameless records on a 64-byte grid."""

import struct

from ptformat.containers.base import Container
from ptformat.spans import Span

MAGIC = b"PYTORCH1"
BLOCK = 64
PAD = b"\xef"
# A tag and a number: the file's version, a record's length, or the last record's key.
FIELDS = struct.Struct("<QQ")
RECORD_TAG, FOOTER_TAG = 1, 2


class Flat(Container):  # Rule flat.layout
    """A record's key is the offset of its header. As a resource, it is named by that key in decimal."""

    name = "flat"

    def __init__(self, span: Span) -> None:
        span.require(span.head(8) == MAGIC, "flat.header", "the file does not begin with PYTORCH1")
        whole = len(span) % BLOCK == 0 and len(span) >= 2 * BLOCK
        span.require(whole, "flat.footer", "the file is not a whole number of 64-byte blocks", at=len(span))
        _, version = span.unpack(FIELDS, 0, "flat.header", "the header")
        span.require(version <= 1, "flat.header", "the container's version is {}, not 1", version, at=8)
        self.body = span.part(0, len(span) - BLOCK, "flat.footer", "the records")
        tag, self.last_key = span.unpack(FIELDS, len(self.body), "flat.footer", "the footer")
        is_footer = tag == FOOTER_TAG and self.last_key <= len(self.body)
        span.require(is_footer, "flat.footer", "the last block is not a footer", at=len(self.body))

    def record(self, key: int) -> Span:
        on_grid = key % BLOCK == 0 and BLOCK <= key < len(self.body)
        self.body.require(on_grid, "flat.record", "no record can have the key {}", key)
        tag, length = self.body.unpack(FIELDS, key, "flat.record", "a record's header")
        self.body.require(tag == RECORD_TAG, "flat.record", "no record begins at {}", key, at=key)
        return self.body.part(key + BLOCK, length, "flat.record", f"record {key}")

    def record_keys(self) -> list[int]:
        keys, key = [], BLOCK
        while key < len(self.body):
            keys.append(key)
            key += BLOCK + (len(self.record(key)) // BLOCK + 1) * BLOCK
        return keys

    def load(self) -> bytes | None:
        """The last record, which is the index. None if there are no records."""
        return None if self.last_key == len(self.body) == BLOCK else self.record(self.last_key).tobytes()

    def resources(self) -> list[str]:
        return [str(key) for key in self.record_keys()]

    def load_resource(self, resource: str) -> bytes:
        self.require_resource(resource.isascii() and resource.isdigit() and len(resource) < 20, resource)
        return self.record(int(resource)).tobytes()
