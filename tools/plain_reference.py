"""The reference without its shortcuts, as a loader: `pytest conformance --impl=tools/plain_reference.py`."""

from typing import Any

from ptformat.containers.base import Context
from ptformat.files.reading import read
from ptformat.limits import DEFAULT_LIMITS
from ptformat_conformance.drivers.python_worker.reference import (
    PTFORMAT_DECLARATION,
    PTFORMAT_REFUSALS,
    ptformat_answer,
)

__all__ = ["PTFORMAT_DECLARATION", "PTFORMAT_REFUSALS", "load", "ptformat_answer"]


def load(path: str, resource: str | None = None) -> Any:
    return read(path, Context(DEFAULT_LIMITS), resource)[1]
