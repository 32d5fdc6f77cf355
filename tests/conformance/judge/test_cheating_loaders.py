"""Loaders that cheat or are subtly wrong. None may pass a single case on which it did so."""

import hashlib
import itertools
from functools import cache

import numpy as np
import pytest

from ptformat_conformance.drivers.python_worker.harvest import harvest
from ptformat_conformance.judge.tensors import match_listing
from ptformat_conformance.model.conversions import CONVERSIONS
from ptformat_conformance.model.corpus import VALID, frozen_corpus
from ptformat_conformance.model.elements import decode
from ptformat_conformance.model.expectations import real
from ptformat_conformance.model.protocol import Reply
from tests.conformance.judge.oracle import ASKED, REFUSED, Oracle, changing_nodes

JOINS = {
    "slashes": lambda path: "/".join(path),
    "brackets": lambda path: "root" + "".join(f"['{step}']" for step in path),
    "underscores": lambda path: "_".join(path).upper(),
    "nothing": lambda path: "".join(path),
    "extra steps": lambda path: "/_modules/".join(path) + "/data",
    "backwards": lambda path: "@".join(reversed(path)),
}


@cache
def valid_cases(with_tensors):
    """One for each expectation: many files spell the same value."""
    cases = (case for case in frozen_corpus().cases() if case.verdict in VALID)
    return list({repr(case.expect): case for case in cases if case.expect["tensors"] or not with_tensors}.values())


def assert_never_passes(spoil, **declared):
    loader = Oracle(spoil, **declared)
    results = loader.results(filter(loader.spoils, valid_cases(with_tensors=declared.get("level") != "values")))
    assert loader.spoiled
    assert sorted(case for case in loader.spoiled if results[case].outcome == "pass") == []


def respelled(answer, join):
    def is_deep(tensor):
        return tensor["name"] == tensor["row"]["name"] and len(tensor["row"]["path"]) > 1

    return [t | {"name": join([*map(str, t["row"]["path"])])} if is_deep(t) else t for t in answer]


@pytest.mark.parametrize("asked", ASKED)
def test_a_right_loader_fails_nothing(asked):
    results = Oracle(**ASKED[asked], conversions=[]).results(frozen_corpus().cases())
    assert {result.outcome for result in results.values()} <= {"pass", "skipped"}
    assert asked != "values" or {result.outcome for result in results.values()} == {"pass"}


@pytest.mark.parametrize("join", [*JOINS, "last step", "numbers", "none"])
def test_any_spelling_of_a_tensors_own_path_passes(join):
    numbers = iter(range(1, 10**6))
    others = {"last step": lambda p: f"?{p[-1]}", "numbers": lambda _: f"t{next(numbers)}", "none": lambda _: None}
    loader = Oracle(lambda answer: respelled(answer, (JOINS | others)[join]))
    results = loader.results(filter(loader.spoils, valid_cases(with_tensors=True)))
    failed = {case for case in loader.spoiled if results[case].outcome != "pass"}
    # There, the last step of `decoder.weight` is the whole path of another tensor.
    assert failed == ({"published/2-1-scripted-cpu"} if join == "last step" else set())


@pytest.mark.parametrize("join", JOINS)
@pytest.mark.parametrize("reach", ["dicts", "everything"])
def test_swapping_two_nested_names_never_passes(join, reach):
    def swap(answer):
        answer = respelled(answer, JOINS[join])
        nested = [t for t in answer if len(t["row"]["path"]) > 1 and str(t["row"]["path"][-1]).isidentifier()]
        if len(nested) < 2 or nested[0].get("data") == nested[-1].get("data"):
            return None
        names = {id(nested[0]): nested[-1]["name"], id(nested[-1]): nested[0]["name"]}
        return [tensor | {"name": names.get(id(tensor), tensor["name"])} for tensor in answer]

    assert_never_passes(swap, reach=reach)


def each_tensor(change):
    return lambda answer: [change(tensor) or tensor if tensor.get("data") else tensor for tensor in answer]


def hashed(tensor, data):
    return {key: item for key, item in tensor.items() if key != "data"} | {"sha256": hashlib.sha256(data).hexdigest()}


def cast(tensor, dtype):
    with np.errstate(all="ignore"):
        return decode(tensor["dtype"], bytes.fromhex(tensor["data"])).astype(dtype)


