import sys

import pytest

from ptformat_inspector.cli.main import main


@pytest.fixture
def run(capsys):
    def run(*arguments):
        limit = sys.getrecursionlimit()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        sys.setrecursionlimit(limit)
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def file(tmp_path, monkeypatch):
    """Writes bytes to a file in the current folder, which is empty, and gives its name."""
    monkeypatch.chdir(tmp_path)

    def file(data, name="model.pt"):
        (tmp_path / name).write_bytes(data)
        return name

    return file
