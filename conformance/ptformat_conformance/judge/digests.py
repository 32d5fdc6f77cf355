"""Comparing a tensor by its hash, a piece at a time.

In place of `data`, a row may have `sha256`; or `pieces`, a function that reads the content from a user's file.
"""

import hashlib
from collections.abc import Iterable

import numpy as np

from ptformat_conformance.judge.results import Incomparable, Result, wrong
from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_conformance.model.elements import changed, converted, decode, narrows

WRONG_ELEMENTS = "wrong elements"
NO_DATA = wrong("a tensor has no data", "it has no data")
INVENTED_DATA = wrong("a tensor has invented data", "it has data, though the file holds none for it")


def content_of(wanted: Json) -> bytes | None:
    if "pieces" in wanted:
        return b"".join(wanted["pieces"]())
    return None if wanted["data"] is None else bytes.fromhex(wanted["data"])


def digest_difference(wanted: Json, got_dtype: str, got_digest: str | None, got_data: bytes | None) -> Result | None:
    if got_digest is None and got_data is None:
        return NO_DATA
    if not {"sha256", "pieces"} & wanted.keys() and wanted["data"] is None:
        return INVENTED_DATA
    if "scales" in wanted and DTYPES[got_dtype].kind == "float":
        raise Incomparable("a dequantized tensor may be rounded in many ways, so its hash says nothing")
    if "sha256" in wanted and got_dtype != wanted["dtype"]:
        raise Incomparable(f"only the hash of the content as {wanted['dtype']} is known")
    # Matching by content may compare one row with many tensors.
    known: Json = wanted.setdefault("digests", {}) if "pieces" in wanted else {wanted["dtype"]: wanted.get("sha256")}
    if known.get(got_dtype) is None:
        pieces = wanted["pieces"]() if "pieces" in wanted else [bytes.fromhex(wanted["data"])]
        known[got_dtype] = _digest(pieces, wanted["dtype"], got_dtype)
    digest, got_digest = known[got_dtype], got_digest or hashlib.sha256(got_data or b"").hexdigest()
    if digest is None:
        return wrong(WRONG_ELEMENTS, f"content: not every value survives as {got_dtype}")
    if got_digest != digest:
        return wrong(WRONG_ELEMENTS, f"content: wanted SHA-256 {digest[:16]}..., got {got_digest[:16]}...")
    return None


def _digest(pieces: Iterable[bytes], dtype: str, as_dtype: str) -> str | None:
    """Hash the content as `as_dtype`. Return None if that dtype lacks one of the values."""
    digest = hashlib.sha256()
    for piece in pieces:
        if as_dtype != dtype:
            values = decode(dtype, piece)
            with np.errstate(all="ignore"):
                piece = converted(values, as_dtype).tobytes()
                if narrows(dtype, as_dtype) and changed(values, decode(as_dtype, piece)).any():
                    return None
        digest.update(piece)
    return digest.hexdigest()
