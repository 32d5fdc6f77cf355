"""docs/adapters.md, and the conversions of docs/scoring.md: version 1 of the protocol, spoken by a scripted adapter."""

import hashlib
import io
import json
import os
import signal
import struct
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import safetensors.numpy

from .user import CONFORMANCE, PYTEST, assert_has, environment, installed, outcomes, python_command, run, score

SERVE = "--impl=cmd:" + python_command("scripted.py", "serve")
REFUSE = {"reply": {"refused": "not in the script"}}
MATRIX = np.array([[1.5, 2.5, 3.5], [4.5, 5.5, 6.5]], "<f4")


def write_script(corpus, steps, otherwise=REFUSE, **rest):
    by_digest = {corpus.digest(case): step for case, step in steps.items()}
    assert len(by_digest) == len(steps)
    Path("script.json").write_text(json.dumps({"steps": by_digest, "otherwise": otherwise, **rest}))


def request_for(corpus, case):
    requests = map(json.loads, Path("requests.jsonl").read_text().splitlines())
    return [request for request in requests if request["digest"] == corpus.digest(case)][-1]


def answer(tensors, **rest):
    return {"reply": {"tensors": tensors}, **rest}


def floats(*numbers):
    return struct.pack(f"<{len(numbers)}f", *numbers).hex()


def test_each_kind_of_reply_and_each_output_of_a_run(corpus):
    right = corpus.tensors
    control = right("core/column")[1]
    view = {"data": floats(1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 9.5, 10.5), "offset": 1, "strides": [4]}
    hashed = {"name": "weight", "dtype": "float32", "shape": [2, 3], "sha256": hashlib.sha256(MATRIX).hexdigest()}
    half, half_control = right("core/dtype-float16")
    widened = {**half, "dtype": "float32", "data": floats(*struct.unpack("<6e", bytes.fromhex(half["data"])))}
    unnamed = [{**row, "name": None} if "." in row["name"] else row for row in right("core/nested-dicts")]
    unstrided = {"name": "view", "dtype": "float32", "shape": [5], "data": floats(1.5, 2.5, 3.5, 4.5, 5.5)}
    plan = {
        "core/state-dict": ("pass", answer(right("core/state-dict")[::-1], stdout="chatter", stderr="a diagnostic")),
        "core/column": ("pass", answer([{"name": "view", "dtype": "float32", "shape": [3], "view": view}, control])),
        "core/one-tensor": ("pass", answer([hashed])),
        "core/dtype-float16": ("pass", answer([widened, half_control])),
        "core/nested-dicts": ("pass", answer(unnamed)),
        "tensors/meta": (
            "pass",
            answer([{"name": "value", "dtype": "float16", "shape": [2, 3], "data": None}, control]),
        ),
        "package/second-of-two-pickles": ("pass", answer(right("package/second-of-two-pickles"))),
        "zip/rezipped": ("pass", answer(right("zip/rezipped"))),
        "zip/record-too-short": ("pass", REFUSE),
        "zip/record-empty": ("accepted", answer([])),
        "zip/trailing-bytes": ("skipped", REFUSE),
        "legacy/one-tensor": ("skipped", answer(right("legacy/one-tensor"))),
        "core/every-second": ("wrong", answer([unstrided, control])),
        "core/offset": ("dropped", answer([control])),
        "core/scalar": ("refused", {"reply": {"refused": "scalars <b>baffle</b> me"}}),
        "core/empty": ("crash", {"reply": {"crashed": "a panic"}}),
        "core/expanded": ("crash", {"status": 101}),
        "core/permuted": ("crash", answer(right("core/permuted"), mebibytes=200, seconds=5)),
    }
    profiles = ["core", "zip", "tensors", "package"]
    impl = {"name": "scripted", "version": "0.3.1", "language": "Rust"}
    declaration = {"protocol": 1, **impl, "profiles": profiles, "resources": True, "resolved": "as-resolved"}
    write_script(corpus, {case: step for case, (_, step) in plan.items()}, declaration=declaration)

    done = run(
        CONFORMANCE,
        *(f"conformance::{case}" for case in plan),
        *(f"--report=out/report.{ending}" for ending in ("html", "md", "xml", "svg")),
        *(SERVE, "-v", "--memory-limit=100", "--trace-adapter=trace.txt", "--score-json=out/score.json"),
        "--spec-url=https://example.org/site",
        status=1,
    )

    result = json.loads(Path("out/score.json").read_text())
    assert outcomes(result) == {case: outcome for case, (outcome, _) in plan.items()}
    defaults = {"level": "tensors", "reach": "everything", "conversions": ["exact-widening"]}
    assert_has(result, {"impl": impl, "partial": True, "declaration": {**defaults, "resources": True}})
    assert sorted(result["declaration"]["profiles"]) == sorted(profiles)
    assert_has(result["profiles"]["core"], {"passed": 5, "counted": 11, "outcomes": {"wrong": 1, "crash": 3}})
    assert_has(result["cases"]["zip/record-empty"], {"profile": "zip", "verdict": "reject"})
    assert "baffle" in result["cases"]["core/scalar"]["detail"]

    request = request_for(corpus, "package/second-of-two-pickles")
    assert_has(request, {"op": "load", "level": "tensors", "resource": "a/b/second.pkl"})
    assert request["hash_seed"] == os.environ.get("PYTHONHASHSEED", "0")
    assert isinstance(request["id"], int)
    assert Path(request["path"]).is_absolute()

    assert "tensor.strides" in done.stdout
    trace = Path("trace.txt").read_text()
    assert all(text in trace for text in ("hello", "a panic", "a diagnostic"))

    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "core/every-second" in page
    assert "https://example.org/site" in page
    assert "<b>baffle" not in page
    assert "scripted" in Path("out/report.md").read_text(encoding="utf-8")
    assert len(list(ElementTree.parse("out/report.xml").iter("testcase"))) == len(plan)
    assert ElementTree.parse("out/report.svg").getroot().tag.endswith("svg")


