"""No command gives out damaged data, or data from a file that has changed, as if it were sound."""

import json
import os

import numpy as np
import pytest

import ptformat
from ptformat_inspector import checking
from ptformat_inspector.accounting.account import Account
from ptformat_inspector.cli.main import main

WEIGHT = np.arange(1 << 19, dtype="<f4")
READERS = [["ls", "--sha256"], ["dump"], ["convert", "-o", "out.pt"], ["convert", "-o", "out.safetensors"]]


@pytest.fixture
def sound(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ptformat.save({"w": WEIGHT}, "model.pt")
    return tmp_path / "model.pt"


@pytest.fixture
def damaged(sound):
    sound.write_bytes(sound.read_bytes().replace(WEIGHT[-2:].tobytes(), bytes(8)))


@pytest.mark.parametrize("command", READERS)
def test_a_wrong_crc_stops_whatever_reads_the_data(damaged, capsys, command):
    assert main([*command, "model.pt"]) == 1
    printed = capsys.readouterr()
    assert (printed.out, os.listdir()) == ("", ["model.pt"])
    assert "--ignore-crc" in printed.err
    assert main([*command, "model.pt", "--ignore-crc"]) == 0


def test_a_plain_listing_reads_no_data(damaged):
    assert main(["ls", "model.pt"]) == 0


def test_explain_reports_the_damage_or_says_that_it_did_not_look(damaged, capsys, monkeypatch):
    assert main(["explain", "model.pt", "--json"]) == 1
    assert [error["rule"] for error in json.loads(capsys.readouterr().out)["errors"]] == ["zip.crc"]
    monkeypatch.setattr(checking, "QUICKLY_READ", 10)
    assert main(["explain", "model.pt"]) == 0
    assert "the weights were not read" in capsys.readouterr().out


@pytest.mark.parametrize("command", [READERS[0], *READERS[2:]])
def test_a_file_that_is_cut_short_meanwhile_is_named(sound, capsys, monkeypatch, command):
    listed = Account.__init__
    monkeypatch.setattr(Account, "__init__", lambda *args: listed(*args) or os.truncate(sound, 1000))
    assert main([*command, "model.pt"]) == 2
    assert "model.pt: the file has changed" in capsys.readouterr().err
    assert os.listdir() == ["model.pt"]
