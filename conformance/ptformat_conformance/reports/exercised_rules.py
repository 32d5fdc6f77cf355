"""The rules that a case exercises. It cites those that it was made for, but a failure may be due to any of them."""

from fnmatch import fnmatchcase
from functools import cache

from ptformat_conformance.model.containers import CONTAINERS, having
from ptformat_conformance.model.corpus import Case
from ptformat_conformance.model.feature_table import shipped_table
from ptformat_conformance.reports.symptoms import dtype_rule

# For each rule, the features that call for it, as globs.
_FEATURES = {
    "checkpoint.byteorder": "big-endian odd-byteorder",
    "checkpoint.early-dialect": "early-dialect",
    "checkpoint.other-records": "unused-storage folder-entries",
    "checkpoint.storage-key": "odd-keys",
    "checkpoint.storage-size": "long-record",
    "checkpoint.version": "no-version odd-version",
    "device-tensor.content": "global:*._rebuild_device_tensor_*",
    "early.tensor": "global:*._rebuild_tensor global:torch.[A-Z]*Tensor",
    "early.variable": "global:*.Variable global:*.Parameter",
    "meta.content": "kind:meta",
    "name.keys": "integer-key non-ascii-name",
    "name.path": "root-tensor in-*",
    "name.tied": "tied shared-storage",
    "nested.content": "kind:nested kind:jagged",
    "numpy.values": "global:numpy.*",
    "pickle.bytes": "opcode:*BYTES* opcode:BYTEARRAY8",
    "pickle.containers": "opcode:*LIST opcode:DICT opcode:*SET opcode:APPEND* opcode:ADDITEMS",
    "pickle.float": "opcode:*FLOAT",
    "pickle.frame": "opcode:FRAME",
    "pickle.global": "opcode:STACK_GLOBAL",
    "pickle.integer": "opcode:INT opcode:BININT opcode:BININT2 opcode:LONG opcode:LONG?",
    "pickle.memo": "opcode:*GET opcode:PUT opcode:LONG_BINPUT opcode:MEMOIZE",
    "pickle.opcodes": "protocol:[!2]* opcode:POP* opcode:DUP opcode:INST opcode:OBJ opcode:NEWOBJ_EX",
    "pickle.python2-string": "opcode:*STRING binary-string",
    "pickle.text": "opcode:UNICODE opcode:SHORT_BINUNICODE opcode:BINUNICODE8 non-ascii-name global:_codecs.encode",
    "quantized.content": "kind:quantized per-channel",
    "sparse.content": "kind:sparse_*",
    "storage.bare": "kind:storage",
    "storage.location": "other-device",
    "storage.sharing": "shared-storage",
    "storage.view": "storage-view",
    "tensor.content": "part-of-storage requires-grad",
    "tensor.flags": "conj neg",
    "tensor.offset": "offset",
    "tensor.parameter": "global:*._rebuild_parameter*",
    "tensor.shape": "scalar empty many-axes",
    "tensor.strides": "permuted gaps overlap zero-stride unit-stride",
    "tensor.subclass": "subclass attributes global:*._rebuild_from_type*",
    "torchscript.tags": "global:torch.jit._pickle.*",
    "value.device": "global:torch.device global:torch.Size",
    "value.record": "object call foreign-global",
    "value.standard": "global:_codecs.encode global:builtins.byte* global:builtins.*set global:builtins.complex",
    "wrapper.content": "kind:wrapper",
    "zip.crc": "zero-crc",
    "zip.data-offset": "unaligned",
    "zip.deflate": "deflated-*",
    "zip.irregular": "trailing-bytes outside-folder",
    "zip.lookup": "pickle-not-first other-case",
    "zip.prefix": "no-folder",
    "zip.trailer": "comment",
    "zip.zip64": "zip64-member",
}
# The chapters whose rules any file may meet, and those that a zip archive adds.
_EVERYWHERE = ("container", "pickle", "value", "name", "storage", "dtype", "tensor")
_IN_ZIP = ("zip", "checkpoint")


def by_feature(case: Case) -> list[tuple[str, str]]:
    """Each feature of the case's file, with a rule that it calls for."""
    return [(name, rule) for name in sorted(shipped_table().features.get(case.id, ())) for rule in _rules_of(name)]


@cache
def _rules_of(feature: str) -> list[str]:
    kind, _, name = feature.partition(":")
    table = shipped_table()
    if 2 * (table.having[feature] & table.core).bit_count() > table.core.bit_count():
        return []  # What most files have would seem to explain the failures of any loader that has many.
    if kind == "dtype":
        return [dtype_rule(name)]
    if kind == "container":
        return [CONTAINERS[name].rule] if name in CONTAINERS and name not in ("checkpoint", "pickle") else []
    return [rule for rule, globs in _FEATURES.items() if any(fnmatchcase(feature, glob) for glob in globs.split())]


def may_meet(case: Case, rule: str) -> bool:
    """Whether the rule belongs to a stage through which the case's file passes."""
    return _area(rule) in _areas(case.data.get("container"))


def _area(rule: str) -> str:
    return rule.partition(".")[0]


@cache
def _areas(container: str | None) -> set[str]:
    if container not in CONTAINERS:
        return set(_EVERYWHERE)
    return {*_EVERYWHERE, *_IN_ZIP * (container in having("zip")), _area(CONTAINERS[container].rule)}
