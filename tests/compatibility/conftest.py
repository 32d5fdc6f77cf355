import pytest

from .user import PTFORMAT, Corpus, run


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "corpus"
    run(PTFORMAT, "export", folder)
    return Corpus(folder)
