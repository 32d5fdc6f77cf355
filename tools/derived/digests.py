"""Digests of what a derived thing is made from. They are the same in every checkout."""

import hashlib
import json
from pathlib import Path

from ptformat_conformance.model.corpus import Corpus
from recipes.lock import content_at, seal


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def corpus_digest(corpus: Corpus) -> str:
    """Of what can change a loader's outcomes or its row. Descriptions, rules, tags and torch's records cannot."""
    cases = {
        case.id: [seal(case.data, content_at(case.path)), case.data.get("twin"), case.data.get("root_key"), case.expect]
        for case in corpus.cases()
    }
    return digest([corpus.version, corpus.default_profiles, cases])


def source_digest(source: Path) -> str:
    """Of a file, or of a folder without its caches and hidden files."""
    texts = {}
    for path in source.rglob("*") if source.is_dir() else [source]:
        name = path.relative_to(source)
        if not path.is_dir() and not any(part.startswith((".", "__pycache__")) for part in name.parts):
            texts[name.as_posix()] = path.read_text("latin-1")  # As text, since Git may convert line ends.
    return digest(texts)
