"""The reference, as one more loader and writer under test. Its own listing and canonical form are judged too."""

from typing import Any

import ptformat
from ptformat_conformance.drivers.python_worker.harvest import listed
from ptformat_conformance.drivers.python_worker.saving import in_numpy

PTFORMAT_DECLARATION = {
    "name": "ptformat",
    "version": ptformat.__version__,
    "resolved": "the reference reader",
    "level": "values",
    "conversions": [],
}
PTFORMAT_WRITER = {
    "name": "ptformat",
    "version": ptformat.__version__,
    "resolved": "the reference writer",
    "dtypes": in_numpy(),
}
PTFORMAT_REFUSALS = (ptformat.FormatError, ptformat.WriteError)

load, save = ptformat.load, ptformat.save


def ptformat_answer(value: Any, level: str) -> Any:
    return ptformat.canonical(value) if level == "values" else listed(value)
