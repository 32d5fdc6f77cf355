"""What the suite adds to the text of `ptformat explain`: a file's features, and the forecast for each loader."""

from collections.abc import Iterator

from ptformat_conformance.diagnosis.forecast import MISREADS, READS, REFUSES, UNKNOWN
from ptformat_conformance.model.corpus import Json
from ptformat_inspector.cli.paragraphs import joined, paragraph, wrapped
from ptformat_inspector.features import describe

SHOWN_ELSEWHERE = ("container", "wrapper", "global")


def forecast_lines(report: Json, verbose: bool) -> Iterator[str]:
    loaders = report["loaders"]
    if verbose:
        yield from feature_lines(report["features"])
        if loaders:
            yield from ["", "Forecast, from what is known of torch and from each other loader's published results:"]
            yield from loader_lines(loaders)
    elif misreading := [loader for loader in loaders if loader["forecast"] == MISREADS]:
        yield from ["", "These other loaders would probably give wrong or missing tensors, with no error:"]
        width = max(len(loader["name"]) for loader in misreading)
        for loader in misreading:
            blamed = joined((describe(name) for cause in loader["causes"] for name in cause["features"]), 3)
            yield from wrapped(
                f"  {loader['name']:{width}}  ", loader["reason"] or f"because of {blamed or 'its features'}"
            )


def feature_lines(features: list[Json]) -> Iterator[str]:
    if not features:
        return
    shown = [feature for feature in features if feature["id"].partition(":")[0] not in SHOWN_ELSEWHERE]
    opcodes = [feature for feature in shown if feature["id"].startswith("opcode:")]
    others = [feature for feature in shown if feature not in opcodes]
    unusual = [
        f"{f['description']} ({f['tensor']!r:.80})" if f["tensor"] else f["description"] for f in others if f["unusual"]
    ]
    if rare := joined(feature["id"].removeprefix("opcode:") for feature in opcodes if feature["unusual"]):
        unusual.append(f"opcodes: {rare}")
    yield from paragraph("Unusual", unusual or ["nothing"], most=100)
    yield from paragraph("Usual", ["; ".join(feature["description"] for feature in others if not feature["unusual"])])


def loader_lines(loaders: list[Json]) -> Iterator[str]:
    width = max(len(loader["name"]) for loader in loaders)
    for verdict in (MISREADS, REFUSES, READS, UNKNOWN):
        for loader in (loader for loader in loaders if loader["forecast"] == verdict):
            reasons = list(map(cause_words, loader["causes"]))
            if loader["reason"]:
                reasons = [loader["reason"]]
            elif verdict == UNKNOWN and reasons:
                reasons = [f"mixed results on {reasons[0]}"]
            elif verdict == UNKNOWN:
                reasons = [f"no result for {joined(map(describe, loader['untested']), 3) or 'files like it'}"]
            if verdict == READS and loader["beyond_reach"]:
                reasons = [f"but by default it skips {' or '.join(map(describe, loader['beyond_reach']))}"]
            yield from wrapped(f"  {loader['name']:{width}}  {verdict:10}", "; ".join(reasons[:3]))


def cause_words(cause: Json) -> str:
    features = " with ".join(map(describe, cause["features"])) or "files like it"
    return f"{features} ({', '.join(filter(None, [cause['rule'], 'as in ' + cause['case']]))})"
