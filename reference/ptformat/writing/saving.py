"""writers.md: putting pickles and storages together as a checkpoint, a legacy file or a package."""

from collections.abc import Callable, Mapping
from typing import Any, BinaryIO, TypeVar

from ptformat.containers import legacy
from ptformat.containers.package import EXTERN_MODULES
from ptformat.errors import WriteError
from ptformat.limits import Limits
from ptformat.writing import payloads
from ptformat.writing.lowering import Lowering
from ptformat.writing.pickler import Pickler
from ptformat.writing.streams import write_all
from ptformat.writing.zip import ZipOutput

T = TypeVar("T")


def _with_ties(container: str, pickle: Callable[[Lowering], T]) -> tuple[T, dict[payloads.Payload, int]]:
    """Which arrays share memory is known only once all have been met. If any do, pickle again."""
    lowering = Lowering(container, {})
    pickled = pickle(lowering)
    if ties := payloads.tied(lowering.arrays):
        lowering = Lowering(container, ties)
        pickled = pickle(lowering)
    return pickled, lowering.keys


def _archive(archive: ZipOutput, records: Mapping[str, bytes], keys: dict[payloads.Payload, int], pattern: str) -> None:
    for name, data in records.items():
        archive.add(name, len(data), [data])
    for payload, key in keys.items():
        archive.add(pattern.format(key), payload.nbytes, payload.chunks())
    archive.finish()


def write_checkpoint(value: object, archive: ZipOutput, limits: Limits) -> None:
    pickled, keys = _with_ties("checkpoint", lambda lower: Pickler(lower, limits).dumps(value))
    _archive(archive, {"data.pkl": pickled, "byteorder": b"little", "version": b"3\n"}, keys, "data/{}")


def write_legacy(value: object, file: BinaryIO, limits: Limits) -> None:
    def plain(part: object) -> bytes:
        return Pickler(Lowering("legacy", {}), limits).dumps(part)

    pickled, keys = _with_ties("legacy", lambda lower: Pickler(lower, limits).dumps(value))
    sizes = {"short": 2, "int": 4, "long": 4}
    system = {"protocol_version": legacy.VERSION, "little_endian": True, "type_sizes": sizes}
    header = plain(legacy.MAGIC) + plain(legacy.VERSION) + plain(system)
    write_all(file, header + pickled + plain([str(key) for key in keys.values()]))
    for payload in keys:
        write_all(file, legacy.COUNT.pack(payload.nbytes // (payload.dtype.size if payload.dtype.storage_class else 1)))
        for chunk in payload.chunks():
            write_all(file, chunk)


def write_package(value: object, archive: ZipOutput, limits: Limits) -> None:
    if not isinstance(value, dict):
        raise WriteError("a package is saved from a dict of resources, such as {'model/weights.pkl': ...}", ())
    modules: set[str] = set()

    def resource(name: Any, content: object, lower: Lowering) -> bytes:
        if not isinstance(name, str) or (name.startswith(".data/") and name != EXTERN_MODULES):
            raise WriteError("a resource's name is text, outside the folder .data", (name,))
        if isinstance(content, str | bytes) and not name.endswith((".pkl", ".pickle")):
            return content.encode() if isinstance(content, str) else content
        pickler = Pickler(lower, limits, (name,))
        data = pickler.dumps(content)
        modules.update(pickler.modules)
        return data

    records, keys = _with_ties("package", lambda lower: {name: resource(name, v, lower) for name, v in value.items()})
    records |= {EXTERN_MODULES: _extern_modules(records, modules), ".data/version": b"6\n", "byteorder": b"little"}
    _archive(archive, records, keys, ".data/{}.storage")


def _extern_modules(records: Mapping[str, bytes], modules: set[str]) -> bytes:
    """The importer looks outside the package only for these: every module named that has no source inside."""
    listed = records.get(EXTERN_MODULES, b"").decode().split()
    inside = {name.removesuffix(".py").partition("/")[0] for name in records if name.endswith(".py")}
    needed = {module.partition(".")[0] for module in modules} - inside - set(listed) - {"builtins"}
    return "".join(f"{module}\n" for module in [*listed, *sorted(needed)]).encode()
