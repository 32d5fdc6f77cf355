"""A case as a recipe describes it, and freezing it into corpus/cases."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ptformat_conformance.model.corpus import Case, Corpus, Json, cases_folder
from ptformat_inspector.atomic_write import write_atomically
from ptformat_inspector.json_text import readable_json
from recipes.lock import Content, Lock, Locked, content_at, remove, seal


@dataclass(frozen=True)
class Draft:
    """The fields are those of schemas/case.json. `rules` and `tags` are separated by spaces."""

    id: str
    description: str
    profile: str
    rules: str
    content: Content
    expect: Json | None
    container: str = "checkpoint"
    verdict: str = "load"
    tags: str = ""
    reason: str | None = None
    twin: str | None = None
    root_key: str | None = None
    suffix: str = ".pt"
    entry: str | None = None
    resource: str | None = None
    writer: str | None = None
    synthesised: str | None = None
    read_by: str | None = None
    varies: bool = False
    """The writer's output differs from run to run, so the frozen bytes stay while the expectation does."""

    @property
    def data(self) -> bytes:
        assert isinstance(self.content, bytes)
        return self.content

    def changed(self, id: str, description: str, rules: str, content: Content, how: str) -> "Draft":
        """Another file with the same value. `how` goes into the provenance."""
        synthesised = f"{self.synthesised or ''} {how}".strip()
        return replace(self, id=id, description=description, rules=rules, content=content, synthesised=synthesised)

    def broken(self, id: str, description: str, rules: str, content: Content, how: str) -> "Draft":
        """A reject case, with this one as its twin."""
        faulty = self.changed(id, description, rules, content, how)
        return replace(faulty, verdict="reject", twin=self.id, expect=None, read_by=None)

    def either(self, reason: str) -> "Draft":
        return replace(self, verdict="either", reason=reason)


def freeze(recipe: str, drafts: Iterable[Draft], root: Path | None = None) -> int:
    """Write a recipe's cases, and remove those that it no longer makes. If that would break the lock, do nothing."""
    lock, made = Lock(root or cases_folder()), list(drafts)
    corpus, identifiers = Corpus(lock.root), {draft.id for draft in made}
    if len(identifiers) != len(made):
        raise ValueError(f"{recipe} uses an id twice")
    frozen = [_frozen(draft, recipe, corpus, lock) for draft in made]
    gone = [c for c in corpus.cases() if c.data["provenance"]["recipe"] == recipe and c.id not in identifiers]
    for case in gone:
        if case.id in lock.cases:
            raise Locked(f"{recipe} no longer makes {case.id}, which is released: withdraw it first")
    if not identifiers <= lock.cases.keys():
        lock.open_next_version()
    for case, content in frozen:
        if content != content_at(case.path):
            case.data.pop("torch", None)  # It was recorded for other bytes.
            remove(case.path)
            for name, data in ({".": content} if isinstance(content, bytes) else content).items():
                write_atomically(case.path / name, data)
        write_atomically(lock.root / f"{case.id}.json", readable_json(case.data) + "\n")
    for case in gone:
        remove(case.path)
        remove(lock.root / f"{case.id}.json")
    return len(made)


def _frozen(draft: Draft, recipe: str, corpus: Corpus, lock: Lock) -> tuple[Case, Content]:
    """The case and its input, as they are to be written."""
    target = corpus.root / (draft.id + (draft.suffix if isinstance(draft.content, bytes) else ""))
    old = corpus.case(draft.id).data if draft.id in corpus.ids else {}
    if old and old["provenance"]["recipe"] != recipe:
        raise ValueError(f"{draft.id} already belongs to {old['provenance']['recipe']}")
    if draft.id in corpus.withdrawn:
        raise Locked(f"{recipe} makes {draft.id}, which was withdrawn: leave it out, or give it a new id")
    provenance = {"recipe": recipe, "writer": draft.writer, "synthesised": draft.synthesised, "read_by": draft.read_by}
    case = _given(
        {
            "format": 1,
            "id": draft.id,
            "description": draft.description,
            "profile": draft.profile,
            "verdict": draft.verdict,
            "reason": draft.reason,
            "rules": draft.rules.split(),
            "tags": sorted(set(draft.tags.split())),
            "since": lock.since.get(draft.id, lock.version + 1),
            "container": draft.container,
            "input": _given({"path": target.name, "entry": draft.entry, "resource": draft.resource}),
            "root_key": draft.root_key,
            "twin": draft.twin,
            "provenance": _given(provenance),
            "torch": old.get("torch"),
            "expect": draft.expect,
        }
    )
    same_case = all(old.get(key) == case.get(key) for key in ("expect", "verdict", "input"))
    content = (content_at(target) if draft.varies and same_case else None) or draft.content
    if draft.id in lock.cases and seal(case, content) != lock.cases[draft.id]:
        raise Locked(f"{recipe} changes the input, profile or verdict of {draft.id}, which is released: use a new id")
    return Case(case, target.parent), content


def _given(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
