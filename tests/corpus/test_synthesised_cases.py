"""The synthesised cases are what their recipes make, and leave out no opcode."""

import importlib
import pickletools
from pathlib import Path

import pytest

import recipes.synthesised
from ptformat_conformance.model.corpus import frozen_corpus

FOLDER = Path(recipes.synthesised.__file__).parent
RECIPES = [path.stem for path in sorted(FOLDER.glob("*.py")) if "\ndef cases(" in path.read_text(encoding="utf-8")]
ALWAYS_REFUSED = {"EXT1", "EXT2", "EXT4", "NEXT_BUFFER", "PERSID", "BINPERSID"}


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_makes_the_frozen_cases_again(recipe):
    corpus = frozen_corpus()
    drafts = list(importlib.import_module(f"recipes.synthesised.{recipe}").cases())
    own = [case.id for case in corpus.cases() if case.data["provenance"]["recipe"] == f"synthesised/{recipe}.py"]
    assert sorted(own) == sorted(draft.id for draft in drafts)
    for draft in drafts:
        case = corpus.case(draft.id)
        assert (case.verdict, case.expect) == (draft.verdict, draft.expect or {}), draft.id
        if not draft.varies:
            files = {".": draft.content} if isinstance(draft.content, bytes) else draft.content
            assert all((case.path / name).read_bytes() == data for name, data in files.items()), draft.id


@pytest.mark.filterwarnings("ignore:invalid escape")
def test_every_opcode_is_in_a_bare_pickle():
    found = {"load": set(), "reject": set()}
    for case in frozen_corpus().cases():
        if case.profile == "bare-pickle" and case.verdict in found:
            try:
                for opcode, _, _ in pickletools.genops(case.path.read_bytes()):
                    found[case.verdict].add(opcode.name)
            except ValueError:
                continue
    assert {opcode.name for opcode in pickletools.opcodes} - found["load"] == ALWAYS_REFUSED
    assert found["reject"] >= ALWAYS_REFUSED
