"""Prints this torch's entry for `spec/data/weights-only.json`."""

import _compat_pickle
import io
import json
import pickletools
import platform
import tarfile
import tempfile
import warnings
import zipfile
from importlib import import_module
from pathlib import Path

import torch
from torch import _weights_only_unpickler as unpickler

IMPORTS = ("torch.distributed.tensor", "torch._dynamo")
JAGGED = ("torch.nested._internal.nested_tensor.NestedTensor", "torch.nested._internal.nested_tensor._rebuild_njt")


def is_accepted(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            unpickler.load(io.BytesIO(code.encode("latin-1")))
    except Exception as error:  # An opcode that is accepted fails too, for want of operands.
        return "Unsupported operand" not in str(error)
    return True


def allowed() -> set[str]:
    return {*unpickler._get_allowed_globals(), *unpickler._get_user_allowed_globals()}


def added_by(module: str) -> list[str]:
    before = allowed()
    import_module(module)
    return sorted(allowed() - before)


def renamed_exceptions() -> list[str]:
    """Protocol 2 names a built-in exception by its module of Python 2."""
    names = _compat_pickle.PYTHON2_EXCEPTIONS  # type: ignore[attr-defined,unused-ignore]
    return sorted(name for name in names if global_read(f"exceptions\n{name}\n") == ("builtins", name))


def global_read(lines: str) -> object:
    return unpickler._read_global_instruction(io.BytesIO(lines.encode()).readline)


def import_hints(names: list[str]) -> dict[str, str]:
    """The names whose refusal asks for an import, with its words. The lists are emptied to make it refuse."""
    kept, hints = torch.serialization.get_safe_globals(), {}
    torch.serialization.clear_safe_globals()
    for name in names:
        try:
            unpickler.load(io.BytesIO("c{}\n{}\n.".format(*name.rsplit(".", 1)).encode()))
        except Exception as error:
            if "must be imported" in str(error):
                hints[name] = str(error)
    torch.serialization.add_safe_globals(kept)
    return hints


def refusal(content: bytes, name: str = "file.pt") -> str | None:
    """The class and the first sentence of what plain torch.load raises."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        (path := Path(folder, name)).write_bytes(content)
        try:
            torch.load(path)
        except Exception as error:
            return f"{type(error).__name__}: {str(error).partition('. ')[0]}"
    return None


def saved(**options: bool) -> bytes:
    torch.save({}, file := io.BytesIO(), **options)
    return file.getvalue()


def container_refusals() -> dict[str, str | None]:
    tarfile.open(fileobj=(tar := io.BytesIO()), mode="w").close()
    with zipfile.ZipFile(script := io.BytesIO(saved()), "a") as archive:
        archive.writestr("archive/constants.pkl", b"\x80\x02).")
    contents = {"legacy": saved(_use_new_zipfile_serialization=False), "tar": tar.getvalue()}
    return {name: refusal(content) for name, content in (contents | {"torchscript": script.getvalue()}).items()}


def unranged_marks() -> str | None:
    """What comes of marking a tensor as a jagged one's lengths are marked on loading, if its marks have no range."""
    marks = {"_dynamo_dynamic_indices": {0}, "_dynamo_hint_overrides": {}, "_specialize_on": {0: []}}
    vars(lengths := torch.zeros(2, 0)).update(marks)
    try:
        import_module("torch._dynamo").mark_dynamic(lengths, 0)
    except AttributeError as error:
        return f"AttributeError: {error}"
    return None


if __name__ == "__main__":
    at_first, after_import = sorted(allowed()), {module: added_by(module) for module in IMPORTS}
    entry = {
        "release": torch.__version__.partition("+")[0],
        "python": platform.python_version().rpartition(".")[0],
        "refusals": container_refusals(),
        "jit_load": hasattr(torch.jit, "load"),
        # Whatever is in it, a file that is handed to the safetensors package fails.
        "safetensors": refusal(saved(), "file.safetensors") is not None,
        "unranged_marks": unranged_marks(),
        "opcodes": sorted(opcode.name for opcode in pickletools.opcodes if is_accepted(opcode.code)),
        "globals": at_first,
        "globals_after_import": after_import,
        "import_hints": import_hints(sorted({*JAGGED, *(name for names in after_import.values() for name in names)})),
        "blocked_modules": sorted(unpickler._blocklisted_modules),
        "renamed_exceptions": renamed_exceptions(),
    }
    print(json.dumps(entry, indent=1))
