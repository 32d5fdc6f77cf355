"""Long-lived adapters: a broken adapter stops the run and is told why, and a broken loader is scored."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path, PurePosixPath

import pytest
from jsonschema import Draft202012Validator

from ptformat_conformance.drivers import implementations, workers
from ptformat_conformance.model.corpus import frozen_corpus, read_json
from ptformat_conformance.model.messages import gist, neutral
from ptformat_conformance.model.protocol import AdapterError, Declaration, find_reply
from tests.conformance.conftest import CASES, PICKED, using
from tests.systems import WINDOWS

SHORT = "--case-timeout=0.5"


def test_a_right_adapter_passes_and_its_trace_follows_the_schema(run, fake):
    Path("trace.txt").write_text("an earlier trace\n")
    ran = run(fake(), "--trace-adapter=trace.txt")
    assert (ran.status, ran.outcomes) == (0, dict.fromkeys(CASES, "pass"))
    assert "self-test: passed\n" in ran.output
    assert ran.score["impl"] == {"name": "fake", "version": "1.2", "language": "unknown"}
    trace = [line.split(None, 1) for line in Path("trace.txt").read_text().splitlines()]
    assert trace[0][0] == "run" and ["#", "core/column"] in trace
    messages = [json.loads(text) for label, text in trace if label in ("sent", "got")]
    assert len(messages) == 2 * (1 + 3 + len(CASES))
    schemas = frozen_corpus().root / "schemas"
    for message in messages:
        Draft202012Validator(read_json(schemas / "adapter.json")).validate(message)
    assert not Draft202012Validator(read_json(schemas / "adapter.json")).is_valid({"id": 1})
    Draft202012Validator(read_json(schemas / "score.json")).validate(ran.score)


@pytest.mark.parametrize(
    ("behaviour", "said"),
    [
        ("banner", ["not a JSON object: 'Welcome!'"]),
        ("no-start", ["did not answer 'hello': it exited with status 1", "stderr libfake.so is missing"]),
        ("protocol-2", ["speaks protocol 2, not 1"]),
        ("hello-twice", ["answered 'hello' twice"]),
        ("hello-only", ["left early: it exited with status 3 after 'hello'"]),
        ("one-answer", ["left early: it exited with status 0 with a request unanswered"]),
        ("quit", ["left early"]),
        (
            "twice",
            ["answered request 1 (core/dtype-float32) twice", 'sent   {"op": "load", "id": 2', 'got    {"id": 1'],
        ),
        ("bad-json", ["a reply is not valid JSON"]),
        ("bad-json@junk", ["a reply is not valid JSON"]),
        ("bad-tensor", ["a list of integers 'shape'"]),
        ("no-id", ["a reply has no 'id'"]),
        ("other-id", ["the reply to request 1 has the id 'one'"]),
    ],
)
def test_a_broken_adapter_stops_the_run(run, fake, monkeypatch, behaviour, said):
    monkeypatch.setattr(workers, "MOMENT", 5)  # It is waited out only if the test is about to fail.
    ran = run(fake(behaviour))
    assert (ran.status, ran.score) == (pytest.ExitCode.USAGE_ERROR, None)
    assert [words for words in said if words not in ran.output] == []


@pytest.mark.parametrize(
    ("behaviour", "limit", "said"),
    [
        ("no-hello", "--start-timeout=0.2", "did not answer 'hello' within 0.2 s"),
        ("unflushed", "--start-timeout=0.5", "flush after each reply"),
        ("garbage", SHORT, "printed a line that is not a JSON reply: 'Segment 1 of 2'"),
        ("silent", SHORT, "never answered a request"),
    ],
)
def test_an_adapter_that_does_not_answer_is_told_why(run, fake, monkeypatch, behaviour, limit, said):
    monkeypatch.setattr(workers, "MOMENT", 0.1 if behaviour == "no-hello" else 5)
    ran = run(fake(behaviour), limit)
    assert ran.status == pytest.ExitCode.USAGE_ERROR
    assert said in ran.output


@pytest.mark.parametrize(
    ("behaviour", "outcome"), [("refuse", "refused"), ("wrong", "wrong"), ("panic", "crash"), ("hang", "timeout")]
)
def test_a_loader_that_fails_on_everything_still_gets_its_zero(run, fake, monkeypatch, behaviour, outcome):
    monkeypatch.setattr(workers, "MOMENT", 0.1)
    ran = run(fake(behaviour), *["--case-timeout=0.1"] * (behaviour == "hang"), cases=PICKED[:2])
    assert (ran.status, set(ran.outcomes.values()), ran.score["total"]["passed"]) == (1, {outcome}, 0)
    assert f"self-test: even core/dtype-float32 gives '{outcome}'" in ran.output


@pytest.mark.parametrize(
    ("behaviour", "options", "outcome", "detail"),
    [
        ("panic", [], "crash", "it exited with status 2: panic: bad pointer 0x... in model.pt"),
        ("abort", [], "crash", "it exited with status 9" if WINDOWS else "it was killed by signal SIGKILL"),
        ("quit", [], "crash", "it exited with status 0"),
        ("flood", ["--memory-limit=100"], "crash", "it used more than 100 MiB of memory"),
        ("hang", [SHORT], "timeout", "no answer within the time limit"),
        ("babble", [SHORT], "timeout", "no answer within the time limit"),
        ("refuse", [], "refused", "cannot read model.pt at <time>"),
    ],
)
def test_a_failure_costs_one_case_and_leaves_no_process(run, fake, behaviour, options, outcome, detail):
    ran = run(fake(f"{behaviour}@core/column", "child@core/column"), *options)
    assert ran.failures == {"core/column": outcome} and len(ran.outcomes) == len(CASES)
    assert ran.score["cases"]["core/column"]["detail"] == detail


def test_a_child_in_a_session_of_its_own_is_ended_too(run, fake):
    assert run(fake("daemon@core/column")).failures == {}


def test_memory_that_earlier_files_leaked_is_not_held_against_a_later_one(run, fake):
    assert run(fake("leak@core/column", "leak@core/dtype-int64"), "--memory-limit=70").failures == {}


def test_chatter_costs_nothing_and_is_pointed_out(run, fake):
    ran = run(fake("chatter"))
    assert (ran.status, ran.failures) == (0, {})
    assert "stdout has text that is no reply, and is ignored: 'loading...'" in ran.output


def test_an_adapters_fault_on_one_case_is_an_error_and_no_outcome(run, fake):
    ran = run(fake("bad-json@core/column"))
    assert (ran.status, ran.outcomes) == (1, dict.fromkeys(CASES[1:], "pass"))
    assert "error: the adapter failed on 1 case; on core/column: a reply is not valid JSON" in ran.output


@pytest.mark.skipif(sys.platform == "win32", reason="SIGTERM cannot be caught there")
@pytest.mark.parametrize(("way", "signals"), [("cmd", ["SIGTERM"]), ("once", ["SIGHUP", "SIGTERM"])])
def test_a_terminated_run_takes_its_loader_and_its_copies_along(fake, tmp_path, way, signals):
    trace, temporary = tmp_path / "trace", tmp_path / "temporary"
    temporary.mkdir()
    command = [sys.executable, "-c", "from ptformat_conformance.plugin.entry import main; main()", PICKED[0]]
    command += [fake("hang@core/column", way=way), "--case-timeout=60", f"--trace-adapter={trace}"]
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, env=environment) as runner:
        while runner.poll() is None and not (trace.exists() and re.search("# +core/column\n.", trace.read_text())):
            time.sleep(0.02)
        while runner.poll() is None and not using(tmp_path / "the answers.json"):
            time.sleep(0.02)
        assert list(temporary.rglob("*.pt"))
        for name in signals:
            runner.send_signal(getattr(signal, name))
    assert (using(tmp_path / "the answers.json"), list(temporary.iterdir())) == ([], [])


@pytest.mark.parametrize(
    ("impl", "said"),
    [
        ("cmd:", "the command is empty"),
        ("cmd:a 'b", "cannot be split into words"),
        ("cmd:./absent", "cannot run ./absent"),
        ("once:./absent {input}", "cannot run ./absent"),
        ("once:tool {input} {output}", "use convert:"),
        ("convert:tool {input}", "needs both {input} and {output}"),
        ("tool {input}", "needs once: or convert:"),
        ("bundled:absent", "absent"),
    ],
)
def test_a_bad_command_gets_one_error(run, impl, said):
    ran = run(f"--impl={impl}")
    assert ran.status == pytest.ExitCode.USAGE_ERROR
    assert said in ran.output.partition(f"--impl={impl}: ")[2]


def test_a_package_registers_its_adapter_through_an_entry_point(run):
    Path("mylib.py").write_text("raise SystemExit('the entry point comes first')")
    Path("mylib_adapter.py").write_text("from ptformat import load as read")
    Path("mylib-4.5.dist-info").mkdir()
    Path("mylib-4.5.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: mylib\nVersion: 4.5\n")
    Path("mylib-4.5.dist-info/entry_points.txt").write_text("[ptformat.adapters]\nmylib = mylib_adapter:read [extra]\n")
    ran = run("--impl=mylib")
    assert (ran.status, ran.score["impl"]) == (0, {"name": "mylib", "version": "4.5", "language": "Python"})
    assert "through the entry point 'mylib'" in ran.output


@pytest.mark.parametrize(("listing", "text"), [("top_level.txt", "mylib\n"), ("RECORD", "a.py,,\nmylib.py,,\n")])
def test_a_loaders_version_is_that_of_the_package_that_installs_it(run, listing, text):
    Path("mylib.py").write_text("from ptformat import load")
    Path("other-4.5.dist-info").mkdir()
    Path("other-4.5.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: other\nVersion: 4.5\n")
    Path("other-4.5.dist-info", listing).write_text(text)
    assert run("--impl=mylib").score["impl"]["version"] == "4.5"


def test_commands_are_split_without_a_shell():
    assert implementations.split_command(r"a\ b 'c d' #e $HOME;", False) == ["a b", "c d", "#e", "$HOME;"]
    assert implementations.split_command(r'"C:\My Tools\a.exe" b\c', True) == [r"C:\My Tools\a.exe", r"b\c"]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"profile": ["core"]}, "unknown field 'profile'"),
        ({"version": 1.2}, "has to be text"),
        ({"profiles": ["cor"]}, "'cor' is not among the profiles"),
        ({"profiles": [["core"]]}, "is not among the profiles"),
        ({"level": "values", "reach": "root"}, "its reach is 'everything'"),
    ],
)
def test_a_bad_declaration_names_its_field(fields, said):
    with pytest.raises(AdapterError, match=said):
        Declaration.parse(fields, frozen_corpus())


def test_replies_are_told_from_chatter():
    for chatter in ("5", "[1]", "{}", "{oops", "state: {'id': 3}", 'saw {"id": 3}'):
        assert find_reply(chatter) is None
    assert find_reply('50%{"refused": "no", "id": 3}') == {"id": 3, "refused": "no"}
    with pytest.raises(AdapterError, match="goes on after the reply"):
        find_reply('{"id": 1, "tensors": []}{"id": 1, "tensors": []}')


@pytest.mark.parametrize(
    ("said", "published"),
    [
        ("open /tmp/run/model-12/shard.bin: no such file", "open model/shard.bin: no such file"),
        ("model-3.pt has no model-3/data.pkl", "model.pt has no model/data.pkl"),
        ("thread 'main' (4711) panicked at /home/a/src/pickle.rs:7:9", "thread 'main' panicked at .../pickle.rs:7:9"),
        (r"File 'C:\Users\a\lib\x.py'", "File '.../x.py'"),
        ("2026/01/02 03:04:05 gave up after 1.5s", "<time> gave up after <time>"),
        ("<Foo at 0x7f3a2c001230>, [B@1b6d3586", "<Foo at 0x...>, [B@..."),
        ("\x1b[31mopcode 0x95, magic 0x04034b50\x1b[0m", "opcode 0x95, magic 0x04034b50"),
        ("archive/data/0 and https://pytorch.org/docs/a", "archive/data/0 and https://pytorch.org/docs/a"),
    ],
)
def test_a_published_message_is_the_same_on_every_machine(said, published):
    assert neutral(said, PurePosixPath("/tmp/run")) == published


@pytest.mark.parametrize(
    ("stderr", "reason"),
    [
        ("warning: old\nTraceback (most recent call last):\n  File 'a'\nKeyError: 'b'\nsee the docs", "KeyError: 'b'"),
        (
            "thread 'main' panicked at a.rs:1:2:\noverflow\nnote: run with",
            "thread 'main' panicked at a.rs:1:2: overflow",
        ),
        ("a.js:1\n  x()\n\nTypeError: x is null\n    at a.js\n\nNode.js v20", "TypeError: x is null"),
        ("reading\nno such record", "no such record"),
    ],
)
def test_the_reason_is_found_in_stderr(stderr, reason):
    assert gist(stderr) == reason
