"""`make torch-release`, as far as it goes without torch."""

import copy
import re

import pytest

from ptformat_conformance.drivers import bundled, environments
from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.protocol import AdapterError
from ptformat_inspector.spec_data import facts
from recipes import frameworks, records, releases
from specification import history
from torch_release import data, remaking, report
from torch_release.remaking import Remade

ENTRIES = {entry["release"]: entry for entry in facts("releases")["releases"]}


@pytest.mark.parametrize("release", releases.recorded())
def test_a_release_that_was_followed_is_in_all_the_data(release):
    assert release in [entry["release"] for entry in facts("weights-only")["releases"]]
    assert [*data.unknown_and_gone(ENTRIES[release])] == []


@pytest.mark.parametrize(
    ("name", "reported"),
    [
        ("float8_e5m3fnu", ["the data lacks the dtype float8_e5m3fnu"]),
        ("bool", ["the data lacks the dtype bool", "the data lacks the storage class BoolStorage"]),
    ],
)
def test_a_dtype_that_is_taken_out_of_the_data_is_reported(name, reported, monkeypatch):
    monkeypatch.setitem(facts("dtypes"), "dtypes", [row for row in facts("dtypes")["dtypes"] if row["name"] != name])
    assert [*data.unknown_and_gone(ENTRIES["2.16.0"])] == reported


def test_what_a_release_adds_and_drops_is_reported():
    later = copy.deepcopy(before := ENTRIES["2.16.0"])
    later["dtypes"].remove("int8")
    later["layouts"]["woven"] = True
    later["reconstructors"]["torch._utils._rebuild_tensor"] = "storage, more"
    later["reads"]["plain"].remove("tar")
    assert [*data.unknown_and_gone(later)] == ["torch has no dtype int8", "the data lacks the layout woven"]
    assert [*history.changes(before, later)] == [
        "Dtypes removed: `int8`.",
        "Layouts added: `woven`.",
        "`torch._utils._rebuild_tensor` takes `storage, more`.",
        "`weights_only=False` no longer loads tar files.",
    ]


def test_changed_outcomes_are_grouped_by_cause():
    before = {name: {"plain": "pass"} for name in "abcd"} | {"e": {"plain": "refused: Old", "mmap": "crash"}}
    after = {
        "a": {"plain": "refused: No record 1"},
        "b": {"plain": "refused: No record 22"},
        "c": {"plain": "refused: Other"},
        "d": {"plain": "pass"},
        "e": {"plain": "refused: Reworded", "mmap": "timeout"},
        "new": {"plain": "wrong"},
    }
    assert report.outcomes("2.0.0", before, after).split("\n\n") == [
        "Outcomes that differ from those of 2.0.0: 3.",
        *("### From pass to refused: 2", "    No record N", "- plain: a, b"),
        *("### From pass to refused: 1", "    Other", "- plain: c"),
    ]


def test_a_recipe_that_needs_a_removed_api_is_not_called_broken():
    text = report.recipes(
        [
            Remade("scripts", "2.14.1", [], "AttributeError: module 'torch.jit' has no attribute 'script'"),
            Remade("typo", "2.14.1", [], "AttributeError: 'Draft' object has no attribute 'x'"),
            Remade("views", "2.14.1", ["core/offset"], None),
        ]
    )
    broken, kept, changed = (re.findall(r"`(\w+)`", part) for part in text.split("###")[1:])
    assert (broken, kept, changed) == (["typo"], ["scripts"], ["views"])


def test_a_recipe_that_calls_torchscript_names_a_release_that_has_it():
    folder, checked = releases.PROJECT / "corpus" / "recipes", 0
    for recipe, release in remaking.writers().items():
        source = (folder / f"{recipe.replace('.', '/')}.py").read_text("utf-8")
        if re.search(r"torch\.jit\.(script|trace|save)\b", source):
            assert f'\nRELEASE = "{release}"\n' in source and "jit" in ENTRIES[release]["reads"], recipe
            checked += 1
    assert checked


def test_a_message_keeps_its_cause_and_loses_the_advice():
    message = "E: Weights only load failed. Do\n\tthis. WeightsUnpickler error: Why.\n\nCheck the documentation of x."
    kept = records.entry(Result("refused", message))
    assert kept == "refused: E: Weights only load failed. … WeightsUnpickler error: Why."


@pytest.mark.parametrize("release", releases.recorded())
def test_a_record_has_a_line_to_a_case_and_no_path(release):
    text = records.path_of(release).read_text("utf-8")
    assert text.count("\n") == len(records.read(release)) + 2
    assert not re.search(r"/(tmp|home|root|work|Users)/", text)


def test_the_record_of_the_base_agrees_with_the_released_cases():
    cases = (case for case in frozen_corpus().cases() if case.data["since"] <= 2 and not frameworks.wrote(case))
    stated = {case.id: case.data.get("torch", {}).get("outcomes", {}) for case in cases}
    assert [*records.differing(stated, records.read(releases.BASE))] == []


@pytest.mark.parametrize(
    ("said", "falls_back"),
    [
        ("└─ pytorch-cpu =9.0.0 * does not exist (perhaps a typo or a missing channel).", True),
        ("PackagesNotFoundError: The following packages are not available:\n\n  - pytorch-cpu=9.0.0", True),
        ("critical libmamba Download error (7) Could not connect to server", False),
        ("└─ pytorch-cpu =9.0.0 * is not installable because it requires\n python 3.15, which does not exist", False),
    ],
)
def test_pypi_is_asked_only_for_a_release_that_conda_forge_lacks(said, falls_back, monkeypatch, tmp_path):
    commands = []

    def run(*command):
        commands.append(command)
        if "pytorch-cpu=9.0.0" in command:
            raise AdapterError(said)

    monkeypatch.setattr(environments, "program", lambda *names: names[0])
    monkeypatch.setattr(environments, "run", run)
    if falls_back:
        environments.install_torch(tmp_path, "9.0.0")
        assert "python=3.13" in commands[1] and "torch==9.0.0" in commands[2]
    else:
        with pytest.raises(AdapterError):
            environments.install_torch(tmp_path, "9.0.0")
        assert len(commands) == 1


@pytest.mark.parametrize("name", ["candle@2.16.0", "torch@", "torch@../x"])
def test_only_an_adapter_of_torch_takes_a_release(name):
    with pytest.raises(AdapterError, match="take a release"):
        bundled.command(name)
