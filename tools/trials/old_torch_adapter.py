"""An adapter for the early releases that alone read some drawn files. It keeps to what Python 2.7 and 3.6 share."""

import binascii
import json
import numbers
import sys

import torch


def named(value, path):
    if torch.is_tensor(value):
        yield ".".join(path), value
    elif isinstance(value, (dict, list, tuple)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            for row in named(item, path + [str(key) if isinstance(key, numbers.Integral) else key]):
                yield row


def row(name, tensor):
    data = binascii.hexlify(tensor.detach().contiguous().numpy().tobytes()).decode()
    return {"name": name, "dtype": str(tensor.dtype)[len("torch.") :], "shape": list(tensor.shape), "data": data}


def answer(path):
    try:
        if sys.argv[1] == "jit":
            value = torch.jit.load(path, map_location="cpu").state_dict()
        else:
            value = torch.load(path, map_location="cpu")
    except Exception as error:
        return {"refused": repr(error)}
    return {"tensors": [row(*pair) for pair in named(value, [])]}


for line in iter(sys.stdin.readline, ""):
    request = json.loads(line)
    reply = {"protocol": 1} if request["op"] == "hello" else dict(answer(str(request["path"])), id=request["id"])
    sys.stdout.write(json.dumps(reply) + "\n")
    sys.stdout.flush()
