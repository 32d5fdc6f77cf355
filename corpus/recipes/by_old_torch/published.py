"""The `published` profile: the forms of tools/trials/published_survey.tsv, in the proportions of its `chosen` part."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ptformat_conformance.model.corpus import Json
from recipes import releases
from recipes.by_framework.cases import draft
from recipes.by_old_torch.old_releases import run
from recipes.drafts import Draft

PYTHON_2 = "1.4.0"
# By the driver's name for the value: what it is, and the key under which its weights lie.
VALUES = {
    "convolutions": ("The state dict of three convolutions", ""),
    "batch-norm": ("A state dict with batch normalisation", ""),
    "perceptron": ("The state dict of a few linear layers", ""),
    "parallel": ("A state dict with DataParallel's names", ""),
    "permuted": ("A state dict with a permuted weight", ""),
    "no-metadata": ("A state dict that has lost its _metadata", ""),
    "early": ("A state dict from before _metadata", ""),
    "early-batch-norm": ("A state dict from before _metadata, with batch normalisation", ""),
    "early-parallel": ("A state dict from before _metadata, with DataParallel's names", ""),
    "epoch": ("A state dict beside its epoch", "state_dict"),
    "settings": ("A state dict beside its model's settings", "state_dict"),
    "early-best": ("A state dict from before _metadata, beside its accuracy", "state_dict"),
    "early-epoch": ("A state dict from before _metadata, beside its epoch", "state_dict"),
    "early-training": ("A training checkpoint whose optimizer has addresses for keys", "state_dict"),
    "lightning": ("A state dict in Lightning's layout, among plain values", "state_dict"),
    "whole": ("A whole model beside its epoch", "model"),
    "whole-half": ("A whole model in half precision, beside a NumPy array", "model"),
    "scripted": ("A script module with a submodule", ""),
}


class Form(NamedTuple):
    release: str
    value: str
    device: str = "cuda:0"
    imitated: str | None = None
    """The release whose way of pickling a tensor is used, since it cannot be installed."""

    @property
    def name(self) -> str:
        release = (self.imitated or self.release.rpartition(".")[0]).replace(".", "-")
        parts = release, "python-2" * (self.release == PYTHON_2), self.value.removeprefix("early").lstrip("-")
        return "-".join(filter(None, (*parts, self.device.partition(":")[0])))


FORMS = (
    # Legacy, from Python 2: 5 of the 49 files.
    Form(PYTHON_2, "early", imitated="0.3"),
    Form(PYTHON_2, "whole", imitated="0.3"),
    Form(PYTHON_2, "early-epoch", imitated="0.4"),
    # Legacy, from Python 3 and torch 0.3 or earlier: 8.
    Form("1.0.0", "early", imitated="0.3"),
    Form("1.0.0", "early-batch-norm", imitated="0.3"),
    Form("1.0.0", "early-parallel", imitated="0.3"),
    Form("1.0.0", "early-best", imitated="0.3"),
    Form("1.0.0", "early-training", imitated="0.3"),
    # Legacy, from Python 3 and a later torch: 15.
    Form("1.0.0", "early-parallel", imitated="0.4"),
    Form("1.0.0", "convolutions", imitated="0.4"),
    Form("1.0.0", "convolutions"),
    Form("1.0.0", "batch-norm"),
    Form("1.0.0", "parallel"),
    Form("1.0.0", "epoch", "cuda:2"),
    Form("1.0.0", "convolutions", "cpu"),
    Form("1.0.0", "permuted", "cpu"),
    Form("1.0.0", "settings", "cpu"),
    # Zip, with a state dict alone: 14.
    Form("1.6.0", "convolutions"),
    Form("1.6.0", "batch-norm", "cuda:1"),
    Form("1.10.2", "parallel"),
    Form("1.10.2", "no-metadata"),
    Form("1.6.0", "perceptron", "cpu"),
    Form("1.10.2", "batch-norm", "cpu"),
    Form("1.10.2", "convolutions", "cpu"),
    Form("1.13.1", "batch-norm", "cpu"),
    # Zip, with more: 7.
    Form("1.6.0", "epoch", "cpu"),
    Form("1.10.2", "settings"),
    Form("2.1.2", "lightning", "cpu"),
    Form("1.10.2", "whole-half", "cpu"),
    Form("2.1.2", "scripted", "cpu"),
)


def cases() -> Iterator[Draft]:
    for release in dict.fromkeys(form.release for form in FORMS):
        forms = [form for form in FORMS if form.release == release]
        asked = json.dumps([(form.name, form.value, form.device, form.imitated) for form in forms])
        for form, line in zip(forms, run(release, "published_driver.py", asked), strict=True):
            yield _draft(form, json.loads(line))


def _draft(form: Form, file: Json) -> Draft:
    what, key = VALUES[form.value]
    python_2, on_gpu, whole = form.release == PYTHON_2, form.device != "cpu", form.value.startswith("whole")
    legacy, script = releases.numbers(form.release) < [1, 6], form.value == "scripted"
    writer = f"torch {form.release}" + " on Python 2.7" * python_2
    origin = f"torch {form.imitated or form.release}" + " on Python 2" * python_2 + " with CUDA" * on_gpu
    made = draft(
        form.name, f"{what}, as from {origin}.", bytes.fromhex(file["hex"]), file["value"], (key,) * bool(key), writer
    )
    features = (
        (legacy, "legacy.layout", ""),
        (python_2, "pickle.python2-string", "python-2"),
        (form.imitated == "0.3", "early.tensor", "early"),
        (form.imitated == "0.3" and whole, "early.variable", ""),
        (on_gpu, "storage.location", "device"),
        (form.value == "permuted", "tensor.strides", "strides"),
        (whole or script, "torchscript.module" if script else "name.module", "module"),
        (not whole and not script, "value.ordered-dict", "state-dict"),
    )
    changes = (
        (form.imitated, f"The tensors were pickled in the form of torch {form.imitated}, which cannot be installed."),
        (on_gpu, "The location tags were given to torch's writer; the tensors lay on the CPU."),
        (whole and legacy, "The source text and file name of each module's class were blanked."),
        (form.value == "lightning", "The recipe built the value after Lightning's layout."),
    )
    assert made.expect
    # In a module, the dots in a state dict's keys are steps of the path.
    rows = [row | {"path": row["name"].split(".")} if whole or script else row for row in made.expect["tensors"]]
    return replace(
        made,
        expect={"tensors": rows},
        id=f"published/{form.name}",
        profile="published",
        rules=" ".join(["name.path", *(rule for has, rule, _ in features if has)]),
        tags=" ".join(["old-release", *(tag for has, _, tag in features if has)]),
        container="legacy" if legacy else "torchscript" if script else "checkpoint",
        suffix=".pt" if whole or script else ".pth",
        synthesised=" ".join(how for has, how in changes if has) or None,
        read_by=writer,
        varies=True,
    )
