import io
import pickle
import pickletools

import ptformat
from ptformat import Record
from ptformat_inspector.encoders.assembler import op
from tests.spec.chapter import codes
from tests.spec.pickles import CASES, broken_rule, rule_in, value_of

VECTOR = (CASES / "bundles/pickled-vector.pkl").read_bytes()


def test_the_call_that_gives_a_storage(chapter):
    ((function, argument, result),) = chapter.table("Function")
    (name,) = codes(function)
    assert name == chapter.says("read the argument of `<>` as")
    start = VECTOR.index(op("GLOBAL", name.rsplit(".", 1)))
    ends = (offset + 1 for opcode, _, offset in pickletools.genops(VECTOR) if opcode.name == "REDUCE")
    calls = (value_of(VECTOR[:end]) for end in ends if end > start)
    (data,) = next(call.args for call in calls if isinstance(call, Record) and call.name == name)
    assert argument.lower().startswith(type(data).__name__)
    assert type(ptformat.load(data)).__name__.lower() == result.split()[-1] == argument.split()[-1]
    container = "legacy" if data[0] == pickle.PROTO[0] else "zip"
    assert chapter.says("a whole [<> file]") == chapter.says("` as a <> file that holds one storage") == container


def test_what_python_writes_is_a_bare_pickle(chapter):
    names = chapter.says("nothing else, as `pickle.<>` writes"), chapter.says("; `pickle.<>` does,")
    dump, load = (getattr(pickle, name) for name in names)
    dump({"a": 1}, file := io.BytesIO())
    assert ptformat.load(file.getvalue()) == load(io.BytesIO(file.getvalue())) == {"a": 1}


def test_a_legacy_file_with_the_wrong_magic_number(chapter):
    version, rule = chapter.says("followed by a pickle of {} is no"), rule_in(chapter.says("number, and breaks <>.\n"))
    assert broken_rule(ptformat.load, pickle.dumps(7, 2) + pickle.dumps(version, 2)) == rule
