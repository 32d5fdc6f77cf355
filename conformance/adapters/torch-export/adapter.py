"""torch.export.load reads an exported program, whose tensors are its state dict and its constants."""

import torch
import torch.export.pt2_archive._package  # The first call would import it, within that case's time.

PTFORMAT_DECLARATION = {
    "name": "torch-export",
    "version": str(torch.__version__),
    "profiles": ["bundles"],
    "containers": ["export"],
    "conversions": [],
}


def load(path: str) -> object:
    program = torch.export.load(path)
    return {**program.state_dict, **program.constants}
