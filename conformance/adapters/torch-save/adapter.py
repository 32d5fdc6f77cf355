"""torch.save, with its defaults. Devices are not claimed: that would take a GPU of each kind."""

import torch

from ptformat_conformance.model.dtypes import DTYPES

PTFORMAT_WRITER = {
    "name": "torch.save",
    "version": str(torch.__version__),
    "profiles": ["flat", "dtypes", "views", "tied", "nested", "values", "parameters", "flags", "quantized"],
    "dtypes": [name for name in DTYPES if hasattr(torch, name)],
}
INTEGERS = {"qint8": torch.int8, "quint8": torch.uint8, "qint32": torch.int32}

storages: dict[int, torch.UntypedStorage] = {}
"""Those of the value that is being made, by number. Tensors are tied only if they have the same one."""


def ptformat_tensor(tensor: dict, memory: bytearray) -> torch.Tensor:
    dtype = INTEGERS.get(tensor["dtype"]) or getattr(torch, tensor["dtype"])
    if not len(memory):
        made = torch.empty(tensor["shape"], dtype=dtype)
    else:
        storage = storages.setdefault(tensor["storage"], torch.frombuffer(memory, dtype=torch.uint8).untyped_storage())
        view = tensor.get("view", {"offset": 0, "strides": ()})
        made = torch.empty(0, dtype=dtype).set_(storage, view["offset"], tensor["shape"], view["strides"])
    if "scales" in tensor:
        return quantized(made, tensor["scales"], [*map(int, tensor["zero_points"])], tensor["axis"])
    made = made.conj() if tensor.get("conj") else made
    made = torch._neg_view(made) if tensor.get("neg") else made
    requires_grad = tensor.get("requires_grad", False)
    return torch.nn.Parameter(made, requires_grad) if tensor.get("parameter") else made.requires_grad_(requires_grad)


def quantized(integers: torch.Tensor, scales: list[float], zero_points: list[int], axis: int | None) -> torch.Tensor:
    if axis is None:
        return torch._make_per_tensor_quantized_tensor(integers, scales[0], zero_points[0])
    tables = torch.tensor(scales, dtype=torch.float64), torch.tensor(zero_points)
    return torch._make_per_channel_quantized_tensor(integers, *tables, axis)


def save(value: object, path: str) -> None:
    storages.clear()
    torch.save(value, path)
