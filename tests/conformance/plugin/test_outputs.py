"""No output replaces an input of the same command, or a read-only file."""

import os
import shutil
from pathlib import Path

import pytest

from ptformat_conformance.cli.main import main
from ptformat_conformance.model.corpus import cases_folder, frozen_corpus
from ptformat_inspector.atomic_write import require_replaceable, write_atomically
from tests.systems import needs_symlinks


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(frozen_corpus().case("core/column").path, "model.pt")
    shutil.copytree(frozen_corpus().case("bundles/shards").path, "sharded")
    os.link("model.pt", "hard.md")
    Path("finds").mkdir()
    for name in ("mylib.py", "known.txt", "kept.html", "finds/wrong-1.json", "finds/wrong-1.pt"):
        Path(name).write_text("# mine\n")
    Path("kept.html").chmod(0o444)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("options", "why"),
    [
        (["--files=model.pt", "--score-json=sharded/../model.pt"], "an input"),
        (["--files=model.pt", "--trace-adapter=hard.md"], "an input"),
        (["--files=model.pt", "--report=hard.md"], "an input"),
        (["--files=known.txt", "--known-failures=known.txt", "--update-known-failures"], "an input"),
        (["--files=sharded/*.json", "--trace-adapter=SHARD"], "an input"),
        (["--files=sharded", "--score-json=SHARD"], "an input"),
        (["--known-failures=known.txt", "--score-json=known.txt"], "an input"),
        (["--fuzz-replay=finds/wrong-1.json", "--trace-adapter=finds/wrong-1.pt"], "an input"),
        (["--fuzz-replay=finds", "--score-json=finds/wrong-1.json"], "an input"),
        (["--impl=mylib:load", "--trace-adapter=mylib.py"], "an input"),
        (["--impl=mylib.py", "--score-json=mylib.py"], "an input"),
        (["--impl=cmd:python mylib.py", "--trace-adapter=mylib.py"], "an input"),
        (["--trace-adapter=kept.html"], "read-only"),
        (["--report=kept.html"], "read-only"),
        (["--score-json=new.md", "--report=./new.md"], "names the same file"),
    ],
)
def test_a_run_is_refused_before_it_writes(run, options, why):
    shard, before = str(min(Path("sharded").glob("*.bin"))), contents()
    ran = run("--impl=reference", *(option.replace("SHARD", shard) for option in options), cases=[])
    assert (ran.status, why in ran.output, contents() == before) == (pytest.ExitCode.USAGE_ERROR, True, True)


def test_a_folder_stands_for_the_files_in_it():
    with pytest.raises(OSError, match="an input"):
        require_replaceable(frozen_corpus().case("core/column").path, [cases_folder()])


def test_nothing_is_written_over_a_read_only_file():
    with pytest.raises(OSError, match="read-only"):
        write_atomically(Path("kept.html"), "new")


@needs_symlinks
def test_a_report_does_not_replace_its_score_file(run, fake, capsys):
    run(fake())
    Path("link.html").symlink_to("score.json")
    before = contents()
    for output, why in (("score.json", "an input"), ("link.html", "an input"), ("kept.html", "read-only")):
        assert main(["report", "score.json", "--format=html", "-o", output]) == 2
        assert (why in capsys.readouterr().err, contents() == before) == (True, True)
