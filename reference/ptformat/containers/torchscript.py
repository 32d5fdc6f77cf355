"""torchscript.md: several pickles, each with its own storages, and code that is never run."""

from typing import Any

from ptformat.containers.archive import Archive
from ptformat.containers.checkpoint import Zipped
from ptformat.errors import require
from ptformat.values import Record

PICKLES = ("data.pkl", "constants.pkl", "bytecode.pkl", "traced_inputs.pkl")


class TorchScript(Zipped):
    name = "torchscript"

    def load(self) -> Any:  # Rule torchscript.module
        return with_constants(self._unpickle("data.pkl"), self._unpickle("constants.pkl"))

    def resources(self) -> list[str]:
        return [name for name in self.archive.names() if name in PICKLES or is_code_or_extra(name)]

    def load_resource(self, resource: str) -> Any:
        self.require_resource(resource in self.resources(), resource)
        return self._unpickle(resource) if resource in PICKLES else code_or_extra(self.archive, resource)

    def _unpickle(self, name: str) -> Any:  # Rules torchscript.storages, torchscript.mobile
        def record_name(key: str) -> str:
            # Since version 5 of the bytecode, it shares the storages of constants.pkl.
            shared = name == "bytecode.pkl" and key.endswith(".storage")
            return f"{'constants' if shared else name.removesuffix('.pkl')}/{key}"

        storages = self.context.storages_class(self.archive, record_name)
        return self.unpickle_record(name, storages.resolve, binary_text=True)


def with_constants(module: Any, constants: Any) -> Any:
    """Freezing moves the weights to the constants. They get the names by which the code refers to them."""
    require(type(constants) is tuple, "torchscript.constants", "the constants are {!r}, not a tuple", constants)
    if constants:
        require(isinstance(module, Record), "torchscript.constants", "{!r} has constants, but is no module", module)
        module.entries["CONSTANTS"] = {f"c{index}": constant for index, constant in enumerate(constants)}
    return module


def is_code_or_extra(name: str) -> bool:
    return name.startswith("extra/") or (name.startswith("code/") and name.endswith(".py"))


def code_or_extra(archive: Archive, name: str) -> str | bytes:  # Rule torchscript.code
    data = archive.record(name).tobytes()
    return data.decode("utf-8", "replace") if name.startswith("code/") else data
