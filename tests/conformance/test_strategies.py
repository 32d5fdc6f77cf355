import pickle
import re

import pytest
from hypothesis import HealthCheck, Phase, find, given, settings
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

import ptformat
from ptformat_conformance import strategies
from ptformat_conformance.generator.encoding import CHOICES
from ptformat_conformance.generator.model import tensor
from ptformat_conformance.model.containers import CONTAINERS
from tests import PROJECT

QUICK = settings(
    max_examples=30, derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)


@QUICK
@given(strategies.files() | strategies.faults())
def test_the_reference_never_fails(file):
    outcome = strategies.check(file, ptformat.load)
    assert outcome == "pass" or not any(not row.get("optional") for row in (file.twin or file).expect["tensors"])


@QUICK
@given(strategies.files(profiles="bare-pickle"))
def test_cpython_reads_bare_pickles_at_the_values_level(file):
    def load(path):
        with open(path, "rb") as stream:
            return pickle.load(stream)

    assert strategies.check(file, load, level="values") == "pass" or file.verdict == "either"


@pytest.mark.parametrize("container", CONTAINERS)
@settings(QUICK, max_examples=6)
@given(st.data())
def test_any_encoding_fits_any_value_of_its_container(container, data):
    value = data.draw(strategies.values(container))
    assert strategies.encode(value, data.draw(strategies.encodings(container))).container == container


@QUICK
@given(strategies.values(profiles="core"), strategies.encodings(profiles=["core", "zip"]))
def test_values_and_encodings_stay_within_their_profiles(value, encoding):
    assert strategies.encode(value, encoding).profiles in (("core",), ("zip",))


def test_hypothesis_reaches_a_feature_and_shrinks_to_it():
    searching = settings(QUICK, max_examples=300, phases=[Phase.generate, Phase.shrink])
    file = find(strategies.files(profiles="core"), lambda file: "offset" in file.tags, settings=searching)
    assert file.tags == ("offset", "tensor")
    assert file.size < 2000


def test_check_names_the_outcome_and_keeps_the_loaders_error():
    file = strategies.encode({"w": tensor()})
    with pytest.raises(AssertionError, match="dropped: tensor 'w' is missing"):
        strategies.check(file, lambda path: {})
    with pytest.raises(AssertionError, match="refused: ZeroDivisionError") as caught:
        strategies.check(file, lambda path: 1 / 0)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_bad_arguments_say_what_is_wrong():
    file = strategies.encode({"w": tensor()})
    with pytest.raises(InvalidArgument, match="'scale' is not among the profiles"):
        strategies.files(profiles="scale")
    with pytest.raises(InvalidArgument, match="none of the containers"):
        strategies.values("tar", profiles="core")
    with pytest.raises(InvalidArgument, match="no fault"):
        strategies.faults(profiles="core")
    with pytest.raises(ValueError, match="'deep' is not among the reach"):
        strategies.check(file, ptformat.load, reach="deep")
    with pytest.raises(TypeError, match="'name'"):
        strategies.check(file, ptformat.load, name="x")


def test_the_manual_lists_every_choice_and_its_examples_run():
    page = (PROJECT / "docs/fuzzing.md").read_text("utf-8")
    for name, choice in CHOICES.items():
        assert f"| `{name}` | `{choice.profile}` | {', '.join(f'`{option}`' for option in choice.options)} |" in page
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)).replace("import mylib", "")
    names = {"mylib": ptformat, "QUICK": settings(QUICK, max_examples=3)}
    exec(code.replace("@settings(deadline=None)\n", "").replace("@given", "@QUICK\n@given"), names)
    examples = [example for name, example in names.items() if name.startswith("test_")]
    assert len(examples) == 3
    for example in examples:
        example()
