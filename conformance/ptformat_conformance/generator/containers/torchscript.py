"""TorchScript archives. The value is a tree of modules: calls of `__torch__` classes whose state is their attributes.

A tensor attribute that needs a gradient is declared a parameter, and any other a buffer.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeGuard

from ptformat_conformance.generator.containers.archives import archive_of
from ptformat_conformance.generator.containers.storage_ids import StorageIds
from ptformat_conformance.generator.encoding import Encoding, Style
from ptformat_conformance.generator.model import Call, Global, Tensor, tensor
from ptformat_conformance.generator.pickler import dumps
from ptformat_inspector.encoders.zip_builder import Archive

SCALAR_TYPES = {bool: "bool", int: "int", float: "float", str: "str", type(None): "Optional[int]", Tensor: "Tensor"}
LIST_BUILDERS = {"List[int]": "int", "List[float]": "double", "List[bool]": "bool", "List[Tensor]": "tensor"}
CONSTANT = tensor(first=-9)
"""No code refers to it."""


def is_script_module(value: Any) -> TypeGuard[Call]:
    return isinstance(value, Call) and isinstance(value.callable, Global) and value.callable.module == "__torch__"


def state_dict_paths(module: Call) -> Iterator[list[str]]:
    for name, attribute in module.state.items():
        if isinstance(attribute, Tensor):
            yield [name]
        elif is_script_module(attribute):
            yield from ([name, *path] for path in state_dict_paths(attribute))


def torchscript(module: Any, style: Style | None = None) -> Archive:
    style = style or Style(Encoding("torchscript"))
    if not is_script_module(module):
        raise ValueError("the value of a TorchScript archive is a module of a __torch__ class")
    constants = (CONSTANT,) if style.take("script_constants") == "same-keys" else ()
    records = _pickled("data", _tagged(module, style), style)
    records["code/__torch__.py"] = "".join(dict.fromkeys(_classes(module))).encode()
    records |= _pickled("constants", constants, style)
    return archive_of(records | {"version": b"3\n", "byteorder": b"little"}, style)


def _pickled(name: str, value: Any, style: Style) -> dict[str, bytes]:
    ids = StorageIds(style, sixth_item=style.take("script_ids") == "six-items")
    pickle = dumps(value, style, ids)
    return {f"{name}/{key}": storage.data for storage, key in ids.keys.items()} | {f"{name}.pkl": pickle}


def _type(value: Any) -> str:
    match value:
        case list():
            return f"List[{_type(value[0] if value else 0)}]"
        case tuple([_, *_]):
            return f"Tuple[{', '.join(map(_type, value))}]"
        case dict():
            return f"Dict[{', '.join(map(_type, next(iter(value.items()), ('', 0))))}]"
    if is_script_module(value):
        return f"__torch__.{value.callable.name}"
    if type(value) not in SCALAR_TYPES:
        raise ValueError(f"a {type(value).__name__} cannot be an attribute of a TorchScript module")
    return SCALAR_TYPES[type(value)]


def _classes(module: Call) -> Iterator[str]:
    tensors = {name: value for name, value in module.state.items() if isinstance(value, Tensor)}
    lines = [f"class {module.callable.name}(Module):"]
    for table, trained in (("__parameters__", True), ("__buffers__", False)):
        names = "".join(f'"{name}", ' for name, value in tensors.items() if value.requires_grad == trained)
        lines.append(f"  {table} = [{names}]")
    for name, value in module.state.items():
        typed = f"{name} : {_type(value)}" if name.isidentifier() else f'__annotations__["{name}"] = {_type(value)}'
        lines.append(f"  {typed}")
    yield "\n".join(lines) + "\n"
    for submodule in filter(is_script_module, module.state.values()):
        yield from _classes(submodule)


def _tagged(value: Any, style: Style) -> Any:
    """The C++ writer wraps each list and dict in a call that gives its type."""
    if is_script_module(value):
        return replace(value, state={name: _tagged(inner, style) for name, inner in value.state.items()})
    if isinstance(value, tuple):
        return tuple(_tagged(inner, style) for inner in value)
    if not isinstance(value, list | dict):
        return value
    kind = _type(value)
    if kind in LIST_BUILDERS and style.take("script_tags") != "restore_type_tag":
        return Call(Global("torch.jit._pickle", f"build_{LIST_BUILDERS[kind]}list"), (value,))
    return Call(Global("torch.jit._pickle", "restore_type_tag"), (value, kind))
