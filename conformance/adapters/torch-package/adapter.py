"""torch.package.PackageImporter has one method for each kind of resource."""

from functools import partial
from typing import Any

import torch

PTFORMAT_DECLARATION = {
    "name": "torch-package",
    "version": str(torch.__version__),
    "level": "values",
    "profiles": ["package"],
    "conversions": ["on-cpu"],
}


def load(path: str, resource: str | None = None) -> object:
    importer = torch.package.PackageImporter(path)

    def one(name: str) -> Any:
        if name == ".data/extern_modules":
            return "".join(f"{module}\n" for module in importer.extern_modules)
        folder, _, file = name.rpartition("/")
        readers = {"pkl": partial(importer.load_pickle, map_location="cpu"), "py": importer.load_text}
        read = readers.get(file.split(".")[-1], importer.load_binary)
        return read(folder.replace("/", "."), file)

    records = importer.zip_reader.get_all_records()
    names = [name for name in records if name == ".data/extern_modules" or ("/" in name and name[0] != ".")]
    return {name: one(name) for name in names} if resource is None else one(resource)
