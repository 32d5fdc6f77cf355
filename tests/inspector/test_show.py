"""`ptformat show`."""

import argparse
import datetime
import io
import pickle

import numpy as np
import pytest

import ptformat
from ptformat_conformance.generator.model import tensor
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.outline.entries import named
from ptformat_inspector.outline.tree import MOST_LINES

from .values import instance, module, wrapper, zipped


def saved(value):
    ptformat.save(value, file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def show(run, file):
    def show(data, *options):
        status, out, err = run("show", file(data), *options)
        assert (status, err) == (0, "")
        return out.splitlines()

    return show


def layers(count, odd=None):
    names = [(number, f"layers.{number}.{name}") for number in range(count) for name in ("weight", "bias")]
    return {name: tensor((3 if number == odd else 2,)) for number, name in names}


def test_settings_are_shown_beside_the_tensors(show):
    options = argparse.Namespace(lr=0.1, widths=(4,))
    value = {"epoch": 7, "best": np.float32(0.1), "args": options, "w": np.zeros((2, 3), "int8"), "on": datetime.date}
    assert show(pickle.dumps(value)) == [
        "dict of 5",
        "  epoch: 7",
        "  best: NumPy float32 [] = 0.1",
        "  args: argparse.Namespace(lr=0.1, widths=(4,))",
        "  w: NumPy int8 [2, 3]",
        "  on: datetime.date",
    ]


def test_omegaconf_is_shown_as_its_settings(show):
    node = instance("omegaconf.nodes.AnyNode", _parent=None, _val=0.5)
    config = instance("omegaconf.dictconfig.DictConfig", _parent=None, _content={"lr": node})
    assert show(zipped({"cfg": config}))[1:] == ["  cfg: {lr: 0.5}"]
    assert show(zipped({"cfg": config}), "--part=cfg.lr") == ["cfg.lr: 0.5"]


def test_a_module_is_shown_without_its_tables_and_hooks(show):
    layer = module({"w": tensor((2,))}, width=2, training=True, _forward_hooks={})
    assert show(zipped(module(modules={"fc": layer}))) == [
        "net.Layer",
        "  fc: net.Layer",
        "    (width=2)",
        "    w: float32 [2]",
    ]


def test_a_run_is_folded_only_as_far_as_it_is_alike(show):
    assert show(zipped(layers(32, odd=30))) == [
        "dict of 64",
        "  layers.0.weight: float32 [2]",
        "  layers.0.bias: float32 [2]",
        "  layers.1 to layers.29: like layers.0",
        "  layers.30.weight: float32 [3]",
        "  layers.30.bias: float32 [3]",
        "  layers.31.weight: float32 [2]",
        "  layers.31.bias: float32 [2]",
    ]


def test_a_run_inside_a_run_is_folded_and_a_gap_ends_one(show):
    weights = {f"h.{layer}.experts.{expert}.w": tensor((2,)) for layer in (0, 1, 2, 4) for expert in range(3)}
    assert show(zipped(weights))[1:] == [
        "  h.0.experts.0.w: float32 [2]",
        "  h.0.experts.1 to h.0.experts.2: like h.0.experts.0",
        "  h.1 to h.2: like h.0",
        "  h.4.experts.0.w: float32 [2]",
        "  h.4.experts.1 to h.4.experts.2: like h.4.experts.0",
    ]


def test_what_is_cut_is_whole_with_part(show):
    data = zipped({"text": "line\n" * 100, "losses": list(range(500)), "all": [tensor((n,)) for n in range(20)]})
    assert len(show(pickle.dumps(list(range(500))))) == 1
    lines = show(data)
    assert lines[1].endswith("... (500 characters)")
    assert lines[2].startswith("  losses: list of 500: 0, 1, 2,")
    assert lines[-1] == "    ... and 12 more (--part all)"
    assert show(data, "--part=text").count("  | line") == 100
    assert show(data, "--part=losses")[-1] == "  499: 499"
    assert show(data, "--part=all")[-1] == "  19: float32 [19]"


def test_part_may_end_inside_a_key(show):
    assert show(zipped({"model": layers(12)}), "--part=model.layers.1") == [
        "model.layers.1.weight: float32 [2]",
        "model.layers.1.bias: float32 [2]",
    ]


@pytest.mark.parametrize(
    ("part", "offer"),
    [("modle", "The file has 'model', 'epoch'"), ("model.layers.5.bias", "'model.layers' has '0', '1'")],
)
def test_a_wrong_part_is_told_what_there_is(run, file, part, offer):
    status, out, err = run("show", file(zipped({"model": layers(2), "epoch": 1})), "--part", part)
    assert (status, out) == (2, "")
    assert err.endswith(f"nothing is named {part!r}. {offer}\n")


def test_each_name_of_a_listing_finds_its_tensor():
    inner = {("a", 1): tensor((1,)), b"b": [wrapper((2,), data=tensor((2,)))], None: module({"w": tensor((3,))})}
    value = ptformat.load(zipped({"top.level": instance("lib.Box", inner=inner)}))
    rows = ptformat.listing(value)
    assert len(rows) == 3
    for row in rows:
        assert [entry.value for entry in named(value, row.name, [])] == [row.tensor]


def test_only_a_scalar_with_a_small_storage_is_read(run, file):
    weights, step = np.full(9, 1.25, "float32"), np.array(3.5, "float32")
    data = saved({"w": weights, "step": step})
    assert run("show", file(data.replace(weights.tobytes(), bytes(36))))[:2] == (
        0,
        "dict of 2\n  w: float32 [9]\n  step: float32 [] = 3.5\n",
    )
    damaged = file(data.replace(step.tobytes(), bytes(4)))
    assert run("show", damaged)[:2] == (1, "")
    assert run("show", damaged, "--ignore-crc")[1].endswith("= 0.0\n")


def test_a_second_save_is_named_and_can_be_shown(run, file):
    path = file(pickle.dumps({"epoch": 1}) + zipped({"epoch": 2}))
    status, out, err = run("show", path)
    assert (status, out, err) == (0, "dict of 1\n  epoch: 1\n", run("ls", path)[2])
    assert "--unlisted 1" in err
    assert run("show", path, "--unlisted=1")[1] == "dict of 1\n  epoch: 2\n"


def test_a_conversion_can_be_shown(run, file):
    run("convert", file(zipped(layers(1))), "-o", "out.safetensors")
    assert sorted(run("show", "out.safetensors")[1].splitlines()) == sorted(run("show", "model.pt")[1].splitlines())


def test_cycles_sharing_and_depth_give_few_lines(show):
    cycle = {}
    cycle["again"] = cycle
    assert show(pickle.dumps(cycle)) == ["dict of 1", "  again: the same as the whole value"]
    doubled = ["x" * 1000]
    for _ in range(90):
        doubled = [doubled, doubled]
    assert len(show(pickle.dumps(doubled))) < 40


def test_text_from_the_file_stays_text(show):
    text = "\x1b[2J\r\u202e\nepoch: 9"
    data = zipped({text: text, "object": instance(f"lib.{text[:5]}", **{text: 1})})
    assert len(show(data)) == 3
    assert all(line.isprintable() for line in show(data) + show(data, "--part", text))


def test_hostile_cases_are_short_or_refused(run):
    corpus = frozen_corpus()
    cases = [corpus.case(identifier) for identifier in corpus.ids if identifier.startswith("safety/")]
    assert cases
    for case in cases:
        status, out, _ = run("show", case.entry)
        assert status in (0, 1), case.id
        assert out.count("\n") < MOST_LINES // 10, case.id
