"""The line of Python after which `weights_only=True` loads a file that it refuses only for names of plain data."""

from collections.abc import Iterator

from ptformat import Global, Record
from ptformat.errors import brief
from ptformat_inspector.pickles import PYTHON2_STRINGS, Pickle
from ptformat_inspector.plain_data import NUMPY, PLAIN_DATA, doubt_about_pickles
from ptformat_inspector.torch_releases import Torch

NUMPY_NUMBERS = {"i": "Int", "u": "UInt", "f": "Float", "c": "Complex"}
# These only make a tensor, from tables that the reference has checked for this file.
OF_NESTED = {
    "torch._utils._rebuild_nested_tensor",
    *(f"torch.nested._internal.nested_tensor.{name}" for name in ("NestedTensor", "_rebuild_njt")),
}
RECENT_MODULES = {"pathlib._local": "Python 3.13", "numpy._core": "NumPy 2"}


class NoLine(Exception):
    """Why no line would do."""


def refused_names(pickles: list[Pickle], torch: Torch) -> list[Global]:
    return list(dict.fromkeys(name for each in pickles for name in each.globals if not torch.allows(name)))


def allowing_line(pickles: list[Pickle], torch: Torch) -> str:
    """The line that allows the refused names. Each comes from our own lists, so it has no text of the file's."""
    if doubt := doubt_about_pickles(pickles):
        raise NoLine(doubt)
    _require_fillable(pickles)
    _require_loadable(pickles)
    refused = set(map(str, refused_names(pickles, torch)))
    imports = [module for module, names in torch.globals_after_import.items() if refused.intersection(names)]
    needed = refused.difference(*torch.globals_after_import.values())
    if others := needed - PLAIN_DATA - OF_NESTED:
        raise NoLine(f"{brief(min(others))} is a part of torch that weights_only does not take")
    if not needed:
        return f"import {', '.join(imports)}"
    names = sorted({*needed, *(name for pickle in pickles for name in _dtype_classes(pickle))})
    listed = ", ".join('"{}:{}"'.format(*name.rsplit(".", 1)) for name in names)
    # With its name beside it, since a class may have moved since the file was written.
    pairs = f'[(pkgutil.resolve_name(name), name.replace(":", ".")) for name in [{listed}]]'
    return f"import {', '.join(['pkgutil', 'torch', *imports])}; torch.serialization.add_safe_globals({pairs})"


def provisos(names: list[Global]) -> Iterator[str]:
    """What to heed with the line for `names`: it lasts for the process, and some were checked for this file only."""
    if not (NUMPY | OF_NESTED).isdisjoint(map(str, names)):
        yield "Use it for this file only: call torch.serialization.clear_safe_globals() before you load another."
    for module, needed in RECENT_MODULES.items():
        if any(name.module.startswith(module) for name in names):
            yield f"If it finds no module {module}: the file was written with {needed}, and the line needs that too."


def _require_fillable(pickles: list[Pickle]) -> None:
    for record in (call.result for pickle in pickles for call in pickle.calls if isinstance(call.result, Record)):
        if record.entries and record.name != "collections.Counter":
            raise NoLine(f"weights_only cannot fill a subclass of dict, and the file has a {brief(record.name)}")
        if record.items and record.name != "builtins.list":
            raise NoLine(f"weights_only appends only to lists, and the file has a {brief(record.name)}")


def _require_loadable(pickles: list[Pickle]) -> None:
    for pickle in pickles:
        names = set(map(str, pickle.globals))
        if names & NUMPY and not PYTHON2_STRINGS.isdisjoint(pickle.opcodes):
            raise NoLine("Python 2 wrote NumPy's data as strings, which torch decodes as text")
        given = (item for call in pickle.calls if type(call.args) is tuple for item in call.args)
        if "builtins.range" in names and any(isinstance(x, Record) and x.name == "builtins.range" for x in given):
            raise NoLine("it fills a container from a range, which can take any amount of memory")


def _dtype_classes(pickle: Pickle) -> Iterator[str]:
    """The classes of NumPy's dtypes. The file does not name them, but torch needs them allowed to set their state."""
    for call in pickle.calls:
        if str(call.target) == "numpy.dtype":
            kind, size = call.args[0][0], int(call.args[0][1:])
            yield "numpy.dtypes.BoolDType" if kind == "b" else f"numpy.dtypes.{NUMPY_NUMBERS[kind]}{8 * size}DType"
