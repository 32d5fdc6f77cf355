"""Output that is not UTF-8: whatever is redirected on Windows, and an ASCII locale elsewhere."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import ptformat
from ptformat_conformance.cli.main import main

NAME = "gewicht-\xe4\u91cd\U0001f600"
SPELLED = {"ascii": r"gewicht-\xe4\u91cd\U0001f600", "cp1252": "gewicht-\xe4" + r"\u91cd\U0001f600"}


@pytest.fixture(params=SPELLED)
def encoding(request):
    return request.param


@pytest.fixture
def printed(encoding, monkeypatch):
    def printed(action, *arguments):
        stream = io.TextIOWrapper(io.BytesIO(), encoding, newline="\r\n")
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stream)
            action(*arguments)
        stream.flush()
        return stream.buffer.getvalue()

    return printed


def test_a_run_keeps_its_lines_and_its_table(run, fake, printed, encoding):
    lines = printed(run, fake("wrong@core/column"), f"--impl-name={NAME}").decode(encoding).splitlines()
    head = next(at for at, line in enumerate(lines) if line.split()[:2] == ["profile", "wrong"])
    assert (set(lines[head + 1]), lines[head + 2].split()) == ({"-"}, ["core", "1", "3", "3/4", "75%"])
    assert any(line.startswith(f"{SPELLED[encoding]} 1.2 on corpus") for line in lines)


def test_a_command_spells_out_what_the_encoding_lacks(tmp_path, printed, encoding):
    file = str(tmp_path / "model.pt")
    ptformat.save({NAME: np.zeros(2, "f4")}, file)
    assert SPELLED[encoding] in printed(main, ["ls", file]).decode(encoding)
    assert json.loads(printed(main, ["ls", "--json", file]))[0]["name"] == NAME
    assert json.dumps(NAME) in printed(main, ["dump", file]).decode("ascii")


def test_a_report_is_the_same_bytes_on_stdout_as_in_a_file(run, fake, printed):
    run(fake(), f"--impl-name={NAME}")
    for kind in ("html", "markdown", "junit"):
        main(["report", "score.json", f"--format={kind}", "-o", "report"])
        assert printed(main, ["report", "score.json", f"--format={kind}"]) == Path("report").read_bytes()
    assert NAME.encode() in printed(main, ["compare", "score.json", "score.json", "--format=markdown"])