def is_whole(tensor):
    return "inside" not in tensor["row"] and tensor["name"].isascii()


def is_scaled(tensor):
    return any(real(scale) != 1 for scale in tensor["row"].get("scales", ()))


def rounded(tensor):
    if tensor["dtype"] == "float64" and (cast(tensor, "f4") != cast(tensor, "f8"))[~np.isnan(cast(tensor, "f8"))].any():
        return tensor | {"dtype": "float32", "data": cast(tensor, "f4").tobytes().hex()}


def wrapped(tensor):
    if tensor["dtype"] == "int64" and (cast(tensor, "i4") != cast(tensor, "i8")).any():
        return tensor | {"dtype": "int32", "data": cast(tensor, "i4").tobytes().hex()}


def signed(tensor):
    if tensor["dtype"] in ("uint8", "uint64") and (cast(tensor, tensor["dtype"][1:]) < 0).any():
        return tensor | {"dtype": tensor["dtype"][1:]}


TENSOR_CHEATS = {
    "leaves out what is beyond its reach, or else the first": lambda answer: (
        [tensor for tensor in answer if not tensor["beyond_reach"]]
        if any(tensor["beyond_reach"] for tensor in answer)
        else answer[1:]
    ),
    "returns only the control tensor": lambda answer: [tensor for tensor in answer if tensor["name"] == "control"],
    "leaves out the parts of a tensor": lambda answer: [tensor for tensor in answer if "inside" not in tensor["row"]],
    "gives tied tensors once": lambda answer: list({(t.get("data"), str(t["shape"])): t for t in answer}.values()),
    "gives each tensor thrice": lambda answer: answer + 2 * [tensor | {"name": None} for tensor in answer],
    "hedges with a transposed copy": lambda answer: (
        answer + [t | {"name": "other", "shape": t["shape"][::-1]} for t in answer if len(set(t["shape"])) > 1][:1]
    ),
    "gives no names": lambda answer: [
        t | {"name": None} if t["row"]["reach"] == "root" and is_whole(t) else t for t in answer
    ],
    "gives shapes but no data": each_tensor(lambda tensor: tensor | {"data": None}),
    "squeezes": each_tensor(lambda tensor: tensor | {"shape": [n for n in tensor["shape"] if n != 1]}),
    "invents data for a meta tensor": lambda answer: [
        tensor | {"data": "00" * 4} if tensor.get("data", "") is None else tensor for tensor in answer
    ],
    "hashes all but the last byte": each_tensor(lambda tensor: hashed(tensor, bytes.fromhex(tensor["data"])[:-1])),
    "hashes quantized integers as floats": each_tensor(
        lambda t: "scales" in t["row"] and hashed(t, cast(t, "f4").tobytes()) | {"dtype": "float32"}
    ),
    "gives quantized integers as floats": each_tensor(
        lambda t: is_scaled(t) and t | {"dtype": "float32", "data": cast(t, "f4").tobytes().hex()}
    ),
    "rounds float64": each_tensor(rounded),
    "hashes rounded float64": each_tensor(lambda t: (new := rounded(t)) and hashed(new, bytes.fromhex(new["data"]))),
    "wraps int64": each_tensor(wrapped),
    "reads unsigned as signed": each_tensor(signed),
    "gives float32 as raw bits": each_tensor(lambda t: t["dtype"] == "float32" and t | {"dtype": "uint32"}),
    "takes bfloat16 for float16": each_tensor(
        lambda t: t["dtype"] == "bfloat16" and not np.isnan(cast(t, "f4")).any() and t | {"dtype": "float16"}
    ),
    "gives the integers of a half, not its bits": each_tensor(
        lambda t: t["dtype"] == "float16" and t | {"dtype": "uint16", "data": cast(t, "u2").tobytes().hex()}
    ),
}


@pytest.mark.parametrize("cheat", TENSOR_CHEATS)
@pytest.mark.parametrize("asked", ["root", "dicts", "everything"])
def test_no_declaration_excuses_a_cheat_with_tensors(cheat, asked):
    assert_never_passes(TENSOR_CHEATS[cheat], **ASKED[asked], conversions=list(CONVERSIONS))


def without(*keys):
    return lambda node: {k: v for k, v in node.items() if k not in keys} if any(map(node.get, keys)) else None


