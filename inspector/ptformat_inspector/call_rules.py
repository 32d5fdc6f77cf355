"""The rule `writer.calls`: torch runs what the reference only notes, so it can refuse a form that it does not write."""

import re
from collections.abc import Iterator
from typing import Any

from ptformat import Device, Global, Record, Tensor
from ptformat.errors import brief
from ptformat.tensors.dtypes import DTYPES
from ptformat.tensors.kinds import PresumedTensor
from ptformat_inspector.findings import Finding, refusal, warning
from ptformat_inspector.pickles import PLACEHOLDER, Pickle
from ptformat_inspector.spec_data import facts
from ptformat_inspector.torch_releases import EVER_ALLOWED, RELEASES

# Where each reconstructor takes requires_grad. A quantized tensor's is set too, though it cannot be true.
REQUIRES_GRAD = {
    function["name"].rpartition(".")[2]: at
    for function in facts("reconstructors")["reconstructors"]
    for at, argument in enumerate(function["arguments"])
    if argument["name"] == "requires_grad"
}
# The attributes of a tensor that cannot be set to just anything.
PROPERTIES = re.compile(
    r"m?[TH]|_?grad(_fn)?|grad_dtype|_(base|cdata|version|python_dispatch|has_symbolic_sizes_strides)|device|dtype"
    r"|_has_grad_dtype_override|itemsize|layout|name"
    r"|nbytes|ndim|output_nr|retains_grad|shape|volatile|requires_grad|_\w+_hooks|__\w+__"
    r"|is_(cpu|cuda|ipu|leaf|maia|meta|mkldnn|mps|mtia|nested|quantized|sparse|sparse_csr|vulkan|xla|xpu)"
)
DEVICE = re.compile(
    r"(cpu|cuda|meta|mps|xpu|hpu|mtia|xla|ipu|hip|ve|lazy|vulkan|maia|privateuseone)(:(?P<index>0|[1-9][0-9]{0,2}))?"
)
LAYOUTS = re.compile(r"torch\.(strided|jagged|_mkldnn|sparse_(coo|[bc]s[rc]))")
EXCEPTIONS = {f"exceptions.{name}" for torch in RELEASES for name in torch.renamed_exceptions}
CALLED = EVER_ALLOWED | EXCEPTIONS


def call_findings(pickle: Pickle) -> Iterator[Finding]:
    """The findings on calls of the names that some release allows. Any other name has a finding already."""
    record = pickle.span.record
    built = {id(build.target): build.args for build in pickle.builds}
    for target, args, result, offset in pickle.calls:
        if target == Global("copyreg", "__newobj__") and type(args) is tuple and args:
            target, args = args[0], args[1:]
        if not isinstance(target, Global | Record) or type(args) is not tuple:
            continue
        name = str(target) if isinstance(target, Global) else target.name
        if name not in CALLED or getattr(result, "callable", None) is PLACEHOLDER:  # That one has an error.
            continue
        if isinstance(result, Tensor) and not all(type(given) is bool for given in _requires_grad(target, args)):
            yield refusal("writer.tensor", "requires_grad is not a bool, which torch insists on", record, offset)
        elif isinstance(result, Tensor) and result.kind == "quantized" and _requires_grad(target, args) == (True,):
            yield refusal("writer.tensor", f"a tensor of {result.dtype} has requires_grad set", record, offset)
        elif (
            isinstance(target, Record)
            or ".cuda" in name
            or not _is_usual(target.name, args, result, built.get(id(result)))
        ):
            message = f"{brief(name)} is used in a way that torch does not write: it may refuse that, or drop a tensor"
            yield warning("writer.calls", message, record, offset)


def _requires_grad(target: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """The call's argument `requires_grad`, in a tuple that is empty if it has none."""
    if target.name == "_rebuild_from_type_v2":
        return _requires_grad(args[0], args[2])
    return args[REQUIRES_GRAD.get(target.name, len(args)) :][:1]


def _is_usual(name: str, args: tuple[Any, ...], result: object, state: object) -> bool:
    if type(result) is Record:
        return _is_usual_record(result)
    if isinstance(result, Device):
        return _is_known_device(str(result))
    if not isinstance(result, Tensor):
        return True
    if state is not None or isinstance(result, PresumedTensor):  # Only releases before 0.4 write BUILD on a tensor.
        return False
    match name, args:
        case "_rebuild_tensor", (_, _, size, _):
            return len(size) == len(result.shape)  # Otherwise it is the empty tensor of releases before 0.4.
        case "_rebuild_qtensor", (_, _, size, stride, (_, scales, zeros, axis), _, _):
            return (
                len(stride) == len(size) and type(axis) is int and isinstance(scales, list) == isinstance(zeros, list)
            )
        case "_rebuild_qtensor", (_, _, size, stride, *_):
            return len(stride) == len(size)
        case "_rebuild_meta_tensor_no_storage", (_, size, stride, _):
            return len(stride) == len(size) and DTYPES[result.dtype].kind != "quantized"
        case "_rebuild_device_tensor_from_cpu_tensor" | "_rebuild_device_tensor_from_numpy", (_, _, device, _):
            return _is_known_device(str(device))
        case "_rebuild_njt", (given,):
            keys = {"values", "offsets", "lengths", "_ragged_idx", "_metadata_cache", "requires_grad"}
            return (
                given.keys() == keys and type(given["_metadata_cache"]) is dict and type(given["requires_grad"]) is bool
            )
        case "_rebuild_sparse_tensor", (Record(), (_, _, _, coalesced)) if result.kind == "sparse_coo":
            return isinstance(coalesced, bool | None)
        case "_rebuild_from_type_v2", (function, cls, inner, attributes):
            own_class = "NestedTensor" if result.kind == "jagged" else "Tensor"
            fits = str(cls) not in EVER_ALLOWED or (cls.name == own_class and _are_attributes(attributes))
            return fits and _is_usual(function.name, inner, result, None)
        case "_rebuild_parameter_with_state", (data, _, _, attributes):
            return data.kind in ("dense", "meta") and _are_attributes(attributes)
        case ("_rebuild_tensor_v2", (_, _, _, _, _, _, dict(flags))) | (
            "_rebuild_tensor_v3",
            (*_, Global(), dict(flags)),
        ):
            return all(type(key) is str and type(flag) is bool for key, flag in flags.items())
    return True


def _is_known_device(text: str) -> bool:
    found = DEVICE.fullmatch(text)
    return found is not None and int(found["index"] or 0) < 128


def _is_usual_record(record: Record) -> bool:
    is_bare = not (record.kwargs or record.items or record.entries)
    match record.name.rpartition(".")[2], record.args:
        case "_get_layout", (str(layout),):
            return is_bare and not record.new and record.state is None and bool(LAYOUTS.fullmatch(layout))
        case "Counter", (dict(),):
            return is_bare and not record.new and record.state is None
        case name, () | (str(),) if record.name in EXCEPTIONS and not name.startswith("Unicode"):
            return is_bare and not record.new and record.state is None
        case "_FlatLayout" | "_MeshLayout", ():
            return is_bare and record.new and _are_attributes(record.state)
    return False


def _are_attributes(state: object) -> bool:
    parts = state if type(state) is tuple and len(state) == 2 else (state,)
    return all(
        part is None or (isinstance(part, dict) and all(type(n) is str and not PROPERTIES.fullmatch(n) for n in part))
        for part in parts
    )
