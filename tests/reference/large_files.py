"""`make large-files`: over 4 GiB and over 65,535 members, from torch to the reference and from the writer to torch.

It needs real torch, 9 GiB in the temporary folder and 10 GiB of memory, so `make test` does not collect it.
"""

import hashlib
import json
import subprocess

import pytest

import ptformat
from recipes import releases

HASHES = """
import hashlib, json, sys, torch
def hashes(tensors):
    return json.dumps({name: hashlib.sha256(tensor.numpy()).hexdigest() for name, tensor in tensors.items()})
"""
VALUES = {
    # One record over 4 GiB, and one that begins beyond 4 GiB.
    "bytes": "{'first': torch.arange(5), 'huge': torch.arange(2**29 + 1000), 'last': torch.arange(7.0)}",
    "members": "{f't{n}': torch.tensor([n, -n]) for n in range(70_000)}",
}


def under_torch(script, *arguments):
    command = [releases.python_with(releases.BASE), "-c", HASHES + script, *arguments]
    return json.loads(subprocess.check_output(command))


@pytest.mark.parametrize("many", VALUES)
def test_both_ways(many, tmp_path):
    theirs, ours = tmp_path / "theirs.pt", tmp_path / "ours.pt"
    try:
        wanted = under_torch(f"value = {VALUES[many]}; print(hashes(value)); torch.save(value, sys.argv[1])", theirs)
        loaded = ptformat.load(theirs)
        assert {name: hashlib.sha256(tensor.numpy()).hexdigest() for name, tensor in loaded.items()} == wanted
        ptformat.save({name: tensor.numpy() for name, tensor in loaded.items()}, ours)
        assert ours.stat().st_size > 1 << 32 or len(wanted) > 0xFFFF
        for mmap in (False, True):
            script = f"print(hashes(torch.load(sys.argv[1], weights_only=True, mmap={mmap})))"
            assert under_torch(script, ours) == wanted
        assert list(ptformat.load(ours)) == list(wanted)
    finally:
        theirs.unlink(missing_ok=True)
        ours.unlink(missing_ok=True)
