"""Prints this torch's entry for `spec/data/weights-only.json`."""

import io
import json
import pickletools
import platform
import warnings
from importlib import import_module

import torch
from torch import _weights_only_unpickler as unpickler

IMPORTS = ("torch.distributed.tensor", "torch._dynamo")


def is_accepted(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            unpickler.load(io.BytesIO(code.encode("latin-1")))
    except Exception as error:  # An opcode that is accepted fails too, for want of operands.
        return "Unsupported operand" not in str(error)
    return True


def allowed() -> set[str]:
    return {*unpickler._get_allowed_globals(), *unpickler._get_user_allowed_globals()}


def added_by(module: str) -> list[str]:
    before = allowed()
    import_module(module)
    return sorted(allowed() - before)


if __name__ == "__main__":
    entry = {
        "release": torch.__version__.partition("+")[0],
        "python": platform.python_version().rpartition(".")[0],
        "opcodes": sorted(opcode.name for opcode in pickletools.opcodes if is_accepted(opcode.code)),
        "globals": sorted(allowed()),
        "globals_after_import": {module: added_by(module) for module in IMPORTS},
    }
    print(json.dumps(entry, indent=1))
