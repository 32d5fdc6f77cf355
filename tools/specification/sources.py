"""The upstream code that a rule cites: `:source: PROJECT@TAG PATH SYMBOL`, with `;` between several."""

from typing import NamedTuple

REPOSITORIES = {
    "torch": "pytorch/pytorch",
    "cpython": "python/cpython",
    "numpy": "numpy/numpy",
    "dill": "uqfoundation/dill",
    "cloudpickle": "cloudpipe/cloudpickle",
    "transformers": "huggingface/transformers",
    "nemo_toolkit": "NVIDIA-NeMo/NeMo",
    "megatron-core": "NVIDIA/Megatron-LM",
}


class Source(NamedTuple):
    project: str
    tag: str
    path: str
    symbol: str

    @property
    def url(self) -> str:
        return f"https://github.com/{REPOSITORIES[self.project]}/blob/{self.tag}/{self.path}"


def sources_in(option: str) -> list[Source]:
    found = []
    for citation in filter(str.strip, option.split(";")):
        release, path, symbol = citation.split()
        project, tag = release.split("@")
        found.append(Source(project, tag, path, symbol))
    return found
