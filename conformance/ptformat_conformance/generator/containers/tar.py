"""The tar container of the 0.1 releases, and tar archives in general."""

import io
import struct
import tarfile
from dataclasses import dataclass, field
from typing import Any

from ptformat_conformance.generator.containers.legacy import protocol_only, system_info
from ptformat_conformance.generator.encoding import USUAL, Encoding, Style
from ptformat_conformance.generator.model import AnyTensor, Global, Persistent, Storage, Tensor
from ptformat_conformance.generator.pickler import dumps
from ptformat_conformance.generator.reductions import is_early, storage_class
from ptformat_conformance.model.dtypes import STORAGE_CLASSES

VERSION = 1000
FORMATS = {USUAL: tarfile.PAX_FORMAT, "ustar": tarfile.USTAR_FORMAT, "gnu": tarfile.GNU_FORMAT}


@dataclass
class Tar:
    members: dict[str, bytes]
    format: int = tarfile.PAX_FORMAT
    more: list[tuple[dict[str, Any], bytes]] = field(default_factory=list)
    """Members behind those, of any name and type: the fields of each one's header, and its data."""

    def tobytes(self) -> bytes:
        out = io.BytesIO()
        with tarfile.open(fileobj=out, mode="w", format=self.format) as archive:
            for fields, data in [*(({"name": name}, data) for name, data in self.members.items()), *self.more]:
                header = tarfile.TarInfo()
                for name, value in fields.items():
                    setattr(header, name, value)
                # A fraction of a second is what gives each member of a real file a PAX header.
                header.size, header.mtime = len(data), 0.5 if self.format == tarfile.PAX_FORMAT else 0
                archive.addfile(header, io.BytesIO(data))
        return out.getvalue()


def tar(value: Any, style: Style | None = None) -> Tar:
    style = style or Style(Encoding("tar"))
    keys: dict[Any, int] = {}

    def key(inner: Storage | Tensor) -> int:
        if isinstance(inner, Tensor):
            key(inner.storage)
        elif inner.window_on:
            key(inner.root)
        return keys.setdefault(inner, 140_000_000 + 48 * len(keys))

    def identify(inner: Any) -> Persistent | None:
        if isinstance(inner, Storage) or (isinstance(inner, Tensor) and is_early(inner) and not inner.parameter):
            return Persistent(key(inner) if style.take("tar_ids") == "integers" else str(key(inner)))
        if isinstance(inner, AnyTensor) and (inner.state or not inner.parameter):
            raise ValueError("the tar container holds only plain tensors of the eight early dtypes, with an axis")
        return None

    plain = protocol_only(style)
    members = {"sys_info": dumps(system_info(VERSION), plain), "pickle": dumps(value, style, identify)}
    members |= {"tensors": _tensors(keys, style, plain), "storages": _storages(keys, plain)}
    match style.take("tar_order"):
        case "reversed":
            members = dict(reversed(members.items()))
        case "no-sys-info":
            del members["sys_info"]
    return Tar(members, FORMATS[style.take("tar_format")])


def _tensors(keys: dict[Any, int], style: Style, plain: Style) -> bytes:
    tensors = [tensor for tensor in keys if isinstance(tensor, Tensor)]
    out = dumps(len(tensors), plain)
    for tensor in tensors:
        kind, rank = Global("torch", f"{STORAGE_CLASSES[tensor.dtype]}Tensor"), len(tensor.shape)
        out += dumps((keys[tensor], keys[tensor.storage], kind), plain)
        out += struct.pack("<ii", rank, -7 if style.take("tar_padding") == "nonzero" else 0)
        out += struct.pack(f"<{2 * rank + 1}q", *tensor.shape, *tensor.strides, tensor.offset)
    return out


def _storages(keys: dict[Any, int], plain: Style) -> bytes:
    storages = [storage for storage in keys if isinstance(storage, Storage)]
    roots = [storage for storage in storages if not storage.window_on]
    out = dumps(len(roots), plain)
    for root in roots:
        out += dumps((keys[root], root.location, storage_class(root.dtype)), plain)
        out += struct.pack("<q", root.count) + root.data
    windows = [(keys[view], keys[view.root], view.window_on[1], view.count) for view in storages if view.window_on]
    return out + dumps(windows, plain)