def converted_values(corpus):
    """For each conversion, a case and an answer that is right under that conversion alone."""

    def with_first(case, **fields):
        value = corpus.value(case)
        name, tensor = value["entries"][0]
        kept = {key: tensor[key] for key in ("type", "dtype", "shape", "data")}
        value["entries"][0] = [name, {**kept, **fields}]
        return case, value

    def retyped(case, kind):
        return case, {**corpus.value(case), "type": kind}

    def record(module, name, **fields):
        return {"type": "record", "callable": {"type": "global", "module": module, "name": name}, **fields}

    halves = struct.unpack("<6e", bytes.fromhex(corpus.tensors("core/dtype-float16")[0]["data"]))
    real_values = [(stored + 3) * 0.25 for stored in (-15, -1, 77, 26, -9, 121)]
    on_cpu = corpus.value("core/location-cuda")
    on_cpu["entries"][0][1]["device"] = "cpu"
    four = {"type": "list", "items": [4]}
    table = record("ptformat_conformance.fixtures", "Table", state={"type": "dict", "entries": [["a", 1]]})
    return {
        "exact-widening": with_first("core/dtype-float16", dtype="float32", data=floats(*halves)),
        "dequantized": with_first("tensors/quantized-qint8", dtype="float32", data=floats(*real_values)),
        "on-cpu": ("core/location-cuda", on_cpu),
        "tuples-as-lists": retyped("bare-pickle/tuple", "list"),
        "sets-as-lists": ("bare-pickle/additems", {"type": "list", "items": [5, "a", 4]}),
        "frozensets-as-sets": retyped("bare-pickle/frozenset", "set"),
        "bytearrays-as-bytes": retyped("bare-pickle/bytearray8", "bytes"),
        "plain-dicts": retyped("bare-pickle/ordered-dict", "dict"),
        "unordered-dicts": ("bare-pickle/dict-order", {"type": "dict", "entries": [["a", 1], ["b", 2], ["c", 3]]}),
        "copies": ("bare-pickle/shared-list", {"type": "tuple", "items": [four, four]}),
        "one-number-type": ("bare-pickle/binfloat-whole", 2),
        "unevaluated-calls": ("bare-pickle/call-bytes", record("_codecs", "encode", args=["a\0\x80\xff", "latin1"])),
        "entries-as-attributes": ("bare-pickle/reconstructor-dict", table),
        "native-objects": ("bare-pickle/newobj", {"type": "list", "items": [4, 5]}),
        "latin1-strings": ("bare-pickle/binstring-binary", bytes(range(256)).decode("latin1")),
    }


