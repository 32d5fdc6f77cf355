"""A .safetensors file as a dict of tensors, so that `ls` can compare a conversion with its source."""

import os
from typing import Any

from ptformat.inspection import Limits, Safetensors, is_safetensors, span_of
from ptformat_inspector.accounting.account import Account
from ptformat_inspector.accounting.ledger import ledger_of_value


class _WithPairs(Safetensors):
    def form(self, code: str, shape: list[Any]) -> tuple[str, list[Any]]:
        """safetensors counts numbers of four bits, and torch their pairs."""
        if code == "F4" and shape and type(shape[-1]) is int and shape[-1] % 2 == 0:
            return "float4_e2m1fn_x2", [*shape[:-1], shape[-1] // 2]
        return super().form(code, shape)


def account_of_safetensors(path: str, limits: Limits) -> Account | None:
    """None for any other file. Under a PyTorch name, safetensors is a mistake that the reader reports."""
    if not (path.lower().endswith(".safetensors") and os.path.isfile(path) and is_safetensors(span := span_of(path))):
        return None
    file = _WithPairs(span)
    ledger = ledger_of_value({name: file.tensor(name) for name in file.names()}, limits, ignore_crc=False)
    ledger.budget.allow_for(len(span))
    ledger.rows = ledger.listing(ledger.value)
    return Account(ledger)
