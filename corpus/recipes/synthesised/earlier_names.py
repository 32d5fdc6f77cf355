"""Reconstructors under names that only builds which we cannot run have written."""

from collections.abc import Iterator
from dataclasses import replace

from ptformat_conformance.generator.model import Global, tensor
from recipes.drafts import Draft
from recipes.edits import edited
from recipes.synthesised.making import made, tensors_only, then_control
from recipes.synthesised.rare_arguments import call_of
from recipes.synthesised.rare_containers import frozen


def cases() -> Iterator[Draft]:
    parameter = replace(tensor(), parameter=True, state={"mark": 4})
    written = then_control(value=replace(call_of(parameter), callable=Global("torch._utils", "_rebuild_parameter_v2")))
    description = "A parameter with an attribute is made by _rebuild_parameter_v2, as development builds wrote it."
    draft = made(
        "tensors/parameter-v2-with-state",
        description,
        "tensor.parameter",
        then_control(value=parameter),
        written=written,
    )
    yield tensors_only(draft).either("No release has this function.")
    marked = replace(tensor(), state={"mark": 4})
    written = then_control(value=replace(call_of(marked), callable=Global("torch.tensor", "_rebuild_from_type")))
    description = "A tensor with an attribute is made by _rebuild_from_type, while its module was torch.tensor."
    draft = made(
        "tensors/attribute-through-torch-tensor",
        description,
        "tensor.subclass",
        then_control(value=marked),
        written=written,
    )
    yield tensors_only(draft)
    base = frozen("tensors/device-from-numpy")
    for device, reader in ("xla", None), ("mlc", "the source of torch 1.10.2"):
        name = f"_rebuild_{device}_tensor"
        content = edited(base.data, "data.pkl", b"_rebuild_device_tensor_from_numpy", name.encode())
        description, how = f"A tensor saved as a NumPy array, through {name}.", "The function was then renamed."
        draft = base.changed(f"tensors/device-through-{device}", description, "device-tensor.content", content, how)
        yield replace(draft, tags="device-tensor", read_by=reader)
