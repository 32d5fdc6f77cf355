"""The reference reads what `layouts.json` says is needed, where it says, and nothing else."""

import re
from itertools import pairwise

import pytest

from ptformat.containers import flat, legacy, tar
from ptformat.containers import zip as zip_profile
from ptformat.containers.archive import DEFLATED, STORED
from ptformat_inspector.layouts import CODES, fields_of, fixed_part, pack, place, placed_by_name, signature
from ptformat_inspector.spec_data import facts
from specification.outside import layouts as outside
from specification.rules import read_chapters
from tests.spec.container_files import content, outcome, pickle_end, replaced, tar_members

LAYOUTS = facts("layouts")["layouts"]


def last(layout, identifier):
    return content(identifier), content(identifier).rindex(signature(layout))


def of_a_storage(layout, identifier):
    data, name = content(identifier), b"data/1"
    at = data.index(name) if layout == "zip-local" else data.rindex(name)
    return data, data.rindex(signature(layout), 0, at)


def zip64_extra():
    data, at = of_a_storage("zip-entry", "zip/zip64-all")
    return data, placed_by_name("zip-entry", data, at)["extra"].start


def geometry():
    data, tensors = content("historic/tar-float32"), tar_members("historic/tar-float32")["tensors"]
    return data, data.index(tensors) + pickle_end(tensors, pickle_end(tensors, 0))


def flat_record():
    data = content("historic/flat-last-record")
    return data, placed_by_name("flat-footer", data, len(data) - flat.BLOCK)["last"].number


def legacy_block():
    data, at = content("legacy/dtype-uint8"), 0
    for _ in range(5):
        at = pickle_end(data, at)
    return data, at


# A file that has the structure, and where.
SAMPLES = {
    "zip-end": lambda: last("zip-end", "zip/comment-classic-end"),
    "zip64-locator": lambda: last("zip64-locator", "core/one-tensor"),
    "zip64-end": lambda: last("zip64-end", "core/one-tensor"),
    "zip-entry": lambda: of_a_storage("zip-entry", "zip/zip64-offset"),
    "zip-extra": zip64_extra,
    "zip-local": lambda: of_a_storage("zip-local", "zip/as-written"),
    "zip-descriptor": lambda: last("zip-descriptor", "core/one-tensor"),
    "legacy-block": legacy_block,
    "tar-geometry": geometry,
    "flat-header": lambda: (content("historic/flat-last-record"), 0),
    "flat-record": flat_record,
    "flat-footer": lambda: (content("historic/flat-last-record"), len(content("historic/flat-last-record")) - 64),
}


def test_every_layout_is_in_one_chapter_and_is_tried():
    shown = re.findall(r"generated: layout (\S+)", "".join(read_chapters().values()))
    assert sorted(shown) == sorted(LAYOUTS) == sorted([*SAMPLES, "tar-header"])


def test_zipfile_and_tarfile_agree():
    assert list(outside.differences()) == []


def test_an_integer_has_the_size_of_its_type():
    for field in (field for layout in LAYOUTS for field in fields_of(layout) if field["type"] in CODES):
        size = field["size"] if isinstance(field["size"], int) else field["size"]["times"]
        assert 8 * size == int(field["type"][1:]), field


@pytest.mark.parametrize("layout", SAMPLES)
def test_a_field_is_needed_if_changing_it_changes_the_answer(layout):
    data, at = SAMPLES[layout]()
    answer = outcome(data)
    assert isinstance(answer, dict)
    assert list(outside.unlike(layout, data, at, {})) == []
    for field, start, end, _ in place(layout, data, at):
        if end > start:
            changed = replaced(data, start, bytes(byte ^ 0x17 for byte in data[start:end]))
            assert (outcome(changed) != answer) == field["needed"], field["name"]


@pytest.mark.parametrize(
    ("layout", "theirs", "names"),
    [
        ("zip-end", zip_profile.END, "count size offset comment_length"),
        ("zip64-locator", zip_profile.LOCATOR, ""),
        ("zip64-end", zip_profile.END64, ""),
        ("zip-entry", zip_profile.CENTRAL, ""),
        ("zip-extra", zip_profile.EXTRA, ""),
        ("zip-local", zip_profile.LOCAL, ""),
        ("legacy-block", legacy.COUNT, ""),
    ],
)
def test_the_reference_unpacks_the_needed_fields(layout, theirs, names):
    """No two bytes are alike, and each has its sign bit set."""
    form, defaults = fixed_part(layout)
    data = bytes(range(128, 128 + form.size))
    ours = dict(zip(defaults, form.unpack(data), strict=True))
    needed = names.split() or [field["name"] for field in fields_of(layout) if field["needed"]]
    assert theirs.unpack(data) == tuple(ours[name] for name in needed if name in ours)


def test_the_numbers_of_a_tar_have_a_sign_and_those_of_a_flat_file_have_none():
    types = {layout: {CODES.get(field["type"]) for field in fields_of(layout)} - {None} for layout in LAYOUTS}
    assert types["tar-geometry"] == {tar.RANK.format[1], legacy.COUNT.format[1]}
    assert types["flat-header"] == types["flat-record"] == types["flat-footer"] == set(flat.FIELDS.format[1:])


def test_the_geometry_is_that_of_the_tensor():
    data, at = geometry()
    tensor = outcome(data)["entries"][0][1]
    numbers = {
        name: [number for (number,) in legacy.COUNT.iter_unpack(data[start:end])]
        for name, (_, start, end, _) in placed_by_name("tar-geometry", data, at).items()
        if name in ("size", "stride", "offset")
    }
    assert numbers == {"size": tensor["shape"], "stride": tensor["strides"], "offset": [tensor["offset"]]}


def test_records_of_a_flat_file_follow_one_another():
    data = content("historic/flat-last-record")
    keys = [*flat.Flat(flat.Span.of(data)).record_keys(), len(data) - fixed_part("flat-footer")[0].size]
    assert keys[0] == len(pack("flat-header", {}))
    assert all(placed_by_name("flat-record", data, key)["tail"].end == following for key, following in pairwise(keys))


def test_constants_are_the_references():
    entry = {field["name"]: field for field in fields_of("zip-entry")}
    assert facts("layouts")["legacy"] == {"magic": f"0x{legacy.MAGIC:X}", "version": legacy.VERSION}
    assert entry["method"]["codes"] == {"stored": STORED, "deflated": DEFLATED}
    for name, mask in (("flags", zip_profile.UNREADABLE), ("attributes", zip_profile.FOLDER_ATTRIBUTE)):
        assert sum(1 << bit for bits in entry[name]["bits"].values() for bit in bits) == mask
    identifier, *_ = place("zip-extra", *zip64_extra())
    assert identifier.field["codes"] == {"zip64": identifier.number}
