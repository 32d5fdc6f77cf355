"""transformers and torchvision as they were in 2019, when many models that are still in use were saved."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ptformat_conformance.model.corpus import Json
from ptformat_conformance.model.expectations import row
from recipes import frameworks, releases
from recipes.drafts import Draft

DESCRIPTIONS = {
    "bert": "pytorch_model.bin of BERT, tied",
    "roberta": "pytorch_model.bin of RoBERTa, tied",
    "distilbert": "pytorch_model.bin of DistilBERT, tied",
    "gpt2": "pytorch_model.bin of GPT-2, with its attention masks",
    "shufflenet": "The state dict of torchvision's ShuffleNet",
    "densenet": "The state dict of torchvision's DenseNet",
    "training": "A training checkpoint of torchvision's DenseNet",
}


def run(driver: Path) -> Iterator[Json]:
    command = [str(releases.python_with(frameworks.OLD_RELEASE)), "-W", "ignore", str(driver)]
    environment = os.environ | {"PYTHONPATH": str(frameworks.old_packages())}
    with tempfile.TemporaryDirectory() as folder:
        output = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return map(json.loads, output.splitlines())


def cases() -> Iterator[Draft]:
    for file in run(Path(__file__).with_name("old") / "driver.py"):
        key = "state_dict" if file["name"] == "training" else None
        rows = [
            row((key, name) if key else (name,), content | {"kind": "dense"}, "dicts" if key else "root")
            for name, content in file["tensors"].items()
        ]
        yield Draft(
            f"ecosystem/old-{file['name']}",
            f"{DESCRIPTIONS[file['name']]}, in the legacy container.",
            "ecosystem",
            "legacy.layout value.ordered-dict name.path",
            bytes.fromhex(file["hex"]),
            {"tensors": rows},
            "legacy",
            tags="framework state-dict old-release",
            root_key=key,
            suffix=Path(file["file"]).suffix,
            writer=file["writer"],
            varies=True,
        )
