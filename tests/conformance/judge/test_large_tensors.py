"""Tensors that are too large to send whole: views and hashes, from the worker to the judge, and the scale cases."""

import hashlib
import zipfile

import numpy as np
import pytest

import ptformat
from ptformat_conformance.drivers.python_worker import contents
from ptformat_conformance.drivers.python_worker.harvest import harvest
from ptformat_conformance.generator import scale
from ptformat_conformance.judge.content import Found, difference
from ptformat_conformance.judge.tensors import match_tensors, within_reach
from ptformat_conformance.model.corpus import frozen_corpus

THREE = np.array([1, 2, 3], "<f4")
HUGE = frozen_corpus().case("safety/expanded-vector").expect["tensors"][0]


def problem(wanted, array):
    found = difference(wanted, Found.parse(contents.content(array)), ["exact-widening"])
    return found and found.detail


@pytest.fixture
def little_room(monkeypatch):
    monkeypatch.setattr(contents, "LARGEST_INLINE", 64)


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8"])
def test_a_huge_view_is_compared_without_being_expanded(dtype):
    assert problem(HUGE, np.broadcast_to(THREE.astype(dtype), (2**40, 3))) is None


def test_a_wrong_huge_view_is_wrong():
    assert "wanted 3.0, got 4.0" in problem(HUGE, np.broadcast_to(np.array([1, 2, 4], "<f4"), (2**40, 3)))
    assert "wanted 2.0, got 1.0" in problem(HUGE, np.broadcast_to(THREE[:1], (2**40, 3)))


@pytest.mark.parametrize(
    "content", [{"data": ""}, {"sha256": "0" * 64}, {"view": {"data": "00" * 12, "offset": 0, "strides": [3, 1]}}]
)
def test_a_huge_view_cannot_be_faked(content):
    assert difference(HUGE, Found.parse({"dtype": "float32", "shape": HUGE["shape"]} | content), ())


@pytest.mark.parametrize("dtype", ["<i8", ">i8"])
def test_a_hash_is_of_the_content_in_row_major_order(little_room, dtype):
    array = np.arange(120, dtype=dtype).reshape(20, 3, 2).T
    data = array.astype("<i8").tobytes()
    wanted = {"dtype": "int64", "shape": [2, 3, 20]}
    assert contents.content(array) == wanted | {"sha256": hashlib.sha256(data).hexdigest()}
    for expected in ({"data": data.hex()}, {"sha256": hashlib.sha256(data).hexdigest()}):
        assert problem(wanted | expected, array) is None
        assert "SHA-256" in problem(wanted | expected, array[::-1])


def test_a_hash_can_be_of_widened_elements(little_room):
    array = np.arange(40, dtype="<f2")
    assert problem({"dtype": "float16", "shape": [40], "data": array.tobytes().hex()}, array.astype("<f4")) is None


def test_scale_cases_are_added_without_being_made():
    made = scale._made.cache_info().currsize
    corpus = scale.extended(frozen_corpus())
    added = [corpus.case(identifier) for identifier in set(corpus.ids) - set(frozen_corpus().ids)]
    assert {case.profile for case in added} == {"scale"}
    assert all(rule in corpus.rules for case in added for rule in case.data["rules"])
    assert "scale" not in corpus.default_profiles
    assert scale._made.cache_info().currsize == made


@pytest.mark.parametrize("name", [name for name in scale.RECIPES if name.endswith(("gib", "bits"))])
def test_each_large_recipe_is_right_at_a_small_size(name, tmp_path, monkeypatch):
    monkeypatch.setattr(scale, "GIB", 1 << 14)
    monkeypatch.setattr(scale, "ZEROS", bytes(1 << 10))
    path = tmp_path / "model.pt"
    rows = scale.RECIPES[name][2](path)
    assert match_tensors(within_reach(rows, "everything", None), [*harvest(ptformat.load(path))], ()) is None
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            assert archive.testzip() is None
