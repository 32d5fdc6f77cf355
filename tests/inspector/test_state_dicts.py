"""What `convert` writes is the model's state dict: all of it, nothing else, and under the model's own names."""

import io
import json
import os
import re
import zipfile
from collections import OrderedDict

import numpy as np
import pytest

import ptformat
from ptformat import Global, Record
from ptformat_conformance.generator.containers.checkpoint import checkpoint
from ptformat_conformance.generator.model import Call, tensor
from ptformat_conformance.generator.model import Global as Name
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.cli.main import main
from ptformat_inspector.encoders.zip_builder import Member

from .test_convert import OUTPUTS, names
from .values import instance, module, zipped

CORPUS = frozen_corpus()
W = np.ones(2, "float32")
MNASNET = ("layers.8.0.layers.0.weight", "layers.14.weight", "classifier.1.weight")


def state_dict(entries, versions=None):
    state = OrderedDict(entries)
    state._metadata = OrderedDict((name, {"version": number}) for name, number in (versions or {"": 1}).items())
    return state


def saved(value):
    ptformat.save(value, "model.pt")
    return "model.pt"


def converted(run, path, *options):
    status, _, err = run("convert", path, "-o", "out.pt", *options)
    assert status == 0, err
    return ptformat.load("out.pt")


def refusal(run, path, *options, out="out.pt"):
    status, _, err = run("convert", path, "-o", out, *options)
    assert (status, os.path.exists(out)) == (1, False), err
    return err


def packed_layer():
    return {
        "fc._packed_params.dtype": Global("torch", "qint8"),
        "fc.scale": W,
        "fc._packed_params._packed_params": (W + 1, None),
        "conv.bias": None,
        "_extra_state": {"steps": [1, 2.5, "x", b"y"], "seen": {3}, "mean": W + 2},
        "last": W + 3,
    }


@pytest.mark.parametrize("make", [dict, state_dict])
def test_a_checkpoint_keeps_each_entry_in_order_and_safetensors_points_to_it(run, file, make):
    path = saved({"epoch": 3, "model": make(packed_layer())})
    before, after = ptformat.load(path)["model"], converted(run, path, "--part", "model")
    assert ptformat.canonical(after) == ptformat.canonical(before)
    assert run("check", "out.pt", "--strict")[0] == 0
    err = refusal(run, path, "--part", "model", out="out.safetensors")
    assert "4 values" in err and "'model._extra_state'. Give -o a name that ends in .pt" in err
    assert names(run, path, "--part", "model", "--partial")[0] == ["fc.scale", "last"]


def test_a_real_quantized_state_dict_stays_whole(run, file):
    path = CORPUS.case("ecosystem/torch-ao-dynamic").entry
    before, after = ptformat.load(path), converted(run, path)
    assert (list(after), after._metadata) == (list(before), before._metadata)
    key = "head._packed_params._packed_params"
    assert ptformat.canonical(after[key][0]) == ptformat.canonical(before[key][0])
    assert (type(after[key]), after[key][1].tobytes()) == (tuple, before[key][1].tobytes())


CALL, LOOP = Record(Global("lib", "run"), ("x",)), []
LOOP.append(LOOP)


@pytest.mark.parametrize("value", [CALL, [{"a": CALL}], {CALL: 1}, Global("lib", "run"), frozenset(), LOOP, [W, CALL]])
def test_nothing_but_plain_data_is_carried_over(run, file, value):
    path = saved(state_dict({"w": W, "_extra_state": value}))
    assert "_extra_state" in refusal(run, path)
    assert list(converted(run, path, "--partial")) == ["w"]


def test_nor_is_code_carried_over_in_the_metadata(run, file):
    path = saved(state_dict({"w": W}, {"": CALL}))
    assert "'_metadata'" in refusal(run, path)
    assert not hasattr(converted(run, path, "--partial"), "_metadata")


