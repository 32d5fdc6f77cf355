"""`torch.package` archives, with the value as one pickled resource."""

from typing import Any

from ptformat_conformance.generator.containers.archives import archive_of
from ptformat_conformance.generator.containers.storage_ids import StorageIds
from ptformat_conformance.generator.encoding import USUAL, Encoding, Style
from ptformat_conformance.generator.model import Global, descendants, tensor
from ptformat_conformance.generator.pickler import dumps
from ptformat_inspector.encoders.zip_builder import Archive

RESOURCES = {USUAL: "model/model.pkl", "deep": "a/b/c/weights.pkl", "among-others": "model/model.pkl"}
# The importer resolves only the modules that the package lists, and their submodules.
ALWAYS_EXTERN = ("builtins", "_codecs", "collections", "copyreg", "functools", "numpy", "torch")


def package(value: Any, style: Style | None = None) -> tuple[Archive, str]:
    """The archive, and the resource that holds the value."""
    style = style or Style(Encoding("package"))
    ids, variant = StorageIds(style, "integers"), style.take("resource")
    # INST names its class in passing, so `identify` alone would miss it.
    named = (inner.module for inner in descendants(value) if isinstance(inner, Global))
    modules = dict.fromkeys((*ALWAYS_EXTERN, *named))

    def identify(inner: Any) -> Any:
        if isinstance(inner, Global):
            modules[inner.module] = None
        return ids(inner)

    resources = {}
    if variant == "among-others":
        resources["model/other.pkl"] = dumps({"other": tensor(first=-9)}, Style(), identify, usual_protocol=3)
        resources["model/notes.txt"] = b"not a pickle\n"
    resources[RESOURCES[variant]] = dumps(value, style, identify, usual_protocol=3)
    records = {f".data/{key}.storage": storage.data for storage, key in ids.keys.items()} | resources
    records[".data/extern_modules"] = "".join(f"{module}\n" for module in modules).encode()
    records |= {".data/python_version": b"3.11.0", ".data/version": b"6\n", "byteorder": b"little"}
    return archive_of(records, style), RESOURCES[variant]
