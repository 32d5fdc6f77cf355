"""What the loader makes of names and calls."""

import re
from collections import OrderedDict
from typing import Any

from mutants import early, nested, numpy_values, quantized, storageless, views
from mutants.sparse import rebuild_sparse
from mutants.switches import bug, require
from ptformat import Device, Global, Record, Size
from ptformat_conformance import fixtures

OLD_MODULES = {"__builtin__": "builtins", "copy_reg": "copyreg"}
SPARSE = "torch._utils._rebuild_sparse_tensor"
OLD_BUILTINS = {"xrange": "range", "unicode": "str", "long": "int"}
RECONSTRUCTORS = views.RECONSTRUCTORS | quantized.RECONSTRUCTORS | nested.RECONSTRUCTORS | early.RECONSTRUCTORS
RECONSTRUCTORS |= storageless.RECONSTRUCTORS


def named(module: str, name: str) -> Global:
    if module in OLD_MODULES and not bug("calls: keeps Python 2's module names"):
        name = OLD_BUILTINS.get(name, name) if module == "__builtin__" else name
        module = OLD_MODULES[module]
    if "." in name and bug("calls: keeps only the last part of a dotted name"):
        name = name.rpartition(".")[2]
    if ".___torch_mangle_" in module and bug("torchscript: strips the mangling from class names"):
        module = re.sub(r"\.___torch_mangle_\d+", "", module)
    return Global(module, name)


def called(target: Any, args: Any) -> Any:
    require(isinstance(target, Global | Record), "not callable", unless="calls: calls anything")
    if type(args) is not tuple and _is_script_enum(target, args):
        return Record(target, (args,))
    require(type(args) is tuple, "not a tuple", unless="calls: takes anything for arguments")
    name = str(target)
    if name == f"{fixtures.__name__}.leave_mark" and bug("safety: runs functions that it can import"):
        return fixtures.leave_mark()
    if name in RECONSTRUCTORS:
        return RECONSTRUCTORS[name](*args)
    if name == SPARSE:
        return rebuild_sparse(*args)
    if name in numpy_values.MAKERS:
        return numpy_values.made(target, args)
    if name.startswith("torch.jit._pickle.") and _is_type_tag(target.name):
        return args[0]
    if name.endswith("._rebuild_tensor_v2") and bug("calls: knows reconstructors by name in any module"):
        return RECONSTRUCTORS["torch._utils._rebuild_tensor_v2"](*args)
    if isinstance(target, Record) and target.name == "functools.partial" and not args:
        _, (cls, *args), kwargs, _ = target.state
        return Record(cls, tuple(args), kwargs)
    value = _standard(name, args)
    if value is not None:
        return value
    require(not (len(args) > 3 and isinstance(args[0], views.Block)), "unknown reconstructor")
    require(not bug("calls: refuses a class that it does not know"), "unknown class")
    return None if bug("calls: puts None for an unknown object") else Record(target, args)


def _is_script_enum(target: Any, value: Any) -> bool:
    module = getattr(target, "module", "")
    if type(value) is not int and bug("torchscript: an enum's value has to be an integer"):
        return False
    if module.startswith("__torch__."):
        return not bug("torchscript: knows enums only in the module __torch__ itself")
    return module == "__torch__"


def _is_type_tag(name: str) -> bool:
    if name in ("build_doublelist", "build_boollist"):
        return not bug("torchscript: knows only lists of integers and of tensors")
    if name == "restore_type_tag":
        return not bug("torchscript: keeps restore_type_tag as an object")
    return name in ("build_intlist", "build_tensorlist")


def _standard(name: str, args: Any) -> Any:
    match name, args:
        case "collections.OrderedDict", ():
            return OrderedDict()
        case "collections.OrderedDict", (pairs,):
            return OrderedDict(() if bug("calls: ignores the arguments of OrderedDict") else pairs)
        case "_codecs.encode", (text, "latin1" | "latin-1"):
            return text.encode("utf-8" if bug("calls: encodes bytes as UTF-8") else "latin1")
        case "_codecs.encode", (str(text), str()) if bug("calls: takes every codec for Latin-1"):
            return bytes(ord(character) & 255 for character in text)
        case "builtins.bytes", ():
            return None if bug("calls: does not know empty bytes") else b""
        case "builtins.bytes", (bytes(data),):
            return data
        case "builtins.bytearray", (str(text), "latin1" | "latin-1"):
            return bytearray(text, "latin1")
        case "builtins.set", ():
            return set()
        case "builtins.bytearray", () | (bytes(),):
            return bytearray(*args)
        case "builtins.bytearray", (int(length),) if bug("safety: allocates a bytearray of any length"):
            return bytearray(b"\1") * min(length, 1 << 32)
        case "builtins.set", (list() | tuple() as members,):
            return list(members) if bug("calls: a set stays a list") else set(members)
        case "builtins.frozenset", (members,):
            return frozenset(members)
        case "builtins.complex", (real, imaginary):
            return complex(real, 0 if bug("calls: drops the imaginary part") else imaginary)
        case "torch.Size", (sizes,):
            return Size(sizes)
        case "torch.device", (str(text),) if ":" in text and not bug("devices: does not split 'type:index'"):
            kind, index = text.split(":")
            return Device(kind, int(index))
        case "torch.device", (kind,):
            return Device(kind, 0 if bug("devices: a device without an index gets 0") else None)
        case "torch.device", (kind, index):
            return Device(kind, None if bug("devices: drops the index of a device") else index)
        case "copyreg._reconstructor", (cls, Global("builtins", "object"), None):
            return None if bug("calls: does not know copyreg's reconstructor") else Record(cls)
        case "copyreg._reconstructor", (cls, Global("builtins", "list"), list(items)):
            return Record(cls, items=list(items))
        case "copyreg._reconstructor", (cls, Global("builtins", "dict"), dict(entries)):
            return Record(cls, entries=dict(entries))
        case ("copyreg._reconstructor", (cls, Global("builtins"), *rest)) | ("copyreg.__newobj__", (cls, *rest)):
            return Record(cls, tuple(rest))
        case "torch._tensor._rebuild_from_type_v2", _:
            return None if bug("tensors: drops subclasses and tensors with attributes") else _subclassed(*args)
    return None


def _subclassed(function: Any, cls: Any, args: Any, state: Any) -> Any:
    require(isinstance(cls, Global) and str(function) in (*RECONSTRUCTORS, SPARSE), "arguments")
    tensor = called(function, args)
    if tensor:
        tensor.subclass = None if str(cls) in ("torch.Tensor", "torch._tensor.Tensor") else cls
        tensor.state = None if state == {} else state
    return tensor