def script_conversions(corpus):
    converted = converted_values(corpus)
    steps = {case: {"reply": {"value": value}} for case, value in converted.values()}
    steps["core/column"] = {"reply": {"value": corpus.value("core/column")}}
    write_script(corpus, steps, declaration={"protocol": 1, "level": "values", "conversions": list(converted)})
    return {name: case for name, (case, _) in converted.items()}


def test_each_declared_conversion_is_allowed_under_plain_pytest(corpus):
    cases = script_conversions(corpus)
    result = score(SERVE, cases=[*cases.values(), "core/column"], program=PYTEST)
    never_pass = {"native-objects": "skipped", "latin1-strings": "skipped"}
    assert {name: outcomes(result)[case] for name, case in cases.items()} == dict.fromkeys(cases, "pass") | never_pass
    assert sorted(result["declaration"]["conversions"]) == sorted(cases)
    assert result["declaration"]["level"] == request_for(corpus, "core/column")["level"] == "values"


def test_conversions_none_overrides_the_declaration(corpus):
    cases = script_conversions(corpus).values()
    result = score(SERVE, "--conversions=none", cases=[*cases, "core/column"], status=1)
    assert outcomes(result) == {**dict.fromkeys(cases, "wrong"), "core/column": "pass"}
    assert result["declaration"]["conversions"] == []


def model_of(corpus):
    rows = corpus.tensors("core/trainer-checkpoint")
    return [{**row, "name": row["name"].removeprefix("state_dict.")} for row in rows if "state_dict." in row["name"]]


def test_root_reach_a_timeout_and_a_fault(corpus):
    steps = {
        "core/trainer-checkpoint": answer(model_of(corpus)),
        "core/root-tensor": answer([]),
        "package/second-of-two-pickles": answer([]),
        "core/column": answer(corpus.tensors("core/column"), seconds=8),
        "core/offset": {"reply": {"fault": "the adapter is broken"}},
    }
    write_script(corpus, steps, declaration={"protocol": 1, "reach": "root", "root_keys": True, "conversions": []})
    result = score(SERVE, "--case-timeout=1", cases=steps, status=1)
    assert outcomes(result) == {
        "core/trainer-checkpoint": "pass",
        "core/root-tensor": "skipped",
        "package/second-of-two-pickles": "skipped",
        "core/column": "timeout",
    }
    assert request_for(corpus, "core/trainer-checkpoint")["root_key"] == "state_dict"
    assert_has(result["declaration"], {"reach": "root", "conversions": [], "resources": False})


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send a process SIGINT")
def test_an_adapter_without_root_keys_gets_none_and_a_run_can_be_interrupted(corpus):
    steps = {"core/trainer-checkpoint": answer([]), "core/two-views": answer([], seconds=60)}
    write_script(corpus, steps, declaration={"protocol": 1, "reach": "root", "root_keys": False})
    log = Path("requests.jsonl")
    log.touch()
    command = [*installed(CONFORMANCE), SERVE, "--case-timeout=60", *(f"conformance::{case}" for case in steps)]
    # A shell starts background jobs with SIGINT ignored, and a child would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL)
    finally:
        signal.signal(signal.SIGINT, previous)
    with process:
        while corpus.digest("core/two-views") not in log.read_text() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 2
    assert "root_key" not in log.read_text()


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ({"declaration": {"fault": "no licence"}}, []),
        ({"declaration": {"protocol": 1}, "seconds_to_start": 5}, ["--start-timeout=0.2"]),
    ],
    ids=["fault", "start-timeout"],
)
def test_an_adapter_that_does_not_start_stops_the_run(corpus, script, options):
    write_script(corpus, {}, **script)
    done = run(CONFORMANCE, SERVE, "conformance::core/column", *options, status=4)
    # pytest exits with 4 on an unknown option too.
    assert "unrecognized arguments" not in done.stderr
    assert not Path("requests.jsonl").exists()


