"""Each dtype, from the specification's data. The reference has its own table, which the suite has to judge."""

from __future__ import annotations  # The Python worker imports this, on Python 3.9 too.

from dataclasses import dataclass
from typing import Any

from ptformat_inspector.spec_data import facts


@dataclass(frozen=True)
class DType:
    name: str
    size: int
    kind: str
    """One of float, complex, integer, bool, quantized and opaque."""
    storage_class: str | None = None
    """Without `Storage`. torch writes a dtype that has none on an untyped storage."""
    export_code: int | None = None
    safetensors: str | None = None
    made_of: str | None = None
    """The dtype of each half of a complex number, or the integer that a quantized or opaque element is stored as."""
    widens_to: tuple[str, ...] = ()
    """For a float or a complex number: the dtypes that hold each of its values."""
    exact_bits: int = 0
    """For a float: every integer of so many bits is one of its values."""
    values_per_byte: int = 1
    since: str | None = None
    """The first release of torch that has it, if that is later than 2.14.1."""

    @property
    def word(self) -> int:
        """The number of bytes that a change of byte order reverses."""
        return self.size // 2 if self.kind == "complex" else self.size


_ROWS = {row["name"]: row for row in facts("dtypes")["dtypes"]}


def _holds(wide: dict[str, Any], narrow: dict[str, Any]) -> bool:
    """Whether `wide` is a larger float, or a larger complex number, that has every value of `narrow`."""
    if wide["kind"] != narrow["kind"] or wide["kind"] not in ("float", "complex") or wide["size"] <= narrow["size"]:
        return False
    outer, inner = (_ROWS[row["made_of"] or row["name"]]["float"] for row in (wide, narrow))
    return all(outer[field] >= inner[field] for field in ("fraction_bits", "largest"))


def _dtype(row: dict[str, Any]) -> DType:
    return DType(
        row["name"],
        row["size"],
        "integer" if row["kind"] in ("signed", "unsigned") else row["kind"],
        row["storage_class"] and row["storage_class"].removesuffix("Storage"),
        row["export_code"],
        row["safetensors"],
        row["made_of"],
        widens_to=tuple(name for name, wide in _ROWS.items() if _holds(wide, row)),
        exact_bits=row["float"]["fraction_bits"] + 1 if row["kind"] == "float" else 0,
        values_per_byte=row["values_per_byte"] or 1,
        since=row["since"],
    )


DTYPES = {name: _dtype(row) for name, row in _ROWS.items()}
EARLY_DTYPES = tuple(name for name in DTYPES if name in facts("reconstructors")["early_classes"]["prefixes"].values())
COMMON_DTYPES = tuple(DTYPES)[:10]
ASSUMED_DTYPES = tuple(name for name, dtype in DTYPES.items() if not dtype.since)
"""Those of a writer that declares none. A later dtype has to be claimed, so that its arrival fails no writer."""
QUANTIZED = tuple(name for name, dtype in DTYPES.items() if dtype.kind == "quantized")
STORAGE_CLASSES = {name: dtype.storage_class for name, dtype in DTYPES.items() if dtype.storage_class}
EXPORT_CODES = {name: code for code, name in sorted((d.export_code, n) for n, d in DTYPES.items() if d.export_code)}