def test_the_metadata_loses_the_prefix_that_the_names_lose(run, file):
    versions = {"": 1, "net": 7, "net._orig_mod": 2, "net._orig_mod.fc": 3, "network": 9}
    path = saved({"state": state_dict({"net._orig_mod.fc.weight": W, "network.weight": W}, versions)})
    for part, expected in (
        ("state.net._orig_mod", {"": 2, "fc": 3}),
        ("state.net.", {"": 7, "_orig_mod": 2, "_orig_mod.fc": 3}),
        ("state", versions),
    ):
        assert converted(run, path, "--part", part)._metadata == state_dict({}, expected)._metadata


def test_a_version_that_loading_needs_is_given_or_refused(run, file):
    path = saved(state_dict(dict.fromkeys(MNASNET, W), {"": 2}))
    assert "module version that loading needs" in refusal(run, path, out="out.safetensors")
    whole = file(zipped({"net": module({name: tensor() for name in MNASNET})}), "whole.pt")
    assert "ends in .pt" in refusal(run, whole, "--part", "net", out="out.safetensors")
    assert converted(run, whole, "--part", "net")._metadata == {"": {"version": 2}}
    assert names(run, saved(state_dict({"bn.weight": W}, {"bn": 2}))) == (["bn.weight"], "")


@pytest.mark.parametrize(
    "layer",
    [
        module(_packed_params=Call(Name("torch", "ScriptObject"), state=((tensor(), None), "Linear"), new=True)),
        Call(Name("lib", "Conv2d"), state=(3, 3, tensor(), 0.5), new=True),
        module({"w": tensor()}, _state_dict_hooks={0: Name("lib", "rename")}),
    ],
    ids=["packed", "own state", "hook"],
)
def test_a_module_that_makes_its_own_state_dict_is_refused(run, file, layer):
    path = file(zipped({"model": module({"v": tensor()}, modules={"fc": layer}), "other": module({"v": tensor()})}))
    assert "save the module's state_dict()" in refusal(run, path, "--part", "model")
    assert names(run, path, "--part", "other")[0] == ["v"]


@pytest.mark.parametrize("out", OUTPUTS)
def test_values_that_are_left_behind_are_named(run, file, out):
    path = saved({"weight": {"0.weight": W}, "config": [1, 2], "epoch": 3, "nothing": None})
    for options in ([], ["--part", "weight"]):
        assert "left out: 2 values other than weights: 'config', 'epoch'" in names(run, path, *options, out=out)[1]


def script(declarations, constants=(), **attributes):
    inner = instance("__torch__.lib.Inner", weight=(weight := tensor()), _flat_weights=[weight], training=True)
    archive = checkpoint(instance("__torch__.Net", mean=tensor(), mask=tensor(), inner=inner, **attributes))
    numbers = b"".join(b"K" + bytes([number]) for number in constants)
    records = {
        "constants.pkl": b"\x80\x02(" + numbers + b"t.",
        "code/__torch__.py": b"class Net(Module):\n  __parameters__ = []\n" + declarations,
        "code/__torch__/lib.py": b'class Inner(Module):\n  __parameters__ = ["weight", ]\n  __buffers__ = []\n',
    }
    archive.members += [Member(f"archive/{name}", data) for name, data in records.items()]
    return archive.tobytes()


def test_a_script_module_gives_its_parameters_and_buffers(run, file):
    path = file(script(b'  __buffers__ = ["mean", ]\n', [1], training=True))
    kept, err = names(run, path)
    assert (kept, "'mask', 'inner._flat_weights.0'" in err) == (["inner.weight", "mean"], True)
    assert len(names(run, path, "--all")[0]) == 4


def test_before_buffers_were_declared_each_tensor_was_one(run, file):
    assert names(run, file(script(b"", training=True)))[0] == ["inner.weight", "mask", "mean"]