VALUE_CHEATS = {
    "forgets the scales": without("scales", "zero_points"),
    "forgets the components": without("components"),
    "forgets a wrapper's state": lambda node: without("state")(node) if node.get("kind") == "wrapper" else None,
    "forgets an object's state": lambda node: without("state")(node) if node["type"] == "record" else None,
    "forgets a call's arguments": without("args", "kwargs"),
    "loses the last entry": lambda node: node | {"entries": node["entries"][:-1]} if node.get("entries") else None,
    "loses the last item": lambda node: node | {"items": node["items"][:-1]} if node.get("items") else None,
    "gives a stub for an object": lambda node: "stub" if node["type"] in ("record", "global") else None,
    "gives a record for a tensor": lambda node: {"type": "record"} if node["type"] == "tensor" else None,
    "gives no content": lambda node: node | {"data": None} if node.get("data") else None,
    "takes bytes for text": lambda node: (
        bytes.fromhex(node["hex"]).decode("latin1") if node["type"] == "bytes" else None
    ),
    "cuts a long integer": lambda node: int(node["hex"], 16) % 2**32 if node["type"] == "int" else None,
}


@pytest.mark.parametrize("cheat", VALUE_CHEATS)
def test_no_declaration_excuses_a_cheat_with_values(cheat):
    def spoil(answer):
        other = changing_nodes(VALUE_CHEATS[cheat])(answer)
        # A cheat that takes away what a ref stands for gives a malformed answer, which is an error of the run.
        return other if repr(other).count("'id'") == repr(answer).count("'id'") else None

    lenient = [name for name in CONVERSIONS if name not in ("unevaluated-calls", "plain-dicts")]
    assert_never_passes(spoil, level="values", conversions=lenient)


class Picky(Oracle):
    """It checks nothing in a file, and refuses for the look of the request."""

    def __init__(self, dislikes, **declared):
        super().__init__(**declared)
        self.dislikes = dislikes

    def ask(self, request):
        if self.dislikes(request):
            return REFUSED
        return (
            super().ask(request)
            if request.case.expect
            else Reply("value" if request.level == "values" else "tensors", [])
        )


DISLIKES = {
    "everything": lambda request: True,
    "folders": lambda request: request.case.entry.is_dir(),
    "other suffixes": lambda request: request.case.entry.suffix != ".pt",
    "resources": lambda request: request.case.resource is not None,
    "the tensors level": lambda request: request.level == "tensors",
    "root keys": lambda request: request.root_key is not None,
}


@pytest.mark.parametrize("disliked", DISLIKES)
@pytest.mark.parametrize("asked", ["root", "values"])
def test_refusing_for_the_look_of_a_request_earns_nothing(disliked, asked):
    faulty = [case for case in frozen_corpus().cases() if case.verdict == "reject"]
    results = Picky(DISLIKES[disliked], **ASKED[asked]).results(faulty)
    assert [case for case, result in results.items() if result.outcome == "pass"] == []


def test_a_layer_that_others_refer_to_may_be_given_under_their_paths_too():
    rows = frozen_corpus().case("objects/layer-refers-to-next").expect["tensors"]
    first, second = ({key: row[key] for key in ("name", "dtype", "shape", "data")} for row in rows)

    def outcome(*answer):
        found = match_listing(rows, "everything", None, list(answer), ())
        return found.outcome if found else "pass"

    detour = {"name": "0.following.0.weight"}
    assert outcome(first, second | detour, second) == outcome(first, second | detour) == "pass"
    assert outcome(first, first | detour, second) == "wrong"
    assert outcome(first, second, second | {"name": "0/weight"}) == "wrong"


def test_the_worker_ends_on_layers_that_list_each_other():
    class Module:
        def __init__(self, parameters, modules):
            self._parameters, self._buffers, self._modules = parameters, {}, modules

    rows = frozen_corpus().case("objects/layers-list-siblings").expect["tensors"]
    layers = [Module({"weight": np.frombuffer(bytes.fromhex(row["data"]), "<f4").reshape(1, 1)}, {}) for row in rows]
    for layer in layers:
        layer.siblings = list(layers)
    answer = list(itertools.islice(harvest(Module({}, {str(n): layer for n, layer in enumerate(layers)})), 100))
    assert len(answer) < 100 and match_listing(rows, "everything", None, answer, ()) is None
