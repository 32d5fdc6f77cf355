"""The line of Python after which `weights_only=True` loads a file that it refuses only for the names in it."""

import _compat_pickle
import re
from collections.abc import Iterator

from ptformat.inspection import Global, Record, brief
from ptformat_conformance.diagnosis.accounting.omission import some
from ptformat_conformance.diagnosis.pickle_rules import ALLOWED_GLOBALS
from ptformat_conformance.diagnosis.survey import Pickle

TRUST = (
    "This needs trust: the line imports each of these modules, and lets the file call what it names with arguments "
    "of the file's choosing. ptformat convert gets the weights out without either."
)
MOST_NAMES = 500
# Nothing that could end a string, and no name such as pip.__main__ or f.__globals__.
DOTTED = r"(?!.*(?:^|\.)__)[A-Za-z_]\w{0,99}(?:\.[A-Za-z_]\w{0,99}){0,19}"
# Importing each of these modules allows the names beside it.
ALLOWED_BY_IMPORT = {
    "torch.distributed.tensor": {
        *("torch.distributed.device_mesh.DeviceMesh", "torch.distributed.tensor.DTensor"),
        *(f"torch.distributed.tensor._dtensor_spec.{n}" for n in ("DTensorSpec", "TensorMeta", "ShardOrderEntry")),
        *(f"torch.distributed.tensor.placement_types.{n}" for n in ("Partial", "Replicate", "Shard", "_StridedShard")),
    },
    "torch._dynamo": {"torch._dynamo.decorators._DimRange"},
}
# No line is offered for these, which exist to run code or commands. The list cannot be complete.
RUNS_CODE = re.compile(
    r"(os|posix|nt|sys|subprocess|commands|pty|socket|shutil|runpy|importlib|pkgutil|pydoc|ctypes|code|pdb|bdb|timeit"
    r"|webbrowser|pip|marshal|_?pickle|dill|cloudpickle|torch\.hub|torch\.package)\..*"
    r"|builtins\.(eval|exec|execfile|compile|open|apply|breakpoint|globals|locals|vars|setattr|__import__)"
    r"|types\.(Function|Code)Type|torch\.(serialization\.)?load|torch\.storage\._load_from_bytes"
    r"|torch\.fx\.graph_module\.reduce_\w+|_?operator\.(attrgetter|methodcaller|call)"
)
# The classes that these functions make. An object is given its state only if its class is allowed too.
MAKES = {
    "__randomstate_ctor": ["numpy.random.mtrand:RandomState"],
    "__generator_ctor": ["numpy.random._generator:Generator"],
}
NUMPY_KINDS = {"b": "Bool", "O": "Object", "U": "Str", "S": "Bytes", "V": "Void", "M": "DateTime64", "m": "TimeDelta64"}
NUMPY_NUMBERS = {"i": "Int", "u": "UInt", "f": "Float", "c": "Complex"}


class NoLine(Exception):
    """Says why none would do."""


def refused_names(pickles: list[Pickle]) -> list[Global]:
    return list(dict.fromkeys(name for each in pickles for name in each.globals if str(name) not in ALLOWED_GLOBALS))


def allowing_line(pickles: list[Pickle]) -> str:
    """Names from the file stand only inside string literals, and have only letters, digits, `_` and `.`."""
    refused = refused_names(pickles)
    imports = [module for module, names in ALLOWED_BY_IMPORT.items() if not names.isdisjoint(map(str, refused))]
    imported = {name for module in imports for name in ALLOWED_BY_IMPORT[module]}
    needed = [_spelled(name) for name in refused if str(name) not in imported]
    names = sorted({*needed, *(name for pickle in pickles for name in _unnamed_classes(pickle))})
    if len(names) > MOST_NAMES:
        raise NoLine(f"it names {len(names):,} classes and functions")
    if not names:
        return f"import {', '.join(imports)}"
    listed = ", ".join(f'"{name}"' for name in names)
    # With its name beside it, since a class may have moved since the file was written.
    pairs = f'[(pkgutil.resolve_name(name), name.replace(":", ".")) for name in [{listed}]]'
    return f"import {', '.join(['pkgutil', 'torch', *imports])}; torch.serialization.add_safe_globals({pairs})"


