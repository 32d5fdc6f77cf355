"""Which names, and which files, are known to be plain data: even Python's own unpickler runs no code of their choosing.

Every list here is an allow list. Before adding a name, read what its call, its `__new__` and its `__setstate__` do with
any arguments. It may only make a value: no import, no file, no process, and no attribute looked up by a given name.
"""

import re
import zipfile
from collections.abc import Iterator

from ptformat import Global, Record
from ptformat.errors import brief
from ptformat.tensors.numpy_values import Array
from ptformat_inspector.accounting.in_containers import BOOKKEEPING
from ptformat_inspector.pickles import Call, Pickle
from ptformat_inspector.spec_data import facts
from ptformat_inspector.tolerant_reading import TolerantReading
from ptformat_inspector.torch_releases import EVER_ALLOWED, RELEASES

_ARRAY_MAKERS = ("multiarray._reconstruct", "multiarray.scalar", "numeric._frombuffer")
# Plain only as NumPy itself calls them for numbers: with other arguments, it takes a file's bytes for pointers.
NUMPY = frozenset(
    {"numpy.dtype", "numpy.ndarray", *(f"numpy.{core}.{name}" for core in ("core", "_core") for name in _ARRAY_MAKERS)}
)
PLAIN_DATA = NUMPY | {
    *(f"builtins.{name}" for name in ("bool", "int", "float", "str", "bytes", "tuple", "list", "dict", "frozenset")),
    *("builtins.object", "builtins.range", "builtins.slice", "collections.defaultdict", "collections.deque"),
    *(f"datetime.{name}" for name in ("date", "time", "datetime", "timedelta", "timezone")),
    *("argparse.Namespace", "types.SimpleNamespace", "decimal.Decimal", "fractions.Fraction"),
    *("pathlib.PosixPath", "pathlib._local.PosixPath", "torch.torch_version.TorchVersion"),
}
# What torch allows or once allowed, at once or after an import. A module that it has since blocked is left out.
_BLOCKED = {module for torch in RELEASES for module in torch.blocked_modules}
_BY_IMPORT = {name for torch in RELEASES for names in torch.globals_after_import.values() for name in names}
TORCHS_OWN = {name for name in EVER_ALLOWED | _BY_IMPORT if name.rpartition(".")[0] not in _BLOCKED}
# The specification's reconstructors that are not on torch's list. `_load_from_bytes` is left out: it unpickles.
OTHER_RECONSTRUCTORS = {
    *("torch._tensor._rebuild_from_type", "torch.tensor._rebuild_from_type", "torch.autograd.variable.Variable"),
    *("torch._utils._rebuild_xla_tensor", "torch._utils._rebuild_mlc_tensor", "torch.jit._pickle.restore_type_tag"),
    *("torch._utils._rebuild_parameter_v2", "torch._utils._rebuild_sparse_csr_tensor"),
    *(f"torch.jit._pickle.build_{kind}list" for kind in ("int", "double", "bool", "tensor")),
}
KNOWN = PLAIN_DATA | TORCHS_OWN | OTHER_RECONSTRUCTORS
# The others hold code, or files that the reference does not unpickle and a loader may.
PLAIN_CONTAINERS = ("checkpoint", "legacy", "pickle", "shards")
NUMBER_CODES = {dtype["numpy"] for dtype in facts("dtypes")["dtypes"] if dtype["numpy"]}


def doubt_about_file(found: TolerantReading) -> str | None:
    """Why the file is not known to be plain data, if it is not."""
    return next(_doubts_about_file(found), None)


def doubt_about_pickles(pickles: list[Pickle]) -> str | None:
    return next((doubt for pickle in pickles for doubt in _doubts_about_pickle(pickle)), None)


def _doubts_about_file(found: TolerantReading) -> Iterator[str]:
    if found.faults or not found.account or found.resource is not None:
        yield "the reference has not read all of it"
        return
    for container in found.containers():
        if container.name not in PLAIN_CONTAINERS:
            yield f"its container, {container.name}, can hold code"
    for pickle in found.pickles:
        yield from _doubts_about_pickle(pickle)
    if found.span is None or found.wrapper:
        yield "it is a folder or a wrapper, which can hold more than the reference reads"
    for omission in found.account.omissions:
        yield f"it also holds {omission.what}"
    for archive in found.archives:
        for name in (member.name for member in archive.members if member.size and member.name not in archive.needed):
            if not re.fullmatch(f"{re.escape(archive.prefix)}({BOOKKEEPING})", name):
                yield f"it also holds the record {brief(name)}"
    for pickle in found.pickles:
        if not pickle.archive and pickle.part in ("magic", "pickle") and zipfile.is_zipfile(pickle.span.file()):
            yield "it can also be taken for a zip archive"


def _doubts_about_pickle(pickle: Pickle) -> Iterator[str]:
    for name in pickle.globals:
        if str(name) not in KNOWN:
            yield f"it names {brief(str(name))}, which is not known to be plain data"
    for call in pickle.calls:
        if not isinstance(call.target, Global):
            yield "it calls the result of a call"
    usual = [*map(_is_usual_call, pickle.calls), *map(_is_usual_state, pickle.builds)]
    if not all(usual):
        yield "it uses NumPy for more than arrays of numbers"


def _is_usual_call(call: Call) -> bool:
    match str(call.target), call.args:
        case "numpy.dtype", (str(code), align, copy):
            return code in NUMBER_CODES and (align, copy) == (False, True)
        case name, _ if name in NUMPY:
            return isinstance(call.result, Array) and call.result.tensor is not None
        case name, (Global() as function, *_) if "._rebuild_from_type" in name:
            return str(function) not in NUMPY
    return True


def _is_usual_state(build: Call) -> bool:
    if not (isinstance(build.target, Record) and build.target.name == "numpy.dtype"):
        return True
    return any(build.args == (3, order, None, None, None, -1, -1, 0) for order in "<>|=")
