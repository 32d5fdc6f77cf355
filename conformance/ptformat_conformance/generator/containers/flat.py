"""The flat record container: nameless records on a 64-byte grid."""

import struct
from dataclasses import dataclass
from itertools import accumulate

from ptformat_inspector.layouts import signature

BLOCK = 64


@dataclass
class Flat:
    records: list[bytes]
    pad: bytes = b"\xef"
    version: int = 1
    footer_tag: int = 2

    def _padded(self, data: bytes) -> bytes:
        return data + self.pad * (BLOCK - len(data) % BLOCK)

    def _record(self, data: bytes) -> bytes:
        return self._padded(struct.pack("<QQ", 1, len(data))) + self._padded(data)

    def key(self, number: int) -> int:
        """The offset of a record's header."""
        return [*accumulate((len(self._record(data)) for data in self.records), initial=BLOCK)][number]

    def tobytes(self) -> bytes:
        header = self._padded(signature("flat-header") + struct.pack("<Q", self.version))
        footer = self._padded(struct.pack("<QQ", self.footer_tag, self.key(max(len(self.records) - 1, 0))))
        return header + b"".join(map(self._record, self.records)) + footer
