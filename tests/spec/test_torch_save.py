"""torch-save.md's grammars take each state dict that real torch saved, and no file that departs from them."""

import re
from functools import cache

import pytest

from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_inspector.spec_data import facts
from recipes.releases import BASE
from specification.rules import read_chapters
from specification.saved.matching import Description
from tests.spec.chapter import codes
from tests.spec.container_files import content, records, replaced, unpickled

# Real torch wrote these too, but not by `torch.save` with its default settings.
OTHERWISE_SAVED = {
    "zip/zero-crc": "archive",
    "zip/zero-crc-equal-sizes": "archive",
    "torchscript/cpp-dict": "pickle",
    "torchscript/cpp-float8": "pickle",
}


@cache
def description(release):
    return Description(read_chapters()["torch-save"], release)


def is_state_dict(case):
    def is_item(key, value):
        is_tensor = (
            isinstance(value, dict) and value.get("kind") == "dense" and not value.keys() & {"state", "subclass"}
        )
        return isinstance(key, str) and (is_tensor or (isinstance(value, dict) and value["type"] == "ref"))

    value, provenance = case.data.get("expect", {}).get("value", {}), case.data["provenance"]
    return (
        case.data["container"] == "checkpoint"
        and provenance.keys() == {"recipe", "writer"}
        and provenance["writer"].startswith("torch ")
        and value.get("type") == "dict"
        and all(is_item(*entry) for entry in value["entries"])
    )


def test_every_state_dict_that_torch_wrote_matches():
    cases = list(filter(is_state_dict, frozen_corpus().cases()))
    parts = {c.id: description(c.data["provenance"]["writer"].split()[1]).mismatch(content(c.id)) for c in cases}
    assert len(cases) > 90
    assert {name: part for name, part in parts.items() if part} == OTHERWISE_SAVED


def test_no_byte_of_the_archive_is_free():
    whole, current = content("core/empty"), description(BASE)
    changed = (replaced(whole, at, bytes([byte ^ 1])) for at, byte in enumerate(whole))
    assert all(map(current.mismatch, changed))


@pytest.mark.parametrize("release", ["2.6.0", "1.13.1", "1.6.0"])
def test_an_earlier_release_has_another_grammar(release):
    assert description(release).mismatch(content("core/one-tensor")) == "records"


def test_the_numbers_in_prose(chapter):
    written = records("core/one-tensor")
    assert chapter.says("writes in release {},") == BASE
    alignment = int(written[".storage_alignment"])
    assert chapter.says("at a multiple of {} bytes") == chapter.says("Data is aligned to {} bytes") == alignment
    assert chapter.says("The protocol is {}.") == chapter.says("at protocol {} |") == written["data.pkl"][1]
    assert f"PK\3\4{chapter.says('or `<>` if torch was given a stream')}/".encode() in (
        content("core/one-tensor")[:4] + content("core/one-tensor")[30:]
    )
    assert chapter.says("with fewer than {} members") == 0xFFFF
    assert chapter.says("The file is under {} GiB") << 30 == 1 << 32
    assert chapter.says("and the {} items of a storage's id") == len(unpickled(written["data.pkl"])[1][0])
    assert chapter.says("numbers the storages from `'<>'`") == unpickled(written["data.pkl"])[1][0][2]
    documented = codes(chapter.says("| The records <>, and their order"))
    assert [name.replace("<key>", "0") for name in documented] == [name for name in written if name[0] != "."]


def test_the_example_is_a_linear_layer(chapter):
    inputs, outputs = chapter.says("`torch.nn.Linear({}, {}, bias=False)`")
    call = " ".join(chapter.block("collections.OrderedDict()").split())
    storage = f"('storage', torch.FloatStorage, '0', 'cpu', {inputs * outputs})"
    assert f"_rebuild_tensor_v2( {storage}, 0, {(outputs, inputs)}, {(inputs, 1)}, False, " in call
    (function,) = re.findall(r"'weight': ([\w.]+)\(", call)
    assert function in [each["name"] for each in facts("reconstructors")["reconstructors"]]
