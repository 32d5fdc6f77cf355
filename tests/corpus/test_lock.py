"""A released case keeps its id, input, profile and verdict, and a released rule its id."""

import hashlib
import json
import shutil
from dataclasses import replace

import pytest

from ptformat_conformance.model.corpus import Corpus, cases_folder, frozen_corpus, read_json
from ptformat_conformance.model.selection import BadSelection, Selection
from recipes.drafts import Draft, freeze
from recipes.lock import Lock, Locked, content_at

RELEASED = {
    "1.json": "7693757f1516a5c0f5517a57a7a37652db5573d4437cd612b80886a97e02c101",
    "2.json": "867b28d830646ed0d8d773a22cc9398a6818554f5e3152b4f99e3f96a55bee87",
    "3.json": "3829569ec17cf27015352348aa242ec7e8f6db93d62aef6f60fb35c45b9f7264",
}
VALID = Draft("core/valid", "Valid.", "core", "zip.prefix", b"valid", {"tensors": []})
FAULTY = VALID.broken("core/faulty", "Faulty.", "zip.prefix", b"faulty", "Edited.")
FOLDER = replace(VALID, id="core/folder", content={"index": b"index", "shard": b"shard"}, entry="index")
DRAFTS = [VALID, FAULTY, FOLDER]


def test_the_corpus_keeps_all_that_was_released():
    lock = Lock(cases_folder())
    assert list(lock.breaches()) == []
    assert {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in lock.folder.iterdir()} == RELEASED


@pytest.fixture
def root(tmp_path):
    """Three cases, released as corpus 1."""
    root = tmp_path / "cases"
    root.mkdir()
    shutil.copy(cases_folder() / "rules.json", root)
    (root / "corpus.json").write_text(json.dumps({"version": 1, "profiles": frozen_corpus().profiles, "withdrawn": {}}))
    freeze("recipe.py", DRAFTS, root)
    Lock(root).release()
    assert list(Lock(root).breaches()) == []
    return root


def edit(path, **fields):
    path.write_text(json.dumps(read_json(path) | fields))


def add_by_hand(root, name, **fields):
    shutil.copy(root / "core/valid.json", root / f"core/{name}.json")
    edit(root / f"core/{name}.json", id=f"core/{name}", **fields)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda root: (root / "core/valid.pt").write_bytes(b"vblid"), "core/valid"),
        (lambda root: (root / "core/valid.pt").unlink(), "core/valid"),
        (lambda root: (root / "core/valid.json").unlink(), "core/valid"),
        (lambda root: edit(root / "core/valid.json", verdict="either"), "core/valid"),
        (lambda root: edit(root / "core/valid.json", profile="zip"), "core/valid"),
        (lambda root: edit(root / "core/valid.json", since=2), "core/valid"),
        (lambda root: edit(root / "core/valid.json", input={"path": "valid.pt", "resource": "x"}), "core/valid"),
        (lambda root: (root / "core/folder/shard").rename(root / "core/folder/other"), "core/folder"),
        (lambda root: (root / "core/folder/.more").touch(), "core/folder"),
        (lambda root: edit(root / "rules.json", rules={}), "the rule "),
        (lambda root: edit(root / "corpus.json", withdrawn={"core/valid": "Wrong."}), "cannot be used again"),
        (lambda root: edit(root / "corpus.json", version=3), "cannot be 3"),
        (lambda root: add_by_hand(root, "new"), "since 1, not 2"),
        (lambda root: add_by_hand(root, "new", since=2), "need the version 2"),
    ],
)
def test_a_change_by_hand_is_a_breach(root, change, named):
    change(root)
    assert named in next(Lock(root).breaches())


@pytest.mark.parametrize(
    "last",
    [
        [],
        [replace(FOLDER, content={"index": b"index", "shard": b"other"})],
        [replace(FOLDER, profile="zip")],
        [FOLDER.either("Odd.")],
        [replace(FOLDER, entry="shard")],
    ],
)
def test_a_recipe_that_breaks_the_lock_writes_nothing(root, last):
    before = content_at(root)
    with pytest.raises(Locked, match="core/folder"):
        freeze("recipe.py", [replace(VALID, id="core/new"), replace(VALID, description="New."), FAULTY, *last], root)
    assert content_at(root) == before


def test_bytes_that_vary_stay_as_released(root):
    before = content_at(root)
    freeze("recipe.py", [replace(VALID, content=b"other", varies=True), FAULTY, FOLDER], root)
    assert content_at(root) == before


def test_a_new_case_goes_into_the_next_version_and_is_free_until_that_is_released(root):
    new = replace(VALID, id="core/new")
    freeze("recipe.py", [*DRAFTS, new, replace(new, id="core/dropped")], root)
    freeze("recipe.py", [*DRAFTS, new.either("Odd.")], root)
    corpus = Corpus(root)
    assert (corpus.version, [case.data["since"] for case in corpus.cases()]) == (2, [1, 1, 2, 1])
    assert [case for case in read_json(Lock(root).release())["cases"] if not case.startswith("scale/")] == ["core/new"]
    with pytest.raises(Locked, match="core/new"):
        freeze("recipe.py", [*DRAFTS, new], root)
    with pytest.raises(Locked, match="released already"):
        Lock(root).release()


def test_a_withdrawn_case_leaves_its_reason_and_its_id_is_never_used_again(root):
    Lock(root).withdraw(["core/folder"], "torch reads it otherwise.")
    corpus = Corpus(root)
    assert (corpus.version, corpus.withdrawn) == (2, {"core/folder": "torch reads it otherwise."})
    assert not list(root.glob("core/folder*")) and list(Lock(root).breaches()) == []
    with pytest.raises(Locked, match="was withdrawn"):
        freeze("recipe.py", DRAFTS, root)
    assert [case.id for case in Selection(["core/folder", "core/valid"]).cases(corpus)] == ["core/valid"]
    with pytest.raises(BadSelection, match="torch reads it otherwise"):
        Selection(["core/folder"]).cases(corpus)


@pytest.mark.parametrize(
    ("case", "reason", "refusal"),
    [("core/valid", "Wrong.", "twin of core/faulty"), ("core/folder", " ", "a reason"), ("core/x", "Wrong.", "no rel")],
)
def test_a_withdrawal_that_is_not_whole_is_refused(root, case, reason, refusal):
    before = content_at(root)
    with pytest.raises(Locked, match=refusal):
        Lock(root).withdraw([case], reason)
    assert content_at(root) == before
