"""The flat record container. No release that writes it can be installed, so its files come from its layout."""

import struct
from collections.abc import Iterator
from dataclasses import replace

from ptformat_conformance.drivers.python_worker.describe import describe
from ptformat_conformance.model.expectations import expectation
from recipes.drafts import Draft

INDEX = b'{"mainModule": {}}'
PAYLOADS = (struct.pack("<3f", 1.5, 2.5, 3.5), bytes(range(64)), b"", INDEX)
KEYS = (64, 192, 384, 512)


def flat(payloads: tuple[bytes, ...] = PAYLOADS, pad: bytes = b"\xef", version: int = 1, last: int = KEYS[-1]) -> bytes:
    def block(first: bytes, number: int) -> bytes:
        return first.ljust(8, b"\0") + struct.pack("<Q", number) + pad * 48

    records = (block(b"\1", len(payload)) + payload + pad * (64 - len(payload) % 64) for payload in payloads)
    return block(b"PYTORCH1", version) + b"".join(records) + block(b"\2", last)


def _draft(name: str, description: str, content: bytes, value: bytes | None, key: int | None = None) -> Draft:
    return Draft(
        f"historic/flat-{name}",
        description,
        "historic",
        "flat.layout",
        content,
        expectation(describe(value)),
        "flat",
        tags="flat",
        resource=None if key is None else str(key),
        synthesised="Built from the layout: no release that writes it can be installed.",
        read_by="the source of the reader in PyTorch's pull request 9900",
    )


def cases() -> Iterator[Draft]:
    base = _draft("last-record", "The entry point of four records is the last.", flat(), INDEX)
    first = _draft("by-key", "The first record, fetched by its key.", flat(), PAYLOADS[0], KEYS[0])
    yield from (base, first)
    yield _draft(
        "whole-block", "A record of exactly 64 bytes, which 64 bytes of padding follow.", flat(), PAYLOADS[1], KEYS[1]
    )
    yield _draft("empty-record", "A record of no bytes.", flat(), b"", KEYS[2])
    yield _draft("early-padding", "Padding of 0x40, as the first writers emitted.", flat(pad=b"\x40"), INDEX)
    yield _draft(
        "no-records", "A file with no records, whose footer points at itself.", flat((), last=64), None
    ).either("It has no entry point.")
    overlong = flat()[: KEYS[-1] + 8] + struct.pack("<Q", 65) + flat()[KEYS[-1] + 16 :]
    for name, description, rule, content in (
        ("future-version", "The version is 2.", "flat.header", flat(version=2)),
        ("cut", "The last byte is missing.", "flat.footer", flat()[:-1]),
        ("no-footer", "The footer is missing.", "flat.footer", flat()[:-64]),
        ("footer-past-end", "The footer points past the end of the file.", "flat.footer", flat(last=6400)),
        ("footer-off-grid", "The footer points between two blocks.", "flat.record", flat(last=KEYS[-1] + 8)),
        ("record-too-long", "The last record runs into the footer.", "flat.record", overlong),
    ):
        yield base.broken(f"historic/flat-{name}", description, rule, content, "")
    yield replace(
        first.broken(
            "historic/flat-key-inside-record",
            "The key that is asked for lies inside a record.",
            "flat.record",
            flat(),
            "",
        ),
        resource="128",
    )
