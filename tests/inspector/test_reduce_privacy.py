"""No value or text of the input survives `reduce` unless its report lists it, and none that was in an array does."""

import io
import itertools
import pickle
import struct
import types
from collections import OrderedDict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ptformat
from ptformat_inspector.reduction.reducer import Reducer


class Marks:
    """Hands out values that occur nowhere else, and keeps the bytes by which each would show in a file."""

    def __init__(self):
        self.count, self.spellings, self.in_arrays = itertools.count(1), {}, set()

    def number(self, kind, in_array=False):
        value = kind(1_234_500_000.625 + 7919 * next(self.count))
        formats = ("<d", ">d") if kind is float else ("<i", ">i")
        self.spellings[value] = [repr(value).encode(), *(struct.pack(form, value) for form in formats)]
        self.spellings[value] += [np.longdouble(value).tobytes()[:8]] if kind is float else []
        self.in_arrays |= {value} if in_array else set()
        return value

    def text(self, in_array=False):
        value = f"private{next(self.count):05}z"
        self.spellings[value] = [value.encode(), value.encode("utf-32-le")]
        self.in_arrays |= {value} if in_array else set()
        return value

    def left_in(self, data):
        """Below protocol 3, bytes are written as text."""

        def forms(raw):
            text = raw.decode("latin1")
            return raw, text.encode(), pickle.dumps(text, 0)[1:].partition(b"\n")[0]

        return {value for value, raws in self.spellings.items() if any(f in data for raw in raws for f in forms(raw))}


def objects(items):
    array = np.empty(len(items), object)
    for at, item in enumerate(items):
        array[at] = item
    return array


def floats(marks, count):
    return [marks.number(float, True) for _ in range(count)]


def pairs(marks, count):
    return [(marks.number(float, True), marks.number(int, True)) for _ in range(count)]


LEAVES = {
    "float": lambda m, n: m.number(float),
    "integer": lambda m, n: m.number(int),
    "text": lambda m, n: m.text() * n,
    "bytes": lambda m, n: m.text().encode() * n,
    "complex": lambda m, n: complex(m.number(float), m.number(float)),
    "list": lambda m, n: [m.number(float) for _ in range(n)],
    "float64": lambda m, n: np.array(floats(m, n)),
    "big-endian": lambda m, n: np.array(floats(m, n), ">f8"),
    "scalar": lambda m, n: np.float64(m.number(float, True)),
    "long double": lambda m, n: np.array(floats(m, n), np.longdouble),
    "long double scalar": lambda m, n: np.longdouble(m.number(float, True)),
    "objects": lambda m, n: objects(floats(m, n)),
    "objects in rows": lambda m, n: objects(floats(m, 5 * n)).reshape(5, n).T,
    "ragged lists": lambda m, n: objects([floats(m, 4) for _ in range(n)]),
    "ragged arrays": lambda m, n: objects([np.array(floats(m, 4)) for _ in range(n)]),
    "texts as objects": lambda m, n: objects([m.text() for _ in range(n)]),
    "structured": lambda m, n: np.array(pairs(m, n), [("a", "f8"), ("b", "i4")]),
    "structured scalar": lambda m, n: np.array(pairs(m, 1), [("a", "f8"), ("b", "i4")])[0],
    "structured with objects": lambda m, n: np.array(pairs(m, n), [("a", "O"), ("b", "i4")]),
    "recarray": lambda m, n: np.rec.array(pairs(m, n), [("a", "f8"), ("b", "i4")]),
    "unicode": lambda m, n: np.array([m.text(True) for _ in range(n)]),
    "byte strings": lambda m, n: np.array([m.text(True).encode() for _ in range(n)]),
    "dates": lambda m, n: np.array([m.number(int, True) for _ in range(n)], "datetime64[s]"),
    "masked": lambda m, n: np.ma.masked_array(floats(m, n), [at % 2 for at in range(n)]),
}
HOLDERS = {
    "list": lambda m, items: items,
    "tuple": lambda m, items: tuple(items),
    "dict": lambda m, items: {m.text(): item for item in items},
    "ordered": lambda m, items: OrderedDict((m.number(int), item) for item in items),
    "object": lambda m, items: types.SimpleNamespace(**{m.text(): item for item in items}),
}
PLANS = st.recursive(
    st.tuples(st.sampled_from(list(LEAVES)), st.integers(1, 20)),
    lambda inner: st.tuples(st.sampled_from(list(HOLDERS)), st.lists(inner, min_size=1, max_size=4)),
    max_leaves=6,
)


def built(plan, marks):
    kind, inner = plan
    return LEAVES[kind](marks, inner) if type(inner) is int else HOLDERS[kind](marks, [built(p, marks) for p in inner])


def assert_private(plan, protocol, container, anonymous):
    marks = Marks()
    data = pickle.dumps(built(plan, marks), protocol)
    assert marks.left_in(data) == marks.spellings.keys()
    if container != "pickle":
        ptformat.save(ptformat.load(data), file := io.BytesIO(), container=container)
        data = file.getvalue()
    reducer = Reducer(data, ptformat.Limits(), anonymous)
    small = reducer.reduced(reducer.usual_plan)
    left = marks.left_in(small.data)
    assert not left & marks.in_arrays
    assert not (anonymous and left)
    assert [
        v for v in left if v not in small.remains.numbers and not any(str(v) in text for text in small.remains.texts)
    ] == []
    return small


@settings(max_examples=100, derandomize=True, deadline=None)
@given(PLANS, st.integers(0, 5), st.sampled_from(["pickle", "checkpoint", "legacy"]), st.booleans())
def test_what_survives_is_listed(plan, protocol, container, anonymous):
    assert_private(plan, protocol, container, anonymous)


@pytest.mark.parametrize("kind", list(LEAVES)[6:])
@pytest.mark.parametrize("anonymous", [False, True])
def test_an_array_of_any_dtype_is_small_and_still_loads(kind, anonymous):
    for protocol in (2, 5):
        loaded = pickle.loads(assert_private((kind, 50), protocol, "pickle", anonymous).data)
        assert (loaded.dtype.name, loaded.size <= 9) == (LEAVES[kind](Marks(), 1).dtype.name, True)


def test_the_report_says_which_objects_may_no_longer_load():
    def doubtful(value):
        ptformat.save(value, file := io.BytesIO())
        reducer = Reducer(file.getvalue(), ptformat.Limits(), False)
        return reducer.reduced(reducer.usual_plan).changed_objects

    def instance(module, name, state):
        return ptformat.Record(ptformat.Global(module, name), state=state, new=True)

    function = ptformat.Record(ptformat.Global("dill._dill", "_create_code"), (bytes(range(256)),))
    layer = instance("torch.nn.modules.linear", "Linear", {"weight": np.ones(50)})
    assert doubtful({"f": function, "layer": layer}) == ["dill._dill._create_code"]
    assert doubtful(instance("acme", "Vocabulary", {"words": list("abcdefgh")})) == ["acme.Vocabulary"]
    assert doubtful(instance("acme", "Options", {"rate": 0.5})) == []
