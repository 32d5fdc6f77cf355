"""A .safetensors file as a dict of tensors, so that `ls` can compare a conversion with its source."""

import os

from ptformat import Limits
from ptformat.containers.safetensors import Safetensors, is_safetensors
from ptformat.files.sources import span_of
from ptformat_inspector.accounting.account import Account, listed
from ptformat_inspector.reading import Reading


def account_of_safetensors(path: str, limits: Limits) -> Account | None:
    """The account of a .safetensors file, or None. Under another name it is a mistake, which the reader reports."""
    if not (path.lower().endswith(".safetensors") and os.path.isfile(path) and is_safetensors(span := span_of(path))):
        return None
    file = Safetensors(span)
    reading = Reading(limits, value={name: file.tensor(name) for name in file.names()})
    reading.context.budget.allow_for(len(span))
    return listed(reading)