def test_a_script_module_in_a_package_does_too(run, file):
    with zipfile.ZipFile(io.BytesIO(script(b'  __buffers__ = ["mean", ]\n'))) as source:
        records = {name.removeprefix("archive/"): source.read(name) for name in source.namelist()}
    reference = b"(Vreduce_package\nK\0ctorch.jit._script\nunpackage_script_module\nV0\n\x85tQ."
    moved = {"m/m.pkl": b"\x80\x02" + reference, ".data/extern_modules": b"", ".data/version": b"6\n"}
    moved[".data/ts_code/0/data.pkl"] = records["data.pkl"]
    moved |= {f".data/ts_code/{name}": data for name, data in records.items() if name.startswith("code/")}
    moved |= {f".data/{name[5:]}.storage": data for name, data in records.items() if name.startswith("data/")}
    with zipfile.ZipFile("package.pt", "w") as package:
        for name, data in moved.items():
            package.writestr(f"package/{name}", data)
    assert "use --part m/m.pkl" in run("convert", "package.pt", "-o", "out.pt")[1]
    assert names(run, "package.pt", "--part", "m/m.pkl")[0] == ["inner.weight", "mean"]


def test_a_model_json_archive_leaves_out_its_constants_and_says_so(run, file):
    tensors = [{"dataType": "UINT8", "dims": [2], "strides": [1], "data": {"key": f"tensors/{n}"}} for n in range(3)]
    parameters = [{"name": "weight", "tensorId": 0}, {"name": "training", "tensorId": 1, "isBuffer": True}]
    with zipfile.ZipFile("old.pt", "w") as archive:
        archive.writestr("old/version", "1\n")
        archive.writestr("old/model.json", json.dumps({"mainModule": {"parameters": parameters}, "tensors": tensors}))
        for n in range(3):
            archive.writestr(f"old/tensors/{n}", b"12")
    kept, err = names(run, "old.pt")
    assert (kept, "left out: 1 tensor that only the code uses" in err) == (["weight"], True)


def test_a_long_key_above_many_values_is_refused(run, file):
    assert "repeats" in refusal(run, saved({"k" * 1_000_000: {"w": W} | {f"v{n}": n for n in range(5000)}}))


def test_a_frozen_module_keeps_all_that_it_has(run, file):
    assert len(names(run, file(script(b"  __buffers__ = []\n", [1])))[0]) == 4
    assert names(run, CORPUS.case("ecosystem/frozen").entry)[0] == [f"CONSTANTS.c{n}" for n in range(4)]


def test_a_script_module_with_packed_weights_is_refused(run, file):
    packed = Call(Name("__torch__.torch.classes.quantized", "LinearPackedParamsBase"), state=(tensor(), None), new=True)
    assert "that was scripted" in refusal(run, file(script(b"  __buffers__ = []\n", _packed_params=packed)))


@pytest.mark.parametrize("holder", [lambda weights: weights, module], ids=["dict", "module"])
@pytest.mark.parametrize(
    "weight",
    [
        Call(Name("lib", "rebuild"), (tensor(), True)),
        Call(Name("lib", "rebuild"), ({"data": tensor()},)),
        Call(Name("lib", "rebuild"), (tensor(),), new=True),
    ],
    ids=["argument", "in a dict", "class"],
)
def test_a_weight_under_an_unknown_call_is_refused_or_has_its_own_name(run, file, holder, weight):
    path = file(zipped(holder({"weight": weight, "tied": weight, "bias": tensor()})))
    assert "'lib.rebuild', which is unknown, to make 'weight', 'tied'" in run("ls", path)[2]
    assert "--allow-raw" in refusal(run, path)
    assert names(run, path, "--allow-raw")[0] == ["bias", "tied", "weight"]


def test_a_weight_that_is_rebuilt_from_no_tensor_is_not_dropped(run, file):
    path = file(zipped(module({"weight": Call(Name("lib", "rebuild"), (b"1234",)), "bias": tensor()})))
    for said in (run("ls", path)[2], refusal(run, path)):
        assert "1 weight made by 'lib.rebuild', which is unknown, from no tensor: 'weight'" in said


