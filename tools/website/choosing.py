"""What someone choosing a loader wants first: who reads real files, from which frameworks, and who misreads them."""

from collections import Counter
from fnmatch import fnmatchcase
from typing import NamedTuple

from ptformat_conformance.judge.results import SILENT
from ptformat_conformance.model.corpus import EVERYDAY, REALISTIC, VALID, Case, Json
from ptformat_conformance.reports import score_file
from website import tables
from website.catalogue import Catalogue

ECOSYSTEM, PUBLISHED = "ecosystem", "published"
TORCHS_OWN = {"torch-jit": "jit", "torch-export": "export", "torch-distributed": "distributed"}
"""torch's loaders for one format each, and the mode under which a case records what they did with it."""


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


DOWNLOADED = Framework(
    "published", "Downloaded weights", "`.pth` and `.pt`, made in the forms that people download", ""
)
# A case of `ecosystem` belongs to the first that fits.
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
    rare_misread: int


class Reading(NamedTuple):
    """How one loader fared on a framework's files."""

    loader: str
    cell: tables.Cell
    unread: list[tuple[Case, str, str]]
    """Each with its outcome and the reason."""
    is_scored: bool
    """If it claims none of the files, "0 of 30" would say that it fails on them."""


def frameworks(site: Catalogue) -> dict[Framework, list[Case]]:
    groups: dict[Framework, list[Case]] = {DOWNLOADED: [case for case in site.cases if case.profile == PUBLISHED]}
    groups |= {framework: [] for framework in FRAMEWORKS}
    for case in (case for case in site.cases if case.profile == ECOSYSTEM):
        name = case.id.partition("/")[2]
        groups[next(f for f in FRAMEWORKS if any(fnmatchcase(name, own) for own in f.patterns.split()))].append(case)
    return {framework: cases for framework, cases in groups.items() if cases}


def search_words(site: Catalogue) -> dict[str, str]:
    """For each case, what the text filter knows beside its row's text."""
    words = {case.id: [*site.features[case.id], case.data["provenance"].get("writer", "")] for case in site.cases}
    for framework, cases in frameworks(site).items():
        # A group of several frameworks would give each of its cases all their names.
        for case in cases if "," not in framework.name else ():
            words[case.id].append(framework.name)
    return {case: " ".join(own) for case, own in words.items()}


def general_loaders(site: Catalogue) -> list[str]:
    """Those that claim everyday files. First is the one that reads the most real files and published weights."""

    def passes(name: str) -> int:
        return sum(tables.cell(site.results[name]["profiles"].get(profile)).passed for profile in REALISTIC)

    claiming = (
        name for name in tables.ranked(site) if set(EVERYDAY) & set(site.results[name]["declaration"]["profiles"])
    )
    return sorted((name for name in claiming if name.partition("@")[0] not in TORCHS_OWN), key=passes, reverse=True)


def by_language(site: Catalogue) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in tables.columns(general_loaders(site)):
        groups.setdefault(site.results[name]["impl"]["language"], []).append(name)
    return groups


def reading(site: Catalogue, loader: str, cases: list[Case]) -> Reading:
    """Unlike a score, this counts every file: also one that a loader may refuse, or that has no tensor."""
    results: list[Json] = []
    unread = []
    for case in cases:
        result = site.results[loader]["cases"].get(case.id)
        why = site.explained(loader, case, result) if result else "the case is newer than this loader's score"
        if loader in TORCHS_OWN and (not result or result["outcome"] == "skipped"):
            result, why = _recorded(loader, case), "the file is not in this loader's format"
        results.append((result or {"outcome": "skipped"}) | {"verdict": "load", "beyond_level": False})
        if (outcome := results[-1]["outcome"]) != "pass":
            unread.append((case, outcome, why if outcome == "skipped" or loader not in TORCHS_OWN else ""))
    claimed = site.results[loader]["declaration"]["profiles"]
    is_scored = loader in TORCHS_OWN or bool(site.results_on(loader, (c for c in cases if c.profile in claimed)))
    return Reading(loader, tables.cell(score_file.tally(results)), unread, is_scored)


def _recorded(loader: str, case: Case) -> Json | None:
    outcome = case.data.get("torch", {}).get("outcomes", {}).get(TORCHS_OWN[loader])
    return {"outcome": outcome} if outcome else None


def readings(site: Catalogue, cases: list[Case]) -> list[Reading]:
    """Best first. A loader of torch's for one format is there if one of the files is in that format."""
    special = [name for name in TORCHS_OWN if name in site.results and any(_recorded(name, case) for case in cases)]
    found = (reading(site, name, cases) for name in [*special, *general_loaders(site)])
    return sorted(found, key=lambda own: (-own.cell.passed, not own.is_scored))


def summary(site: Catalogue, loader: str) -> Summary:
    """A row may have cases that were withdrawn since. They are not counted as misread, as no page lists them."""
    row = site.results[loader]
    silent = ((case, result) for case, result in site.failures(loader) if result["outcome"] in SILENT)
    misread = [(case.profile in EVERYDAY, result["outcome"]) for case, result in silent if case.verdict in VALID]
    everyday = Counter(outcome for is_everyday, outcome in misread if is_everyday)
    return Summary(
        tables.cell(row["profiles"].get(ECOSYSTEM)),
        tables.cell(row["profiles"].get(PUBLISHED)),
        tables.cell(row["profiles"].get("core")),
        {outcome: everyday[outcome] for outcome in SILENT if outcome in everyday},
        len(misread) - everyday.total(),
    )
