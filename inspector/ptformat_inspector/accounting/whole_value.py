"""What `ptformat dump` needs of a reading. It takes no listing, which some values do not have."""

from collections.abc import Sequence
from typing import Any

from ptformat.inspection import within_limits
from ptformat_inspector.accounting import in_containers
from ptformat_inspector.accounting.account import numbered
from ptformat_inspector.accounting.ledger import Ledger


def canonical_form(ledger: Ledger) -> Any:
    return within_limits(ledger.value, ledger.limits, ledger.input_size())


def appended(ledger: Ledger, picked: Sequence[int]) -> list[str]:
    """A line on each later save, and on bytes that may be a damaged one."""
    unlisted = numbered(in_containers.omissions(ledger), picked)
    return [message for omission, _, message in unlisted if omission.appended and not omission.harmless]