def provisos(pickles: list[Pickle]) -> Iterator[str]:
    """What else the line needs, or what the file cannot tell."""
    names = refused_names(pickles)
    if own := [name.name for name in names if name.module == "__main__"]:
        yield f"First define {some(own)}, as the script that saved the file did."
    if any(name.name == "ShardedTensor" for name in names):
        yield "A ShardedTensor loads only in a process group like the one that saved it."
    records = (call.result for pickle in pickles for call in pickle.calls if isinstance(call.result, Record))
    if appended := [record.name for record in records if record.items]:
        yield f"It helps only if {some(appended)} derives from list."


def _spelled(named: Global) -> str:
    """As `pkgutil.resolve_name` takes it. Protocol 2 spells the standard library as Python 2 did."""
    as_in_python2 = "__builtin__" if named.module == "builtins" else named.module, named.name
    module, name = _compat_pickle.NAME_MAPPING.get(as_in_python2) or (
        _compat_pickle.IMPORT_MAPPING.get(named.module, named.module),
        named.name,
    )
    if RUNS_CODE.fullmatch(f"{module}.{name}"):
        raise NoLine(f"allowing {brief(f'{module}.{name}')} could let the file run any code")
    is_numpys = module == "numpy.random._pickle" and re.fullmatch(r"__\w+_ctor", name, re.ASCII)
    is_cythons = re.fullmatch(r"__pyx_unpickle_\w+", name, re.ASCII)
    checked = [module] * (module != "__main__") + [name] * (not is_numpys and not is_cythons)
    # A dot after anything but a class could lead into another module, as in torch.hub:os.system.
    leads_on = any(not outer.lstrip("_")[:1].isupper() for outer in name.split(".")[:-1])
    if leads_on or not all(re.fullmatch(DOTTED, text, re.ASCII) for text in checked):
        raise NoLine(f"{brief(str(named))} is no ordinary name of a class or function")
    return f"{module}:{name}"


def _unnamed_classes(pickle: Pickle) -> Iterator[str]:
    """What has to be allowed though the file does not name it."""
    for call in pickle.calls:
        if isinstance(call.target, Record):
            yield _spelled(_attribute(call.target))
        if isinstance(record := call.result, Record):
            if record.entries and record.name != "collections.Counter":
                raise NoLine(f"weights_only fills no dict of another class, and the file has a {brief(record.name)}")
            if record.items and record.name == "collections.deque":
                raise NoLine("weights_only appends only to lists, and the file has a deque")
    for record in (build.target for build in pickle.builds if isinstance(build.target, Record)):
        match record.name.rpartition(".")[::2], record.args:
            case ("numpy", "dtype"), (str(code), *_):
                yield f"numpy.dtypes:{_numpy_dtype(code)}DType"
            case ("numpy.random._pickle", "__bit_generator_ctor"), (str(name),):
                yield _spelled(Global("numpy.random", name))
            case ("numpy.random._pickle", function), _:
                yield from MAKES.get(function, ())


def _attribute(record: Record) -> Global:
    """Protocol 2 spells a nested class, and a class's method, as a call of getattr."""
    match record:
        case Record(name="builtins.getattr", args=(Global(module, outer), str(name))):
            return Global(module, f"{outer}.{name}")
    raise NoLine(f"the file calls the result of {brief(record.name)}, which cannot be allowed beforehand")


def _numpy_dtype(code: str) -> str:
    if re.fullmatch(r"[iuf][1248]|c8|c16", code):
        return f"{NUMPY_NUMBERS[code[0]]}{8 * int(code[1:])}"
    if code[:1] not in NUMPY_KINDS:
        raise NoLine(f"the class of NumPy's dtype {brief(code)} depends on the machine")
    return NUMPY_KINDS[code[0]]
