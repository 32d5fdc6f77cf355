"""The commands as real processes: under caps, with closed or full streams, and ended by signals."""

import gzip
import io
import json
import os
import signal
import struct
import subprocess
import sys
import time
import zipfile

import numpy as np
import psutil
import pytest

import ptformat

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits, signals and /dev/full")

MIB = 1 << 20
PTFORMAT = [sys.executable, "-c", "import sys; from ptformat_conformance.cli.main import main; sys.exit(main())"]
# RLIMIT_DATA counts what is allocated, and not the files that are mapped.
CAPPED = """
import contextlib, io, json, os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy, ptformat
from ptformat_conformance.cli import explain, reduce
from ptformat_inspector.cli import check, convert
from ptformat_conformance.cli.main import main

def said(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(out):
        status = main(list(arguments))
    return [status, out.getvalue()[-2000:]]

in_use = int(open("/proc/self/status").read().partition("VmData:")[2].split()[0]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (in_use + (int(sys.argv[1]) << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
exec(sys.argv[2])
print(json.dumps(result))
"""
ONE = (
    b"ctorch._utils\n_rebuild_tensor_v2\n((Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nK\4tQK\0K\4\x85K\1\x85\x89"
    b"ccollections\nOrderedDict\n)RtR"
)


def capped(folder, mib, code, **options):
    command = [sys.executable, "-c", CAPPED, str(mib), code]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-1000:]
    return json.loads(done.stdout)


def text(length):
    return b"X" + struct.pack("<I", length) + b"x" * length


def checkpoint(body, method=zipfile.ZIP_STORED, storage=bytes(16), byteorder="little"):
    records = {"data.pkl": b"\x80\2" + body + b".", "data/0": storage, "byteorder": byteorder, "version": "3\n"}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method, compresslevel=1) as archive:
        for name, data in records.items():
            archive.writestr(f"m/{name}", data)
    return buffer.getvalue()


BOMBS = {
    "key of one text": (lambda: checkpoint(b"}(" + text(20_000) + b"2" * 10_000 + b"t" + ONE + b"s"), "'repeats'"),
    "name above many": (lambda: checkpoint(b"}" + text(40_000) + b"(" + ONE + b"2" * 4000 + b"ls"), "'repeats'"),
    "name of many steps": (
        lambda: checkpoint((b"}" + text(190)) * 150 + b"(" + ONE + b"2" * 9000 + b"l" + b"s" * 150),
        "'repeats'",
    ),
    "square of names": (lambda: checkpoint(b"((" + ONE + b"2" * 450 + b"l" + b"2" * 450 + b"l"), "'repeats'"),
    "deflated lists": (lambda: checkpoint(b"(" + b"]" * 1_000_000 + b"l", zipfile.ZIP_DEFLATED), "'inflated_bytes'"),
    "gzipped lists": (lambda: gzip.compress(b"\x80\2(" + b"]" * 5_000_000 + b"l.", 6), "'inflated_bytes'"),
}


def test_every_command_refuses_a_bomb_by_a_named_limit(tmp_path):
    for name, (make, _) in BOMBS.items():
        (tmp_path / name).write_bytes(make())
    commands = [["ls"], ["check"], ["explain"], ["convert", "-o", "out.pt"], ["reduce", "-o", "out.pt"]]
    results = capped(tmp_path, 128, f"result = {{n: [said(*c, n) for c in {commands}] for n in {list(BOMBS)}}}")
    for name, (_, limit) in BOMBS.items():
        assert [(status, limit in words) for status, words in results[name]] == [(1, True)] * 5, (name, results[name])


def test_one_long_name_does_not_widen_every_row(tmp_path, run):
    tensor = np.ones(1, "f4")
    ptformat.save({"x" * 40_000: tensor} | dict.fromkeys(map(str, range(4000)), tensor), tmp_path / "model.pt")
    status, out, _ = run("ls", tmp_path / "model.pt")
    assert (status, "x" * 40_000 in out, len(out) < 200_000) == (0, True, True)