@pytest.mark.parametrize(
    "weight",
    [
        tensor((2, 1), "uint8", parameter=True, state={"blocksize": 64}),
        tensor((2, 1), "bfloat16", parameter=True, state={"quant_state": instance("lib.State", absmax=tensor())}),
        tensor((2, 1), "int8", subclass=Name("lib", "Int8"), state={"SCB": tensor()}),
    ],
)
def test_a_packed_subclass_is_not_taken_for_the_weight(run, file, weight):
    path = file(zipped(module({"weight": weight, "bias": tensor()})))
    for said in (run("ls", path)[2], refusal(run, path)):
        assert "packed or scaled" in said
    assert names(run, path, "--partial")[0] == ["bias"]


def test_the_attributes_of_a_weight_are_no_weights(run, file):
    path = file(zipped({"weight": tensor(parameter=True, state={"main_grad": tensor(), "scale": 0.5})}))
    kept, err = names(run, path)
    assert (kept, "'weight.main_grad'" in err) == (["weight"], True)


def weights(prefix="", middle=""):
    return {f"{prefix}body.{middle}fc.weight": W, f"{prefix}head.bias": W}


@pytest.mark.parametrize(
    "value",
    [
        {"model": {"state_dict": weights(), "epoch": 1}},
        {"optimizer": {"exp_avg": weights() | {"x.y": W}}, "model_state": weights("module.")},
        {"net_ema": weights() | {"decay": W}, "any_word": weights("_orig_mod.module.")},
        {"loss": {"weight": W}, "net": weights("module.", "_orig_mod.")},
        {"state": {0: {"momentum": np.ones(9)}}, "nets": [weights()]},
        weights("module._orig_mod."),
        weights(middle="_orig_mod."),
        weights(middle="_checkpoint_wrapped_module."),
    ],
)
def test_the_first_hint_gives_the_models_own_names(run, file, value):
    hint = re.search(r"--part (\S+)", run("convert", path := saved(value), "-o", "out.pt")[1])[1]
    status, printed, _ = run("convert", path, "-o", "out.pt", "--part", hint)
    assert (status, list(ptformat.load("out.pt")), "--part" in printed) == (0, list(weights()), False)


@pytest.mark.parametrize(
    ("case", "part"),
    [("fsdp2-distributed", "model"), ("imitation-embedding", "string_to_param"), ("compiled-whole", "_orig_mod")],
)
def test_the_hint_for_a_real_file(run, file, case, part):
    assert (
        f"own names, use --part {part}\n" in run("convert", CORPUS.case(f"ecosystem/{case}").entry, "-o", "out.pt")[1]
    )


@pytest.mark.parametrize(
    "value", [weights("model."), {"module.0.weight": W, "quant.scale": W}, {"state": {0: {"step": W}}}]
)
def test_there_is_no_hint_if_no_part_is_better(run, file, value):
    assert "--part" not in run("convert", saved(value), "-o", "out.pt")[1]


@pytest.mark.parametrize("case", [case for case in CORPUS.ids if "/quantized-ao-" in case])
def test_a_quantized_module_is_refused_with_a_way_on_unless_its_tables_are_its_state_dict(run, file, case):
    path, rows = CORPUS.case(case).path, CORPUS.case(case).expect["tensors"]
    if case.endswith(("-norms", "-prelu", "-quantizable", "-reference-rnn", "script/quantized-ao-weightless")):
        assert set(converted(run, path)) == {row["name"] for row in rows if not row.get("optional")}
    else:
        assert "state_dict()" in refusal(run, path)


def test_a_lightning_file_is_told_of_its_inner_module_and_of_no_scores(tmp_path, capsys):
    path = str(frozen_corpus().case("ecosystem/lightning-omegaconf").path)
    assert main(["convert", path, "-o", str(tmp_path / "a.pt")]) == 0
    assert "other weights" not in capsys.readouterr().out
    assert main(["convert", path, "--part", "state_dict", "-o", str(tmp_path / "b.pt")]) == 0
    assert "use --part state_dict.model" in capsys.readouterr().out
