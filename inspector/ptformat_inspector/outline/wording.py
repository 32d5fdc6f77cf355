"""One value in a few words. The work is small however large, deep or cyclic the value is."""

from contextlib import suppress
from itertools import islice
from typing import Any

from ptformat import Device, Global, Record, Storage, Tensor
from ptformat.tensors.kinds import DenseTensor, whole_storage
from ptformat.tensors.numpy_values import Array
from ptformat.wording import counted
from ptformat_inspector.accounting.walk import class_name
from ptformat_inspector.outline.entries import WIDTH, Entry, clipped, entries

MOST_AXES, MOST_BYTES, MOST_BITS = 16, 16, 256
DEEPEST_INLINE = 3
# Reading any of a record compares the CRC of all of it.
LARGEST_READ = 4096
SCALAR_DTYPES = ("bool", "int", "uint", "float16", "float32", "float64", "bfloat16", "complex64", "complex128")
SEQUENCES = (list, tuple, set, frozenset)


def heading(value: Any) -> str:
    """What it is, without what it holds."""
    match value:
        case Tensor():
            return _tensor(value)
        case Array(tensor=Tensor() as tensor):
            return f"NumPy {_tensor(tensor)}"
        case Storage():
            return f"storage {_tensor(whole_storage(value))}"
        case Record():
            return _maker(value)
        case dict():
            return f"dict of {len(value):,}"
        case list() | tuple() | set() | frozenset():
            return f"{type(value).__name__} of {len(value):,}"
    return _scalar(value)


def _scalar(value: Any) -> str:
    match value:
        case str() if len(value) > WIDTH:
            return f"{value[:WIDTH]!r}... ({counted(len(value), 'character')})"
        case bytes() | bytearray() if len(value) > MOST_BYTES:
            return f"{bytes(value[:MOST_BYTES])!r}... ({counted(len(value), 'byte')})"
        case int() if value.bit_length() > MOST_BITS:
            return f"an integer of {value.bit_length():,} bits"
        case Global():
            return clipped(str(value), 2 * WIDTH)
        case Device():
            return f"device({clipped(str(value))!r})"
    return repr(value)


def _maker(record: Record) -> str:
    if isinstance(record.callable, Global):
        return clipped(record.name, 2 * WIDTH)
    name = next((item for item in record.callable.args[:4] if isinstance(item, str)), "")
    return f"made by {clipped(record.callable.name) or 'an object'}({clipped(name)!r}, ...)"


def _tensor(tensor: Tensor) -> str:
    more = ", ..." if len(tensor.shape) > MOST_AXES else ""
    words = [tensor.dtype, f"[{', '.join(map(_scalar, tensor.shape[:MOST_AXES]))}{more}]"]
    if tensor.kind != "dense":
        words.append(tensor.kind)
    if tensor.subclass:
        words.append(clipped(str(class_name(tensor))))
    if tensor.device not in ("cpu", tensor.kind):
        words.append(f"on {clipped(tensor.device)}")
    if _is_small_scalar(tensor):
        with suppress(ModuleNotFoundError):  # A browser has no ml_dtypes, which bfloat16 needs.
            words.append(f"= {tensor.numpy()[()]!s}")
    return " ".join(words)


def _is_small_scalar(tensor: Tensor) -> bool:
    if type(tensor) is not DenseTensor or tensor.shape or tensor.quantization:
        return False
    return tensor.dtype.startswith(SCALAR_DTYPES) and tensor.storage.nbytes <= LARGEST_READ


def inline(value: Any, room: int = WIDTH, depth: int = 0) -> str | None:
    """The whole value, if it fits into `room` and holds no tensor."""
    if isinstance(value, Tensor | Storage | Array):
        return None
    if not isinstance(value, (dict, Record, *SEQUENCES)):
        return word if len(word := _scalar(value)) <= room else None
    opening, closing = _brackets(value)
    room -= len(opening) + len(closing)
    texts = []
    for position, entry in enumerate(entries(value)):
        label = _label(value, entry, position)
        if depth == DEEPEST_INLINE or entry.key is not None or entry.of_module:
            return None
        if (text := inline(entry.value, room - len(label), depth + 1)) is None:
            return None
        texts.append(label + text)
        room -= len(texts[-1]) + 2
    if isinstance(value, set | frozenset):
        texts.sort()
    return opening + ", ".join(texts) + closing if room >= -2 else None


def _brackets(value: Any) -> tuple[str, str]:
    if isinstance(value, Record):
        return f"{_maker(value)}(", ")"
    if isinstance(value, set | frozenset) and not value:
        return "set(", ")"
    if isinstance(value, tuple) and len(value) == 1:
        return "(", ",)"
    return ("[", "]") if isinstance(value, list) else ("(", ")") if isinstance(value, tuple) else ("{", "}")


def _label(holder: Any, entry: Entry, position: int) -> str:
    if not isinstance(holder, dict) and entry.name == str(position) and not _has_table(holder):
        return ""
    is_attribute = not isinstance(holder, dict) and entry.name.isidentifier()
    return f"{entry.name}=" if is_attribute else f"{entry.name or repr('')}: "


def _has_table(holder: Any) -> bool:
    """Whether it is an object with keys, which may be numbers, such as a Counter or a defaultdict."""
    if not isinstance(holder, Record):
        return False
    return bool(holder.entries) or (len(holder.args) == 1 and isinstance(holder.args[0], dict))


def beginning(value: Any) -> str | None:
    """The heading and the first items of a sequence of numbers or texts. None for any other value."""
    if not isinstance(value, SEQUENCES) or not all(isinstance(item, int | float | str | None) for item in value):
        return None
    texts: list[str] = []
    for text in map(_scalar, islice(value, WIDTH)):
        if texts and len(", ".join([*texts, text])) > WIDTH - 20:
            return f"{heading(value)}: {', '.join(texts)}, ..."
        texts.append(text)
    return f"{heading(value)}: {', '.join(texts)}"
