"""What is derived, and from what."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from derived import figures, runs
from derived.digests import corpus_digest, digest, source_digest
from derived.passages import Passage, filled_in
from derived.runs import PROJECT
from derived.things import Recomputed, Stamped, Stamps, Thing
from ptformat_conformance.cli import case_index
from ptformat_conformance.diagnosis import feature_table
from ptformat_conformance.drivers import bundled
from ptformat_conformance.generator.writer_cases import writer_corpus
from ptformat_conformance.model.corpus import Corpus, cases_folder, frozen_corpus, read_json
from ptformat_conformance.model.feature_table import PATH as FEATURE_TABLE
from ptformat_conformance.reports import published_rows
from ptformat_inspector.json_text import readable_json
from ptformat_inspector.tolerant_reading import read_tolerantly
from ptformat_inspector.torch_releases import torch_release
from recipes import crosscheck, records, releases
from specification.figures import FIGURES
from specification.generated import regenerated
from specification.rules import SPEC, read_chapters, read_rules

STAMPS = Stamps(Path(__file__).with_name("stamps.json"))
REFERENCE_ROW = "reference"


def everything() -> list[Thing]:
    """Each comes after what it needs: the runner quotes the rules, and the pages quote all the rest."""
    return [
        Recomputed("rules", cases_folder() / "rules.json", _rules_text),
        Recomputed("index", cases_folder() / "index.json", _index_text),
        *map(release_record, releases.recorded()),
        *map(_chapter, [*sorted(SPEC.glob("*.md")), PROJECT / "docs" / "library.md"]),
        *(Recomputed(f"drawings/{name}", SPEC / "figures" / f"{name}.svg", draw) for name, draw in FIGURES.items()),
        Stamped("torch-records", STAMPS, _torch_sources, runs.record_torch, _torch_records),
        Recomputed("feature-table", FEATURE_TABLE, _feature_table_text),
        *map(_row, [REFERENCE_ROW, *bundled.names()]),
        *(_row(f"{name}@{releases.NEWEST}") for name in _modes_of_torch() if releases.NEWEST != releases.BASE),
        *(_row(name, "writer") for name in [REFERENCE_ROW, *bundled.names("writer")]),
        Stamped("coverage", STAMPS, _coverage_sources, runs.measure_coverage),
        _page("README.md", lambda: figures.readme(_corpus_now(), published_rows.rows())),
        _page("docs/corpus.md", lambda: figures.corpus_page(_corpus_now())),
        _page("docs/measurements.md", lambda: figures.measurements(_corpus_now(), STAMPS.figures("coverage"))),
    ]


def _corpus_now() -> Corpus:
    """With the rules and torch's records as this run has left them."""
    return Corpus(cases_folder())


@cache
def _cases() -> str:
    return corpus_digest(frozen_corpus())


def _coverage_sources() -> object:
    return [_cases(), source_digest(PROJECT / "reference/ptformat")]


def _rules_text() -> str:
    return readable_json({"format": 1, "rules": read_rules(read_chapters())}) + "\n"


def _index_text() -> str:
    return case_index.index_text(frozen_corpus(), frozen_corpus().cases(), most_data=case_index.COMPACT)


def _feature_table_text() -> str:
    listed = filter(feature_table.is_listed, frozen_corpus().cases())
    return feature_table.table_text((case, read_tolerantly(case.entry, case.resource)) for case in listed)


def _torch_sources() -> object:
    modes = {case.id: crosscheck.modes(case) for case in frozen_corpus().cases()}
    loaders = [PROJECT / "corpus/recipes/torch_loader.py", *sorted(PROJECT.glob("conformance/adapters/torch-*/*.py"))]
    return [_cases(), modes, releases.BASE, *map(source_digest, loaders)]


def release_record(release: str) -> Stamped:
    def sources() -> object:
        return [_torch_sources(), source_digest(Path(records.__file__))]

    def outcomes() -> object:
        return records.path_of(release).exists() and records.read(release)

    return Stamped(f"torch/{release}", STAMPS, sources, partial(runs.record_release, release), outcomes)


def _modes_of_torch() -> list[str]:
    """Those that the newest release has."""
    modes = [name for name in bundled.names() if name.partition("-")[0] == "torch"]
    return [name for name in modes if name != "torch-jit" or torch_release(releases.NEWEST).jit_load]


def _torch_records() -> object:
    return {case.id: case.data.get("torch") for case in _corpus_now().cases()}


@cache
def _writer_cases() -> str:
    return digest([[case.id, case.data["input"], case.expect] for case in writer_corpus().cases()])


def _row(name: str, subject: str = "loader") -> Stamped:
    def sources() -> object:
        cases = _writer_cases() if subject == "writer" else _cases()
        if name == REFERENCE_ROW:
            return cases
        # An adapter's folder pins what it adapts, unless that is torch.
        release = releases.BASE if bundled.description(name, subject)["toolchain"] in ("torch", "libtorch") else None
        adapter, _, later = name.partition("@")
        return [cases, source_digest(bundled.adapters_folder() / adapter), later or release]

    def outcomes() -> object:
        path = published_rows.results_folder(subject) / f"{name}.json"
        row = read_json(path) if path.exists() else None
        if row is None:
            return None
        by_case = {case: entry["outcome"] for case, entry in row["cases"].items()}
        return [row["impl"], row["corpus"], by_case | row.get("withheld", {})]

    place, options = ("results/writers", ["--writers"]) if subject == "writer" else ("results", [])
    return Stamped(f"{place}/{name}", STAMPS, sources, partial(runs.score_row, name, *options), outcomes)


def _chapter(path: Path) -> Recomputed:
    return Recomputed(f"chapters/{path.stem}", path, lambda: regenerated(path.read_text("utf-8")))


def _page(name: str, passages: Callable[[], list[Passage]]) -> Recomputed:
    path = PROJECT / name
    return Recomputed(f"figures/{name}", path, lambda: filled_in(path.read_text("utf-8"), passages()))
