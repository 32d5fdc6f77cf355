"""Bare pickles, in which each storage is a legacy file of its own."""

import io
from typing import Any

from mutants.legacy import is_legacy, legacy
from mutants.opcodes import Machine
from mutants.switches import bug, require
from mutants.views import Block


class BareMachine(Machine):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.blocks: dict[str, Block] = {}

    def call(self, target: Any, args: Any) -> Any:
        if str(target) != "torch.storage._load_from_bytes":
            return super().call(target, args)
        (data,) = args
        require(type(data) is bytes and is_legacy(data), "no legacy file")
        block = legacy(io.BytesIO(data), self.memo if bug("bare: the inner file writes in the outer memo") else None)
        require(isinstance(block, Block), "no storage", unless="bare: the inner file may hold any value")
        if isinstance(block, Block):
            first = self.blocks.setdefault(block.key, block)
            if first is not block and bug("bare: inner files share one table of keys"):
                return first
        return block
