"""NumPy's arrays that have no row: masked arrays, subclasses with a state of their own, and those of other dtypes."""

from collections.abc import Iterator
from contextlib import suppress

from ptformat import FormatError, Record, Tensor
from ptformat.tensors.numpy_values import Array, elements_of
from ptformat.values import Global
from ptformat.wording import counted, some
from ptformat_inspector.accounting.omission import Omission
from ptformat_inspector.accounting.walk import Visits

MASKED = "numpy.ma.core._mareconstruct"
OTHER_MAKERS = (MASKED, "numpy.ma.mrecords._mrreconstruct", "numpy.ndarray")
BOOL = Record(Global("numpy", "dtype"), ("b1",), state=(3, "|"))
# By the first letter of a type code. No weight is of these.
NOT_NUMBERS = {"U": "text", "S": "text", "M": "dates", "m": "durations", "O": "objects"}
ADVICE = "ptformat dump shows what the file has there"


def omissions(visits: Visits) -> Iterator[Omission]:
    groups: dict[str | None, Visits] = {}
    masked: Visits = []
    for value, place in visits:
        if isinstance(value, Array) and not value.tensor:
            content = _other_than_numbers(value)
            if not (content and value.kind == "numpy_scalar"):  # One word or date is a setting like any other.
                groups.setdefault(content, []).append((value, place))
        elif isinstance(value, Record) and value.name in OTHER_MAKERS:
            (masked if _data_and_mask(value) else groups.setdefault(None, [])).append((value, place))
    if masked:
        parts = {place.name or "value": _data_and_mask(value) for value, place in masked}
        what = f"the data and the mask of {counted(len(masked), 'masked array')}{_named(masked)}"
        yield Omission("numpy.values", what, parts, values=tuple(value for value, _ in masked))
    for content, found in groups.items():
        what = f"{counted(len(found), 'NumPy array')} of {content or 'an unknown dtype or form'}{_named(found)}"
        values = tuple(value for value, _ in found)
        yield Omission("numpy.values", what, advice=ADVICE, harmless=bool(content), values=values)


def _named(found: Visits) -> str:
    names = some(place.name for _, place in found if place.path)
    return f": {names}" if names else ""


def _other_than_numbers(array: Array) -> str | None:
    """The dtype is among the arguments, or in the state, which dill passes as an argument."""
    for fields in (array.args, array.state, *array.args[2:3]):
        for field in fields[:5] if isinstance(fields, tuple) else ():
            match field:
                case Record(name="numpy.dtype", args=(str(code), *_)):
                    return NOT_NUMBERS.get(code[:1])
    return None


def _data_and_mask(record: Record) -> dict[str, Tensor] | None:
    match record.state:
        case (1, shape, dtype, fortran, data, mask, _) if record.name == MASKED:
            with suppress(FormatError):
                if (numbers := elements_of(dtype, shape, bool(fortran), data)) and (
                    flags := elements_of(BOOL, shape, bool(fortran), mask)
                ):
                    return {"data": numbers, "mask": flags}
    return None
