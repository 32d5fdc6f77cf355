"""The tables that tell containers apart, from `containers.json`."""

from typing import Any

from ptformat_inspector.spec_data import facts
from specification.markdown import code, table
from specification.passages.layouts import listed

CONTAINERS = {
    "zip": "A [zip archive](zip.md): see [its records](#by-the-records-of-a-zip-archive)",
    "tar": "A tar archive: see [its members](#by-the-members-of-a-tar-archive)",
    "compressed": "Inflate it, and test again without this row",
    "damaged-tar": "A tar archive that is damaged: see {rule}`tar.archive`",
    "shards": "[Shards](shards.md)",
    "distributed-metadata": "The `.metadata` of a [distributed checkpoint](distributed.md)",
    "flat": "[The flat container](flat.md)",
    "flatbuffer": "A mobile flatbuffer, which is not specified",
    "legacy": "[The legacy container](legacy.md)",
    "pickle": "[A bare pickle](bare-pickle.md)",
    "package": "[A package](package.md)",
    "torchscript": "[A TorchScript archive](torchscript.md)",
    "checkpoint": "[A checkpoint](checkpoint.md), which is what `torch.save` writes",
    "model-json": "[A TorchScript archive of releases 1.0 to 1.2](model-json.md)",
    "export": "[An exported program](export.md)",
    "nemo": "[NeMo](nemo.md)",
    "sharded-weights": "[Sharded weights](nemo.md#sharded-weights) by themselves, read as a NeMo archive",
    "distributed": "[A distributed checkpoint](distributed.md)",
    "distributed-safetensors": "[A distributed checkpoint for Hugging Face](distributed.md#chunks-in-safetensors)",
    "model-folder": "[A model's folder](shards.md#a-models-folder)",
}
REFUSED = "Refused, under {{rule}}`{}`, unless it is [{} of checkpoints](#archives-of-checkpoints)"


def _spelled(content: bytes) -> str:
    is_text = content.isascii() and content.decode().isprintable() and content.strip() == content
    return code(content.decode() if is_text else content.hex(" ").upper())


def _any_of(hexes: list[str]) -> str:
    """Three or more that differ in one byte, which counts up, are given as a range."""
    options = list(map(bytes.fromhex, hexes))
    first = options[0]
    at = next((i for i in range(len(first)) if any(other[i] != first[i] for other in options)), 0)
    counting = [first[:at] + bytes([first[at] + step]) + first[at + 1 :] for step in range(len(options))]
    if len(options) > 2 and options == counting:
        return f"one of {_spelled(first)} to {_spelled(options[-1])}"
    if at:
        return f"{_spelled(first[:at])} and then {listed([_spelled(option[at:]) for option in options])}"
    return listed(list(map(_spelled, options)))


def _test(row: dict[str, Any]) -> str:
    match row:
        case {"test": "bytes", "offset": 0}:
            text = f"Begins {_any_of(row['any_of'])}"
        case {"test": "bytes"}:
            text = f"At offset {row['offset']}, has {_any_of(row['any_of'])}"
        case {"test": "first_global"}:
            text = f"Is a pickle whose first global is `{row['module']}.{row['name']}`"
        case {"test": "pickled_integer"}:
            text = f"Begins with a pickle, of at most {row['within']} bytes, of the integer `{row['integer']}`"
        case _:
            text = {
                "tar_checksum": "Begins with [a tar header](tar.md#the-archive) whose checksum is right",
                "compression": "Begins as [a compressed file](#compressed-files) does",
                "json_object": "Begins `{`, after any UTF-8 byte order mark and white space, as a shard index does",
                "opcode": "Begins with an opcode",
            }[row["test"]]
    if "unless_begins" in row:
        text += f", and does not begin with {_any_of(row['unless_begins'])}"
    if "unless_pickle_within" in row:
        text += f" or with a whole pickle of at most {row['unless_pickle_within']} bytes"
    return text


def by_first_bytes() -> str:
    rows = [(_test(row), CONTAINERS[row["container"]]) for row in facts("containers")["by_first_bytes"]]
    folder = ("The input is a folder", "See [the table for folders](#by-the-files-of-a-folder)")
    return table(("Test", "Container"), [folder, *rows])


def _records(row: dict[str, Any]) -> str:
    text = listed(list(map(code, row["any_of"])))
    if "unless_all" in row:
        text += ", and not both " + " and ".join(map(code, row["unless_all"]))
    return f"{text}, in lower case: as in torch, this one test does not ignore case" if row.get("exact_case") else text


def by_records() -> str:
    rows = [(_records(row), CONTAINERS[row["container"]]) for row in facts("containers")["by_records"]]
    otherwise = ("none of these", REFUSED.format("checkpoint.pickle", "an archive"))
    return table(("The archive has the record", "Container"), [*rows, otherwise])


def _described(key: str, header: str, otherwise: str) -> str:
    rows = [(row["description"], CONTAINERS[row["container"]]) for row in facts("containers")[key]]
    return table((header, "Container"), [*rows, ("none of these", otherwise)])


def by_tar_members() -> str:
    otherwise = "[The tar container](tar.md), unless it is [an archive of checkpoints](#archives-of-checkpoints)"
    return _described("by_tar_members", "The archive has", otherwise)


def by_files() -> str:
    return _described("by_files", "The folder has", REFUSED.format("container.unknown", "a folder"))


def compression() -> str:
    rows = ((_any_of(row["any_of"]), row["method"]) for row in facts("containers")["compression"])
    return table(("Begins", "Method"), rows)


PASSAGES = {
    "by-first-bytes": by_first_bytes,
    "by-records": by_records,
    "by-tar-members": by_tar_members,
    "by-files": by_files,
    "compression": compression,
}
