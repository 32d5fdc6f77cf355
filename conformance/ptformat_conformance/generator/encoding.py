"""An encoding: every choice that a writer can make without changing the value."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ptformat_conformance.model.containers import CONTAINERS, having

T = TypeVar("T")

USUAL, MIXED = "usual", "mixed"
ZIPPED, SCRIPTS, PICKLED, WITH_KEYS = map(having, ("zip", "script", "pickled", "keys"))


@dataclass(frozen=True)
class Choice:
    """`options` are the departures from what torch writes. A file that makes one is in `profile`, and tests `rule`."""

    options: tuple[str, ...]
    profile: str
    rule: str
    containers: tuple[str, ...]


def _pickle(rule: str, options: str) -> Choice:
    return Choice(tuple(options.split()), "pickle", rule, PICKLED)


def _zip(rule: str, options: str, containers: tuple[str, ...] = ZIPPED) -> Choice:
    return Choice(tuple(options.split()), "zip", rule, containers)


def _own(container: str, profile: str, rule: str, options: str) -> Choice:
    return Choice(tuple(options.split()), profile, rule, (container,))


CHOICES = {
    "protocol": _pickle("pickle.opcodes", "2 3 4 5 1 0"),
    "integers": _pickle("pickle.integer", "BININT2 BININT LONG1 LONG4 INT LONG padded mixed"),
    "booleans": _pickle("pickle.integer", "INT NEWTRUE mixed"),
    "floats": _pickle("pickle.float", "FLOAT BINFLOAT mixed"),
    "text": _pickle(
        "pickle.text", "SHORT_BINUNICODE BINUNICODE BINUNICODE8 UNICODE SHORT_BINSTRING BINSTRING STRING mixed"
    ),
    "bytes": _pickle("pickle.bytes", "SHORT_BINBYTES BINBYTES BINBYTES8 call python2 mixed"),
    "buffers": _pickle("pickle.bytes", "READONLY_BUFFER"),
    "bytearrays": _pickle("value.standard", "BYTEARRAY8 call python2 mixed"),
    "tuples": _pickle("pickle.containers", "TUPLE TUPLE1 mixed"),
    "lists": _pickle("pickle.containers", "APPEND LIST mixed"),
    "dicts": _pickle("pickle.containers", "SETITEM DICT overwritten mixed"),
    "sets": _pickle("pickle.containers", "ADDITEMS call mixed"),
    "ordered_dicts": _pickle("value.ordered-dict", "python2 mixed"),
    "batches": _pickle("pickle.containers", "1 2 3 unbounded empty"),
    "globals": _pickle("pickle.global", "STACK_GLOBAL GLOBAL mixed"),
    "names": _pickle("pickle.global", "python3"),
    "calls": _pickle("pickle.opcodes", "OBJ INST mixed"),
    "instances": _pickle("value.record", "NEWOBJ NEWOBJ_EX copyreg mixed"),
    "plain_instances": _pickle("value.record", "_reconstructor"),
    "memo_opcodes": _pickle("pickle.memo", "LONG_BINPUT BINPUT PUT MEMOIZE mixed"),
    "memo": _pickle("pickle.memo", "needed from-1 from-250 from-65530 sparse descending reused large"),
    "frames": _pickle("pickle.frame", "none whole each some empty"),
    "stack": _pickle("pickle.opcodes", "POP DUP POP_MARK memo mixed"),
    "after_stop": Choice(("bytes", "pickle"), "pickle", "pickle.stop", ("checkpoint", "shards", "nemo")),
    "tensors": Choice(("v3", "no-hooks", "metadata", "lists", MIXED), "tensors", "tensor.content", WITH_KEYS),
    "early_tensors": Choice(("v1", "BUILD", MIXED), "historic", "early.tensor", WITH_KEYS),
    "early_parameters": Choice(("call", "BUILD", "BUILD5", MIXED), "historic", "early.variable", WITH_KEYS),
    "dialect": _own("checkpoint", "historic", "checkpoint.early-dialect", "1.4"),
    "numpy": Choice(("numpy1", "fortran", "big-endian", "buffer", MIXED), "objects", "numpy.values", PICKLED),
    "keys": _zip("checkpoint.storage-key", "addresses descending words paths zeros integers", ("checkpoint", "nemo")),
    "byteorder": _zip("checkpoint.byteorder", "big absent", ("checkpoint", "shards", "nemo")),
    "records": _zip("checkpoint.other-records", "fewest hidden-version", ("checkpoint", "shards", "nemo")),
    "slack": _zip("checkpoint.storage-size", "bytes", ("checkpoint", "shards", "nemo")),
    "prefix": _zip("zip.prefix", "model dotted data spaces unicode long empty"),
    "order": _zip("zip.lookup", "reversed sorted shuffled directory"),
    "case": _zip("zip.lookup", "upper", ("checkpoint", "shards", "nemo")),
    "strays": _zip("checkpoint.other-records", "record folders look-alikes signatures", ("checkpoint", "shards")),
    "compression": _zip("zip.deflate", "deflated blocks mixed"),
    "descriptors": _zip("zip.sizes", "none unsigned wide mixed"),
    "zip64": _zip("zip.zip64", "sizes offset all mixed"),
    "end": _zip("zip.zip64", "classic saturated"),
    "extras": _zip("zip.data-offset", "local central both mixed"),
    "alignment": _zip("zip.data-offset", "none 8 4096 gaps"),
    "comments": _zip("zip.trailer", "archive members longest"),
    "crc": _zip("zip.crc", "zero wrong"),
    "irregular": _zip("zip.irregular", "trailing local-name"),
    "legacy_keys": _own("legacy", "legacy", "legacy.order", "reversed mentioned words"),
    "system_info": _own("legacy", "legacy", "legacy.system-info", "big-endian sizes none"),
    "legacy_tail": _own("legacy", "legacy", "legacy.layout", "bytes"),
    "tar_format": _own("tar", "historic", "tar.layout", "ustar gnu"),
    "tar_order": _own("tar", "historic", "tar.layout", "reversed no-sys-info"),
    "tar_ids": _own("tar", "historic", "tar.layout", "integers"),
    "tar_padding": _own("tar", "historic", "tar.layout", "nonzero"),
    "flat_padding": _own("flat", "historic", "flat.layout", "40 00"),
    "flat_record": _own("flat", "historic", "flat.layout", "first middle"),
    "model_buffers": _own("model-json", "historic", "model-json.module", "1.0"),
    "model_table": _own("model-json", "historic", "model-json.tensors", "shuffled"),
    "model_integers": _own("model-json", "historic", "model-json.tensors", "numbers mixed"),
    "model_defaults": _own("model-json", "historic", "model-json.tensors", "omitted mixed"),
    "model_text": _own("model-json", "historic", "model-json.module", "indented unescaped sorted"),
    "script_ids": _own("torchscript", "torchscript", "torchscript.storages", "six-items"),
    "script_tags": _own("torchscript", "torchscript", "torchscript.tags", "restore_type_tag"),
    "script_constants": _own("torchscript", "torchscript", "torchscript.storages", "same-keys"),
    "resource": _own("package", "package", "package.resources", "deep among-others"),
    "shard_count": _own("shards", "bundles", "shards.weights", "1 3"),
    "shard_names": _own("shards", "bundles", "shards.weights", "words reversed"),
    "shard_index": _own("shards", "bundles", "shards.weights", "no-metadata compact unescaped"),
    "nemo_wrapping": _own("nemo", "bundles", "nemo.gzip", "gzip"),
    "nemo_names": _own("nemo", "bundles", "nemo.weights", "bare"),
    "export_release": _own("export", "bundles", "export.pickled", "2.8 2.7"),
    "export_entries": _own("export", "bundles", "export.pickled", "pickled mixed"),
    "export_constants": _own("export", "bundles", "export.weights", "last"),
    "export_records": _own("export", "bundles", "export.weights", "descending"),
    "export_text": _own("export", "bundles", "export.weights", "indented unescaped sorted"),
    "chunks": _own("distributed", "bundles", "distributed.layout", "rows columns grid mixed"),
    "chunk_places": _own("distributed", "bundles", "distributed.layout", "shuffled gaps"),
    "ranks": _own("distributed", "bundles", "distributed.layout", "2 3"),
}


class Encoding:
    """A container, and departures from what torch writes, as in `Encoding("legacy", protocol=4, memo="reused")`.

    The option `mixed` makes the choice anew at each place. `salt` decides how, and how things are shuffled.
    """

    def __init__(self, container: str = "checkpoint", salt: int = 0, **choices: str | int) -> None:
        if container not in CONTAINERS:
            raise ValueError(f"{container!r} is not among the containers: {', '.join(CONTAINERS)}")
        self.container, self.salt = container, salt
        self.choices = {name: str(option) for name, option in choices.items() if option != USUAL}
        for name, option in self.choices.items():
            if name not in CHOICES or container not in CHOICES[name].containers:
                raise ValueError(f"the container {container!r} has no choice {name!r}")
            if option not in CHOICES[name].options:
                raise ValueError(f"{option!r} is not among the options of {name}: {', '.join(CHOICES[name].options)}")

    def __repr__(self) -> str:
        arguments: dict[str, Any] = ({"salt": self.salt} if self.salt else {}) | self.choices
        return f"Encoding({', '.join([repr(self.container), *(f'{k}={v!r}' for k, v in arguments.items())])})"


class Style:
    """An encoding at work on one file. `used` gathers the departures that really left a trace in it."""

    def __init__(self, encoding: Encoding | None = None) -> None:
        self.encoding = encoding or Encoding()
        self.container = self.encoding.container
        self.used: set[str] = set()
        self.names_torch = False
        self._rolls: dict[str, int] = {}

    def roll(self, name: str, sides: int) -> int:
        """Each name has a sequence of its own, so that dropping one choice leaves the others as they were."""
        count = self._rolls[name] = self._rolls.get(name, 0) + 1
        return (zlib.crc32(f"{self.encoding.salt} {name} {count}".encode()) * 0x9E3779B1 >> 24) % sides

    def shuffled(self, name: str, items: Sequence[T]) -> list[T]:
        return sorted(items, key=lambda _: self.roll(name, 1 << 16))

    def wish(self, name: str) -> str:
        """The option asked for. The caller says with `note` if it could be followed."""
        option = self.encoding.choices.get(name, USUAL)
        if option != MIXED:
            return option
        options = (USUAL, *CHOICES[name].options[:-1])
        return options[self.roll(name, len(options))]

    def note(self, name: str, option: str) -> None:
        if option != USUAL:
            self.used.add(f"{name}:{option}")

    def take(self, name: str, usual: str = USUAL, unless: Sequence[str] = ()) -> str:
        """The option to follow here. `usual` is what torch would do, and `unless` lists what cannot be done."""
        option = self.wish(name)
        if option in (USUAL, usual, *unless):
            return usual
        self.note(name, option)
        return option
