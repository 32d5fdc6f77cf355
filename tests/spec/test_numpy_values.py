import ast
import pickle
import re

import numpy as np

from ptformat import Global
from ptformat.tensors.numpy_values import ARRAY_MAKERS, TYPE_CODES
from tests.spec.chapter import codes
from tests.spec.pickles import CALLS, broken_rule, call, value_of

STORED = np.arange(24, dtype="u1").reshape(2, 3, 4)
BYTE = value_of(pickle.dumps(STORED.dtype, 2))


def from_buffer(*layout):
    return call("numpy._core.numeric._frombuffer", STORED.tobytes(), BYTE, *layout).tensor


def test_the_callables_with_their_arguments_and_states(chapter):
    rows = chapter.table("Callable")
    assert {name for row in rows for name in codes(row[0])} == ARRAY_MAKERS
    for names, arguments, state, what in rows:
        wanted = STORED[0, 0, 1] if "scalar" in what else STORED.transpose(2, 0, 1) if "order" in arguments else STORED
        given = {"dtype": BYTE, "shape": STORED.shape, "fortran": False, "order": "K", "axes": (2, 0, 1)}
        given |= {"data": (STORED if wanted.ndim else wanted).tobytes(), "Global": Global}
        given |= dict.fromkeys(("ignored", "none", "attributes", "its_args"))
        arguments = re.sub(r"A global named `(\w+)`", r"Global('numpy', '\1')", arguments).replace("its ", "its_")
        for name in codes(names):
            array = call(name, *eval(arguments.replace("?", "") + ",", given))
            if state != "none":
                assert array.tensor is None
                CALLS.build(array, eval(state, given))
            assert np.array_equal(array.tensor.numpy(), wanted), name
            assert array.kind == "numpy_" + re.search("array|scalar", what)[0]
            required = eval(re.sub(r", \w+\?", "", arguments) + ",", given | {"order": "C"})
            assert state != "none" or call(name, *required).tensor
            assert state != "none" or not call(name, *required[:-1]).tensor
    protocol = chapter.says("An array, at protocol {} |")
    assert [b"_frombuffer" in pickle.dumps(STORED, n) for n in (protocol - 1, min(protocol, 5))] == [False, True]


def test_the_module_of_each_release(chapter):
    old, old_module, new, new_module = chapter.says("NumPy {} writes the module `<>` where NumPy {} writes `<>`.")
    assert {old_module, new_module} == {name.rsplit(".", 2)[0] for name in ARRAY_MAKERS if name.startswith("numpy")}
    installed = {old: old_module, new: new_module}[int(np.__version__.partition(".")[0])]
    assert value_of(pickle.dumps(STORED, 2)).name.startswith(installed + ".")
    assert new == old + 1


def test_dtypes(chapter):
    rows = chapter.table("Type code")
    listed = dict(pair for row in rows for pair in zip(*map(codes, row), strict=True))
    assert listed == TYPE_CODES == {code: np.dtype(code).name for code in listed}
    name, argument, item = chapter.says("inert object of `<>`. Its {} argument is a type code, and the {} item")
    sign, order, other = chapter.says("byte order: `<>` is <>-endian, and anything else <>-endian")
    dtype = value_of(pickle.dumps(np.dtype(">u2"), 2))
    assert (dtype.name, dtype.args[argument - 1], dtype.state[item - 1]) == (name, "u2", sign)
    for mark, byteorder in (sign, order), ("=", other):
        dtype.state = (3, mark)
        scalar = call("numpy._core.multiarray.scalar", dtype, b"\1\2")
        assert scalar.tensor.numpy() == int.from_bytes(b"\1\2", byteorder)
    text = call("numpy._core.multiarray.scalar", dtype, "é")
    assert text.tensor.tobytes() == "é".encode(chapter.says("stands for its <>."))


def test_orders(chapter):
    usual, order, fastest = chapter.says(
        "are in <>-major order, unless *fortran* is true or *order* is `'<>'`: then the <> index"
    )
    assert from_buffer(STORED.shape, "C").strides[{"row": -1, "column": 0}[usual]] == 1
    assert from_buffer(STORED.shape, order).strides[{"first": 0, "last": -1}[fastest]] == 1
    order = chapter.says("If *order* is `'<>'`, the data")
    shape, axes, result = map(
        ast.literal_eval, chapter.says("So the shape <> with the axes <> is an array of shape <>.")
    )
    assert from_buffer(shape, order, axes).shape == np.empty(shape).transpose(axes).shape == result
    ignoring, needing = chapter.says(
        "). With <>, *axes* is ignored. With any other order, or with `'<>'` and no *axes*"
    )
    plain = {repr(letter) for letter in "ACFK" if from_buffer(shape, letter)}
    assert set(codes(ignoring)) == plain
    assert from_buffer(shape, needing, axes) and not from_buffer(shape, needing)
    assert broken_rule(from_buffer, shape, chapter.says("With the order `'<>'`, *axes*"), (0, 0, 1)) == "numpy.array"
