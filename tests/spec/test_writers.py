"""What writers.md says is what torch wrote, what it did with the cases, and what `check` holds a file to."""

import ast
import re

from ptformat_inspector.spec_data import facts
from ptformat_inspector.torch_releases import EVER_ALLOWED
from tests.spec.chapter import codes
from tests.spec.container_files import content, outcome, records, torch_did, unpickled, zipped

PLAIN = "core/one-tensor"


def test_the_smallest_checkpoint(chapter):
    members = codes(chapter.says("The smallest checkpoint has the members <> for each"))
    names = [name.removeprefix("archive/").replace("<key>", "0") for name in members]
    assert outcome(zipped({name: records(PLAIN)[name] for name in names})) == outcome(content(PLAIN))
    assert chapter.says("MUST write a record `<>` that holds") in names


def test_the_records(chapter):
    written = records(PLAIN)
    lowest, highest, usual = chapter.says("a number from {} to {}, and SHOULD write `<>` and a newline")
    assert written["version"].decode() == f"{usual}\n"
    assert int(records("zip/version-one")["version"]) == lowest
    assert int(records("zip/future-version")["version"]) == highest + 1
    assert torch_did("zip/future-version")["plain"] != "pass"
    assert chapter.says("at a multiple of {} bytes") == int(written[".storage_alignment"])
    orders = [records(name)["byteorder"].decode() for name in (PLAIN, "zip/big-endian-int16")]
    assert list(chapter.says("hold exactly `<>` or `<>`")) == orders
    assert chapter.says("SHOULD write <>-endian storages") == orders[0]
    assert set(chapter.says("torch reads `<>` and `<>` too")) < written.keys()
    assert chapter.says("have a record `<>`, for which") in records("torchscript/constants").keys() - written.keys()


def test_the_padding(chapter):
    field, length = chapter.says("the id `<>`, a `<>` length")
    whole = content(PLAIN)
    assert whole[30 + whole[26] :].startswith(bytes.fromhex(field))
    assert (length, whole[30 + whole[26] + 2]) == ("u16", whole[28] - 4)


def test_the_ids(chapter):
    (identifier,) = unpickled(records(PLAIN)["data.pkl"])[1]
    in_zip, in_legacy = chapter.says("a tuple of {} items in a zip archive, and of {} in the legacy")
    assert (in_zip, in_legacy) == (len(identifier), len(identifier) + 1)
    assert chapter.says("SHOULD give `<>` as each storage's location") == identifier[3]
    assert list(chapter.says("Keys SHOULD be `'<>'`, `'<>'` and so on")) == [
        each[2] for each in unpickled(records("core/empty")["data.pkl"])[1]
    ]


def test_the_globals(chapter):
    assert chapter.says("at most the {} bytes of LONG1") == 0xFF
    for name in codes(chapter.says("and quantization schemes; <> `bytes` is not allowed")):
        assert {name, f"builtins.{name}", f"collections.{name}"} & EVER_ALLOWED, name
    assert "builtins.bytes" not in EVER_ALLOWED
    assert "".encode(chapter.says("`_codecs.encode('', '<>')`")) == b""


def test_the_calls_fit_their_signatures_and_their_storages(chapter):
    signatures = {function["name"]: function["arguments"] for function in facts("reconstructors")["reconstructors"]}
    dtypes = facts("dtypes")["dtypes"]
    lines = [re.split(r" {3,}(?=[a-z])(?!=)", line)[0] for line in chapter.block("id ").splitlines() if line]
    nodes = [ast.parse(line.split("= ")[-1], mode="eval").body for line in lines]
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        assert len(call.args) == sum("default" not in given for given in signatures[ast.unparse(call.func)])
    for identifier, call in (nodes[0:2], nodes[2:4]):
        offset, (rows, columns), strides, requires_grad = map(ast.literal_eval, call.args[1:5])
        assert (offset, strides, requires_grad) == (0, (columns, 1), False)
        storage_class, length = ast.unparse(identifier.elts[1]), identifier.elts[4].value
        assert storage_class in EVER_ALLOWED
        untyped = [dtype for dtype in dtypes if f"torch.{dtype['name']}" == ast.unparse(call.args[-1])]
        assert [dtype["storage_class"] for dtype in untyped] == [None] * storage_class.endswith("UntypedStorage")
        assert length == rows * columns * (untyped[0]["size"] if untyped else 1)
