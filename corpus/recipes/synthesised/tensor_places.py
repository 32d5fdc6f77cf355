"""Where a tensor can be, and what it can be called: keys, odd places in a pickle, and storage keys."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ptformat_conformance.generator.encoding import Encoding
from ptformat_conformance.generator.model import Call, Device, Global, Persistent, Raw, Size, tensor
from ptformat_conformance.generator.reductions import rebuild
from ptformat_inspector.encoders.assembler import assemble, op
from recipes.drafts import Draft
from recipes.synthesised.making import control, fixture, made, respelling, tensors_only, then_control
from recipes.synthesised.spellings import NO_MEMO, named, small, text


def cases() -> Iterator[Draft]:
    yield from _text_keys()
    yield from _other_keys()
    yield from _inside_objects()
    yield from _through_the_memo()
    yield from _dropped_by_the_pickle()
    yield from _storage_keys()


def under(*keys: Any) -> dict[Any, Any]:
    return {key: tensor((3,), first=10 * number + 1) for number, key in enumerate(keys)} | {"control": control()}


def _text_keys() -> Iterator[Draft]:
    for id, description, keys in (
        (
            "core/keys-with-wrapper-prefixes",
            "The prefixes of DataParallel and torch.compile stay.",
            ("module.a", "_orig_mod.a"),
        ),
        ("core/keys-with-underscore", "Keys that begin with an underscore are tensors too.", ("_scale", "_metadata")),
        (
            "core/keys-with-slashes",
            "Keys with slashes, as converted TensorFlow weights have.",
            ("dense/kernel:0", "dense.kernel"),
        ),
        ("core/keys-of-digits", "Keys of digits, which are not the storages' keys.", ("1", "0", "01")),
        ("core/keys-differing-in-case", "Keys that differ only in case.", ("W", "w")),
        ("objects/key-empty", "The empty key.", ("",)),
        ("objects/keys-with-white-space", "White space in keys is kept.", (" a", "a ", "a\n", "a\tb")),
        ("objects/keys-with-nul", "Keys that differ only after a NUL.", ("a\0b", "a\0c")),
        ("objects/keys-with-quotes", "Keys that have to be escaped in JSON.", ('a"b', "a\\b", "\x1b[0m")),
        ("objects/keys-with-stray-dots", "Keys with dots at their ends, and two in a row.", (".a", "a.", "a..b")),
        ("objects/keys-not-normalised", "One letter, composed and decomposed, is two keys.", ("\xe9", "e\u0301")),
        ("objects/keys-one-begins-another", "A key is the start of another's path.", ("a", "a.b", "a.b.c")),
        ("objects/keys-like-id-parts", "Keys that the memo shares with the storage's id.", ("storage", "cpu")),
        (
            "objects/keys-like-wrappers",
            "Tensors under the keys at which loaders look for dicts.",
            ("state_dict", "model"),
        ),
        (
            "objects/keys-of-javascript",
            "Keys that every JavaScript object has.",
            ("__proto__", "constructor", "length"),
        ),
        ("objects/keys-like-module-tables", "A plain dict is no module.", ("_parameters", "_buffers", "_modules")),
    ):
        yield made(id, description, "name.keys", under(*keys))


def _other_keys() -> Iterator[Draft]:
    keys: tuple[tuple[str, str, tuple[Any, ...]], ...] = (
        ("negative", "negative integers", (-1, -(2**40))),
        ("addresses", "integers above 2**32, as early optimizers used", (140230199318976, 140230199318976 + 2**32)),
        ("huge", "an integer of more than 64 bits", (2**70,)),
        ("float", "floats", (0.5, 1e-08)),
        ("none-and-bools", "None, True and False", (None, True, False)),
        ("bytes", "bytes", (b"weight", b"\xff")),
        ("tuple", "tuples", (("layer", 1), (2,))),
        ("nested-tuple", "a tuple of tuples", (((1, 2), 3),)),
        ("frozenset", "a frozenset", (frozenset({1}),)),
        ("dtype", "dtypes", (Global("torch", "float16"), Global("torch", "int8"))),
        ("device", "devices", (Device("cpu"), Device("cuda", 1))),
        ("size", "sizes", (Size((2, 3)),)),
    )
    for name, what, spelled in keys:
        yield made(f"objects/keyed-by-{name}", f"Tensors are keyed by {what}.", "name.keys", under(*spelled))
    parameter = tensor((3,), first=11, parameter=True, requires_grad=True)
    value = then_control(weight=parameter, state={parameter: {"step": tensor((), first=5)}})
    yield made("objects/keyed-by-tensor", "A parameter is a key, as in an optimizer's own state.", "name.keys", value)


def _inside_objects() -> Iterator[Draft]:
    recorder, rules = fixture("Recorder"), "value.record name.path"
    first, second = tensor((3,)), tensor((3,), first=11)
    for name, description, call, encoding in (
        ("inst-arguments", "are the arguments of INST", Call(recorder, (first, second)), Encoding(calls="INST")),
        ("state-tuple", "lie in a state that is a tuple", Call(recorder, state=(first, 4, second), new=True), None),
        ("object-items", "are appended to an object", Call(recorder, items=[first, second], new=True), None),
    ):
        yield made(f"pickle/tensors-in-{name}", f"Tensors {description}.", rules, then_control(held=call), encoding)
    rules = "pickle.containers name.path"
    value = then_control(held=[first, second])
    yield made("pickle/tensors-in-list", "Tensors are gathered by LIST.", rules, value, Encoding(lists="LIST"))
    yield made(
        "pickle/tensors-in-dict", "Tensors are gathered by DICT.", rules, then_control(a=first), Encoding(dicts="DICT")
    )
    description = "Each tensor has a SETITEM of its own."
    yield made("pickle/tensors-by-setitem", description, rules, then_control(a=first), Encoding(dicts="SETITEM"))
    nested: Any = first
    for level in range(12):
        nested = {f"k{level}": nested}
    yield made("objects/dicts-12-deep", "A tensor lies twelve dicts down.", "name.path", then_control(deep=nested))
    table = {"w": first}
    description = "One dict of tensors is under two keys."
    yield made("objects/one-dict-twice", description, "name.tied value.sharing", then_control(model=table, ema=table))


def _through_the_memo() -> Iterator[Draft]:
    """The first tensor leaves one of its parts in the memo, and the second is spelled with that."""
    first, function = tensor((3,)), named(Global("torch._utils", "_rebuild_tensor_v2"))
    put, get = op("BINPUT", 99), op("BINGET", 99)
    rest = assemble(small(0, 3), "TUPLE1", small(1), "TUPLE1 NEWFALSE", named(Global("collections", "OrderedDict")))
    rest += assemble("EMPTY_TUPLE REDUCE TUPLE REDUCE")
    for name, description, before, after, second in (
        ("id", "the tuple of its storage's id", b"t", b"Q", assemble("MARK", get, "BINPERSID", rest)),
        ("storage", "its storage, and has no id", b"tQ", b"", assemble("MARK", get, rest)),
        ("arguments", "all its arguments, as one tuple", b"Rt", b"R", assemble(get, "REDUCE")),
    ):
        yield made(
            f"pickle/{name}-from-memo",
            f"A second tensor fetches from the memo {description}.",
            "pickle.memo storage.sharing",
            then_control(a=first, b=replace(first)),
            NO_MEMO,
            written=then_control(a=first, b=Raw(function + second)),
            edit=respelling(before + after, before + put + after),
        )
    one = (1,)
    written = then_control(a=rebuild("tensor_v2", tensor((1,)).storage, 0, one, one, False, OrderedDict()))
    description = "A tensor's stride is its size, fetched from the memo."
    yield made("pickle/stride-from-memo", description, "pickle.memo", then_control(a=tensor((1,))), written=written)


def _dropped_by_the_pickle() -> Iterator[Draft]:
    """A loader that collects each tensor as it is made returns one too many."""
    kept, spare = tensor((3,)), tensor((3,), first=901)
    value, written = then_control(a=kept), then_control(spare=spare, a=kept)
    edit = respelling(text("spare"), text("a"))
    description = "A second tensor under one key replaces the first."
    yield made("pickle/tensor-replaced", description, "pickle.containers", value, written=written, edit=edit)
    edit = respelling(text("a"), assemble("POP POP", text("a")))
    yield made(
        "pickle/tensor-popped", "A tensor is made and then popped.", "pickle.opcodes", value, written=written, edit=edit
    )
    edit = respelling(assemble("TUPLE2 STOP"), op("STOP"))
    description = "A dict with another tensor is left on the stack, below the result."
    stacked = {"a": spare}, value
    yield made("pickle/tensor-left-on-stack", description, "pickle.stop", value, NO_MEMO, written=stacked, edit=edit)


def _storage_keys() -> Iterator[Draft]:
    rule = "checkpoint.storage-key"
    spellings: tuple[tuple[str, str, tuple[str | int, ...]], ...] = (
        ("from-one", "count from 1", ("1", "2", "3")),
        ("out-of-order", "are 0 to 2, but not in the order of their mention", ("2", "0", "1")),
        (
            "addresses",
            "are addresses that differ only above bit 31",
            tuple(str(94 * 10**12 + (n << 32)) for n in (1, 0, 2)),
        ),
        ("above-64-bits", "are numbers too large for 64 bits", tuple(str(2**64 + n) for n in range(3))),
        ("leading-zeros", "differ only in leading zeros", ("1", "01", "001")),
        ("words", "are the names of other tensors", ("b", "control", "a")),
        ("with-suffix", "have a suffix, as in a package", ("0.storage", "1.storage", "2.storage")),
        ("with-slash", "have a slash, and one last part", ("a/0", "b/0", "0")),
        ("like-records", "are the names of other records", ("data.pkl", "version", "byteorder")),
        ("unicode", "are not ASCII", ("重み", "größe", "é")),
        ("integers", "are integers, not text", (0, 1, 300)),
    )
    for name, description, keys in spellings:
        value = {label: tensor((3,), first=first) for label, first in (("a", 1), ("b", 11), ("control", 71))}
        for item, key in zip(value.values(), keys, strict=True):
            item.storage.key = key
        yield made(f"zip/keys-{name}", f"The storages' keys {description}.", rule, value)
    first = tensor((3,))
    again = Persistent(("storage", Global("torch", "FloatStorage"), 0, "cpu", 3))
    written = then_control(a=first, b=rebuild("tensor_v2", again, 0, (3,), (1,), False, OrderedDict()))
    draft = made(
        "zip/key-as-text-and-integer",
        "One key is mentioned as '0' and as 0.",
        f"{rule} storage.sharing",
        then_control(a=first, b=replace(first)),
        written=written,
    )
    yield tensors_only(draft)  # torch does not share these two.
