"""torchscript.md: several pickles, each with its own storages, and code that is never run."""

from typing import Any

from ptformat.containers.archive import Archive
from ptformat.containers.checkpoint import ArchiveStorages, Zipped

PICKLES = ("data.pkl", "constants.pkl", "bytecode.pkl", "traced_inputs.pkl")


class TorchScript(Zipped):
    name = "torchscript"

    def load(self) -> Any:
        return self._unpickle("data.pkl")

    def resources(self) -> list[str]:
        return [name for name in self.archive.names() if name in PICKLES or is_code_or_extra(name)]

    def load_resource(self, resource: str) -> Any:
        self.require_resource(resource in self.resources(), resource)
        return self._unpickle(resource) if resource in PICKLES else code_or_extra(self.archive, resource)

    def _unpickle(self, name: str) -> Any:
        def record_name(key: str) -> str:
            # Since version 5 of the bytecode, it shares the storages of constants.pkl.
            shared = name == "bytecode.pkl" and key.endswith(".storage")
            return f"{'constants' if shared else name.removesuffix('.pkl')}/{key}"

        return self.unpickle_record(name, ArchiveStorages(self.archive, record_name).resolve)


def is_code_or_extra(name: str) -> bool:
    return name.startswith("extra/") or (name.startswith("code/") and name.endswith(".py"))


def code_or_extra(archive: Archive, name: str) -> str | bytes:
    data = archive.record(name).tobytes()
    return data.decode("utf-8", "replace") if name.startswith("code/") else data
