"""Finds on disk: each is a case in the corpus's format, with a note that says how to replay it."""

from pathlib import Path

from ptformat_conformance.generator.files import TWIN_SUFFIX
from ptformat_conformance.generator.writer_cases import writer_case
from ptformat_conformance.model.corpus import Case, Corpus, Json, read_json
from ptformat_conformance.model.schemas import misfit


class BadFind(Exception):
    pass


def read_finds(path: Path, corpus: Corpus) -> list[tuple[Case, Case | None]]:
    """The find at `path`, or every find in that folder; each with its twin."""
    paths = [p for p in sorted(path.glob("*.json")) if not p.stem.endswith(TWIN_SUFFIX)] if path.is_dir() else [path]
    if not paths:
        raise BadFind(f"there is no failing input in {path}")
    finds = [_read(one, corpus) for one in paths]
    return [(case, _twin(case, corpus)) for case in finds]


def _for_writer(path: Path, data: Json) -> Case:
    """Make a writer's case from a find. Only its value is taken, so that it cannot say where a file is written."""
    value = data["expect"].get("value") if isinstance(data.get("expect"), dict) else None
    if problem := misfit(value, "sent.json") if isinstance(value, dict) else "it has no value":
        raise BadFind(f"{path} is not a case: {problem}")
    return writer_case(f"fuzz/{path.stem}", str(data.get("description", "")), "", value)


def _twin(case: Case, corpus: Corpus) -> Case | None:
    if "twin" not in case.data:
        return None
    twin = _read(case.folder / f"{Path(case.data['twin']).name}.json", corpus)
    if not twin.expect:
        raise BadFind(f"the twin of {case.id} has no expectation")
    return twin


def _read(path: Path, corpus: Corpus) -> Case:
    try:
        data = read_json(path)
    except OSError as error:
        raise BadFind(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise BadFind(f"{path} is not JSON; name the .json file of a failing input, or its folder") from None
    if not isinstance(data, dict) or data.get("format") != 1:
        raise BadFind(f"{path} is not a case of format 1")
    if (subject := data.get("subject", "loader")) != corpus.subject:
        raise BadFind(f"{path} is a failing input for a {subject!s:.20}, and not for a {corpus.subject}")
    if subject == "writer":
        return _for_writer(path, data)
    if problem := misfit(data, "case.json"):
        raise BadFind(f"{path} is not a case: {problem}")
    case = Case(data, path.parent)
    if not case.entry.exists():
        raise BadFind(f"the input of {path} is missing")
    if (
        not case.entry.resolve().is_relative_to(case.path.resolve())
        or case.path.resolve().parent != path.parent.resolve()
    ):
        raise BadFind(f"the input of {path} does not lie beside it")
    # A find may be older or newer than the rules that are installed.
    return Case(data | {"rules": [rule for rule in data["rules"] if rule in corpus.rules]}, path.parent)
