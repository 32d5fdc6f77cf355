"""What someone choosing a loader wants first: who reads real files, from which frameworks, and who misreads them."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from ptformat_conformance.judge.results import SILENT
from ptformat_conformance.model.corpus import EVERYDAY, Case
from ptformat_conformance.reports.headline import Headline
from website import tables
from website.catalogue import Catalogue

ECOSYSTEM = "ecosystem"


class Framework(NamedTuple):
    slug: str
    name: str
    files: str
    """What people know its files as."""
    patterns: str
    """Of the names of its cases."""

    @property
    def page(self) -> str:
        return f"frameworks/{self.slug}"


# A case belongs to the first that fits.
FRAMEWORKS = (
    Framework(
        "hugging-face",
        "Hugging Face",
        "`pytorch_model.bin`",
        "transformers-[!s]* trainer-model accelerate-* sentence-transformers-* open-clip",
    ),
    Framework("hugging-face-shards", "Hugging Face shards", "`pytorch_model.bin.index.json`", "transformers-sharded*"),
    Framework("hugging-face-old", "Hugging Face, 2019", "`pytorch_model.bin`, legacy", "old-*bert* old-gpt2"),
    Framework("trainer", "Hugging Face Trainer", "`optimizer.pt`, `training_args.bin`", "trainer-*"),
    Framework("peft", "PEFT, LoRA", "`adapter_model.bin`", "peft-*"),
    Framework("diffusers", "Diffusers", "`diffusion_pytorch_model.bin`", "diffusers-*"),
    Framework("lightning", "Lightning", "`.ckpt`", "lightning-*"),
    Framework("yolo", "YOLO (Ultralytics)", "`best.pt`, `last.pt`", "ultralytics-*"),
    Framework("timm", "timm", "`.bin`, `.pth.tar`", "timm-*"),
    Framework("torchvision", "torchvision", "`.pth`", "torchvision-* old-*"),
    Framework("imitations", "Llama, Whisper, Stable Diffusion", "imitations of published models", "imitation-*"),
    Framework("distributed", "DeepSpeed, FSDP", "whole, and one rank's part", "deepspeed-* fsdp*"),
    Framework(
        "quantized", "Quantized models", "bitsandbytes, torchao, `torch.ao`", "bitsandbytes-* torchao-* torch-ao-*"
    ),
    Framework("fastai", "fastai", "`export.pkl`, `.pth`", "fastai-*"),
    Framework("mmengine", "OpenMMLab", "`.pth`", "mmengine-*"),
    Framework("pyg", "PyTorch Geometric", "models and graphs", "pyg-*"),
    Framework("stable-baselines3", "Stable-Baselines3", "`.zip`, `policy.pth`", "sb3-*"),
    Framework("deployed", "TorchScript, torch.export", "`.pt`, `.pt2`", "scripted traced frozen exported"),
    Framework("other", "Whole models and others", "`torch.save(model)`, dill, fx", "*"),
)


class Summary(NamedTuple):
    real: tables.Cell
    published: tables.Cell
    basics: tables.Cell
    misread: dict[str, int]
    """Everyday files, by outcome."""
    rarer_misread: int


def frameworks(site: Catalogue) -> dict[Framework, list[Case]]:
    groups: dict[Framework, list[Case]] = {framework: [] for framework in FRAMEWORKS}
    for case in (case for case in site.cases if case.profile == ECOSYSTEM):
        name = case.id.partition("/")[2]
        groups[next(f for f in FRAMEWORKS if any(fnmatchcase(name, own) for own in f.patterns.split()))].append(case)
    return {framework: cases for framework, cases in groups.items() if cases}


def general_loaders(site: Catalogue) -> list[str]:
    """Those that claim everyday files, with the most real files first."""
    claiming = (
        name for name in tables.ranked(site) if set(EVERYDAY) & set(site.results[name]["declaration"]["profiles"])
    )
    return sorted(claiming, key=lambda name: -tables.cell(site.results[name]["profiles"].get(ECOSYSTEM)).passed)


def by_language(site: Catalogue) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in tables.columns(general_loaders(site)):
        groups.setdefault(site.results[name]["impl"]["language"], []).append(name)
    return groups


def best_first(site: Catalogue, cases: list[Case]) -> list[str]:
    return sorted(general_loaders(site), key=lambda name: -tables.feature_cell(site, name, cases).passed)


def summary(site: Catalogue, loader: str) -> Summary:
    """The runner's own headline, as figures."""
    row = site.results[loader]
    headline = Headline(row)
    everyday, rarer = (dict(headline.misled.get(kind, {})) for kind in ("everyday", "exotic"))
    return Summary(
        tables.cell(row["profiles"].get(ECOSYSTEM)),
        tables.cell(row["profiles"].get("published")),
        tables.cell(row["profiles"].get("core")),
        {outcome: everyday[outcome] for outcome in SILENT if outcome in everyday},
        sum(rarer.values()),
    )