def test_once_with_root_key_resource_and_refusal_statuses(corpus):
    plan = {
        "core/trainer-checkpoint": ("pass", answer(model_of(corpus))),
        "package/second-of-two-pickles": ("pass", answer(corpus.tensors("package/second-of-two-pickles"))),
        "core/column": ("pass", {"reply": corpus.tensors("core/column")}),
        "core/offset": ("refused", {"status": 4}),
        "core/scalar": ("refused", REFUSE),
        "core/empty": ("crash", {"status": 1}),
        "legacy/one-tensor": ("skipped", {"status": 4}),
    }
    write_script(corpus, {case: step for case, (_, step) in plan.items()}, otherwise={"status": 3})
    result = score(
        "--impl=once:" + python_command("scripted.py", "once") + " root_key={root_key} resource={resource} {input}",
        *("--refusal-status=3,4", "--reach=root", "--claim=core,package"),
        *("--impl-name=mylib", "--impl-version=2.1", "--impl-language=Zig"),
        cases=plan,
        status=1,
    )
    assert outcomes(result) == {case: outcome for case, (outcome, _) in plan.items()}
    assert_has(result["impl"], {"name": "mylib", "version": "2.1", "language": "Zig"})
    assert_has(result["declaration"], {"reach": "root", "resources": True, "root_keys": True})
    assert_has(request_for(corpus, "core/trainer-checkpoint"), {"root_key": "state_dict", "resource": ""})
    assert_has(request_for(corpus, "package/second-of-two-pickles"), {"root_key": "", "resource": "a/b/second.pkl"})


def test_once_at_the_values_level_with_the_path_added_last(corpus):
    plan = {
        "core/column": ("pass", {"reply": {"value": corpus.value("core/column")}}),
        "bare-pickle/tuple": ("pass", {"reply": {"value": {"type": "list", "items": [4, 5, 6, 7]}}}),
        "core/offset": ("refused", {"status": 1}),
        "core/scalar": ("crash", {"status": 2}),
        "core/empty": ("crash", {"status": 1, "stderr": "thread 'main' panicked at src/main.rs:2:5:\nno"}),
    }
    steps = {case: step for case, (_, step) in plan.items()} | {"core/expanded": {"status": 127}}
    write_script(corpus, steps, otherwise={"status": 1})
    impl = "--impl=once:" + python_command("scripted.py", "once") + " level={level}"
    result = score(impl, "--level=values", "--conversions=tuples-as-lists,copies", cases=steps, status=1)
    assert outcomes(result) == {case: outcome for case, (outcome, _) in plan.items()}
    assert request_for(corpus, "core/column")["level"] == "values"


def test_convert(corpus):
    def arrays(case):
        rows = corpus.tensors(case)
        return {row["name"]: np.frombuffer(bytes.fromhex(row["data"]), "<f4").reshape(row["shape"]) for row in rows}

    def as_safetensors(tensors):
        return safetensors.numpy.save(tensors).hex()

    npz = io.BytesIO()
    np.savez(npz, **arrays("core/column"))
    shards = {f"/{name}.safetensors": as_safetensors({name: a}) for name, a in arrays("core/state-dict").items()}
    plan = {
        "core/one-tensor": ("pass", {"write": {"": as_safetensors({"weight": MATRIX})}}),
        "core/column": ("pass", {"write": {".npz": npz.getvalue().hex()}}),
        "core/state-dict": ("pass", {"write": shards}),
        "core/nested-dicts": ("pass", {"write": {"": as_safetensors(arrays("core/nested-dicts"))}}),
        "core/root-list": ("skipped", {"write": {}}),
        "core/offset": ("dropped", {"write": {}}),
        "core/scalar": ("crash", {"write": {"": b"unreadable".hex()}}),
        "core/empty": ("refused", {"status": 1}),
    }
    write_script(corpus, {case: step for case, (_, step) in plan.items()}, otherwise={"status": 1})
    impl = "--impl=convert:" + python_command("scripted.py", "convert") + " {input} --out={output}"
    result = score(impl, "--reach=dicts", cases=plan, status=1)
    assert outcomes(result) == {case: outcome for case, (outcome, _) in plan.items()}
    assert request_for(corpus, "core/column")["output"].endswith(".safetensors")
    assert_has(result["declaration"], {"level": "tensors", "reach": "dicts"})
