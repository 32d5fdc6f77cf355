"""Runs in torch's own environment: says what torch has, and then loads each file that it is given in every mode."""

import json
import sys
from typing import Any

import torch
import torch._weights_only_unpickler as unpickler

from ptformat_conformance.drivers.python_worker.answers import summary
from ptformat_conformance.drivers.python_worker.contents import is_wrapper
from ptformat_conformance.drivers.python_worker.harvest import harvest
from ptformat_conformance.model.containers import LOAD_MODES
from recipes import torch_loader

ATTRIBUTES = frozenset(dir(torch.Tensor))


def reading(path: str, mode: str, with_tensors: bool) -> dict[str, Any]:
    try:
        value = getattr(torch_loader, mode)(path)
    except Exception as error:
        return {"refused": summary(error)}
    if not with_tensors:  # The file is known to be broken, and reading its tensors could crash.
        return {"tensors": None}
    for tensor in dict.values(value) if isinstance(value, dict) else ():
        if isinstance(tensor, torch.Tensor) and not is_wrapper(tensor):
            for hiding_a_method in (vars(tensor).keys() & ATTRIBUTES) - ({"_values"} if tensor.is_nested else set()):
                del vars(tensor)[hiding_a_method]
    try:
        return {"tensors": list(harvest(value))}
    except Exception as error:
        return {"refused": f"on reading a tensor: {summary(error)}"}


def main() -> None:
    torch.set_num_threads(1)
    allowed = {*unpickler._get_allowed_globals(), *unpickler._get_user_allowed_globals()}
    print(json.dumps({"allowed": sorted(allowed), "attributes": sorted(ATTRIBUTES)}), flush=True)
    for line in sys.stdin:
        path, with_tensors = json.loads(line)
        print(json.dumps({mode: reading(path, mode, with_tensors) for mode in LOAD_MODES}), flush=True)


if __name__ == "__main__":
    main()
