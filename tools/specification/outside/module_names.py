"""naming.md's table of modules whose state dict has other names than the walk gives them."""

import io
import re
from collections.abc import Iterator

import torch

import ptformat
from specification.rules import read_chapters

ROW = re.compile(r"^\| A quantized `(\w+)` of `torch.ao` \|(.*)\|(.*)\|$", re.MULTILINE)
ARGUMENTS = {"Linear": (2, 2), "Conv2d": (2, 2, 1), "Embedding": (2, 2)}


def differences() -> Iterator[str]:
    rows = ROW.findall(read_chapters()["naming"])
    if [name for name, *_ in rows] != list(ARGUMENTS):
        yield f"the table of quantized modules does not have the rows {list(ARGUMENTS)}"
        return
    for name, in_state_dict, in_walk in rows:
        module = getattr(torch.ao.nn.quantized, name)(*ARGUMENTS[name])
        torch.save(module, file := io.BytesIO())
        keys = [key for key, value in module.state_dict().items() if not isinstance(value, torch.dtype)]
        if keys != re.findall(r"`(.+?)`", in_state_dict):
            yield f"the state dict of a quantized {name} has {keys}"
        walked = [row.name for row in ptformat.listing(ptformat.load(file.getvalue()))]
        first, *ends = (code for code in re.findall(r"`(.+?)`", in_walk) if code != "torch.ScriptObject")
        if walked != [first, *(first[: -len(end)] + end for end in ends)]:
            yield f"the walk of a quantized {name} gives {walked}"