@pytest.mark.parametrize(("storage", "byteorder"), [("FloatStorage", "big"), ("QUInt4x2Storage", "little")])
def test_a_view_costs_its_own_size_and_not_its_storages(tmp_path, storage, byteorder):
    count, rows = 2 * MIB, 64
    data = np.arange(count, dtype=">f4") if byteorder == "big" else np.arange(count).astype("u1")
    identifier = b"(Vstorage\nctorch\n%b\nV0\nVcpu\nI%d\ntQ" % (storage.encode(), count)
    columns = (
        b"ctorch._utils\n_rebuild_tensor\n(%bI%d\n(I%d\nt(I%d\nttR" % (identifier, at, rows, count // rows + 2)
        for at in range(60)
    )
    (tmp_path / "views.pt").write_bytes(checkpoint(b"(%bl" % b"".join(columns), 0, data.tobytes(), byteorder))
    code = "kept = [t.numpy() for t in ptformat.load('views.pt')]; result = kept[5].astype(int).tolist()"
    places = 5 + np.arange(rows) * (count // rows + 2)
    assert capped(tmp_path, 24, code) == (places if byteorder == "big" else places // 2 % 256 >> 4).tolist()


def test_a_shard_is_read_once_however_it_is_spelled(tmp_path):
    names = [f"t{number}" for number in range(300)]
    ptformat.save({name: np.ones(700, "f4") for name in names}, tmp_path / "shard.bin")
    index = {name: "./" * (number % 20) + ".//" * (number // 20) + "shard.bin" for number, name in enumerate(names)}
    (tmp_path / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": index}))
    status, words = capped(tmp_path, 16, "result = said('ls', '.')")
    assert (status, words.splitlines()[-1]) == (0, "300 tensors, 210,000 elements")


@pytest.mark.slow
def test_more_shards_than_descriptors_are_read(tmp_path):
    for number in range(100):
        array = np.zeros(MIB + 1, "u1")
        array[-1] = number
        ptformat.save({f"t{number}": array}, tmp_path / f"{number}.bin", container=["legacy", "checkpoint"][number % 2])
    index = {"weight_map": {f"t{number}": f"{number}.bin" for number in range(100)}}
    (tmp_path / "pytorch_model.bin.index.json").write_text(json.dumps(index))
    code = """
resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80))
statuses = [said(*command, ".")[0] for command in (["ls"], ["check"], ["explain"], ["convert", "-o", "/dev/null"])]
arrays = [tensor.numpy() for tensor in ptformat.load(".").values()]
result = [statuses, [int(array[-1]) for array in arrays]]
"""
    assert capped(tmp_path, 256, code) == [[0] * 4, list(range(100))]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "large.pt"
    ptformat.save({"w": np.zeros(96 * MIB, "u1")}, path)
    yield path
    path.unlink()


@pytest.mark.slow
def test_a_pipe_is_not_held_in_memory(tmp_path, large):
    code = f"""
import subprocess
result = []
for command in (["check"], ["reduce", "-o", "small.pt"], ["explain"]):
    with subprocess.Popen(["cat", {str(large)!r}], stdout=subprocess.PIPE) as cat:
        sys.stdin = io.TextIOWrapper(cat.stdout)
        result.append(said(*command, "-")[0])
"""
    assert capped(tmp_path, 80, code) == [0, 0, 0]


def test_a_full_disk_is_blamed_and_not_the_input(tmp_path):
    (tmp_path / "temporary").mkdir()
    ptformat.save({"w": np.ones(9000)}, tmp_path / "model.pt")
    code = """
sys.dont_write_bytecode = True  # It would be cut short, and break later imports.
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
import io
sys.stdin = io.TextIOWrapper(io.BufferedReader(io.BytesIO(bytes(40 << 20))))
commands = [["ls", "-"], ["check", "-"], *([name, "model.pt", "-o", "out.pt"] for name in ("convert", "reduce"))]
commands += [["convert", "model.pt", "-o", "/dev/full"], ["export", "vendored", "--profile", "core"]]
result = [said(*command) for command in commands]
"""
    results = capped(tmp_path, 256, code, env=os.environ | {"TMPDIR": str(tmp_path / "temporary")})
    places = [tmp_path / "temporary"] * 2 + ["out.pt", "out.pt", "/dev/full", tmp_path / "vendored"]
    assert [(status, words.split(": ")[1]) for status, words in results] == [(2, str(place)) for place in places]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.pt", "temporary"]


@pytest.mark.parametrize("command", ["check", "explain"])
def test_the_status_is_true_when_the_reader_has_left(tmp_path, command):
    (tmp_path / "bad.pt").write_bytes(checkpoint(ONE, storage=bytes(12)))
    read_end, write_end = os.pipe()
    os.close(read_end)
    done = subprocess.run([*PTFORMAT, command, tmp_path / "bad.pt"], stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        ("ls model.pt >&-", 2, "ptformat: standard output: it is closed\n"),
        ("check - <&-", 2, "ptformat: standard input: it is closed\n"),
        ("ls model.pt >/dev/full", 2, "ptformat: standard output: No space left on device\n"),
        ("check model.pt >/dev/null 2>&-", 0, ""),
        ("ls missing.pt 2>&-", 2, ""),
    ],
)
def test_a_closed_or_full_stream_is_named(tmp_path, words, status, complaint):
    ptformat.save({"w": np.ones(1)}, tmp_path / "model.pt")
    done = subprocess.run(["sh", "-c", f'"$@" {words}', "sh", *PTFORMAT], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (status, "", complaint)


def test_reduce_leaves_no_copy_and_no_loader_when_it_is_ended(tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    ptformat.save({"w": np.ones(100_000, "f4")}, tmp_path / "private.pt")
    (tmp_path / "slow.py").write_text(
        "import os, time, ptformat\n"
        "def load(path):\n"
        "    if os.path.getsize(path) > 100_000:\n"
        "        open('busy', 'w').close()\n"
        "        time.sleep(60)\n"
        "    return ptformat.load(path)\n"
    )
    arguments = ["reduce", "private.pt", "-o", "small.pt", "--impl=slow.py"]
    with subprocess.Popen(
        [*PTFORMAT, *arguments], cwd=tmp_path, env=os.environ | {"TMPDIR": str(temporary)}
    ) as process:
        while not (tmp_path / "busy").exists() and process.poll() is None:
            time.sleep(0.02)
        loaders = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGHUP)
    assert loaders
    assert (process.returncode, psutil.wait_procs(loaders, 5)[1], [*temporary.iterdir()]) == (-signal.SIGHUP, [], [])


def test_save_leaves_no_temporary_file_when_it_is_ended(tmp_path):
    (tmp_path / "model.pt").write_bytes(b"old")
    storage = "ptformat.Storage('uint8', 1, 'cpu', lambda: signal.raise_signal(signal.SIGTERM))"
    script = f"import signal, ptformat; ptformat.save({storage}, 'model.pt')"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGTERM
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"model.pt": b"old"}
