"""An SVG badge: the corpus version, the profiles that matter most, the silent failures, and those on bad files."""

from collections.abc import Iterator

from ptformat_conformance.model.corpus import USER_FILES
from ptformat_conformance.reports.headline import Headline
from ptformat_conformance.reports.markup import tag, xml_document
from ptformat_conformance.reports.report import Report
from ptformat_conformance.reports.score_file import claimed, loader_name, percent

LETTER_WIDTH, MARGIN, HEIGHT = 6.3, 7, 20
GREY, RED, GREEN, AMBER = "#444d56", "#b42318", "#1a7f37", "#9a6700"


def _parts(headline: Headline) -> Iterator[tuple[str, str]]:
    score = headline.score
    corpus = f"ptformat corpus {score['corpus']}"
    if headline.of_writer:
        corpus += ", writer"
    yield "ptformat, own files" if USER_FILES in score["profiles"] else corpus, GREY
    # A run of some profiles says nothing of the others, so it names each of them.
    named = claimed(score) if score["partial"] else headline.leading
    perfect = all(counts["passed"] == counts["counted"] > 0 for counts in named.values()) and not headline.is_partial
    reads = ", ".join(f"{name} {percent(counts)}" for name, counts in named.items())
    label = reads or "nothing judged"
    yield f"{label} (partial)" if headline.is_partial else label, GREEN if perfect and reads else AMBER
    if misled := {kind: found.total() for kind, found in headline.misled.items()}:
        colour = RED if any(count for kind, count in misled.items() if kind != "rare") else AMBER
        counts = ", ".join(str(count) if headline.of_writer else f"{count} {kind}" for kind, count in misled.items())
        yield f"misleads: {counts}", colour if any(misled.values()) else GREEN
    if headline.of_writer:
        yield f"invalid: {headline.invalid}", RED if headline.invalid else GREEN
    if found := headline.bad_files:
        runs_code = found["ran"] or headline.is_unsafe_by_design
        colour = RED if runs_code else GREEN if found["pass"] == found.total() else AMBER
        safe = f"safe: {found['pass']}/{found.total()}"
        yield f"{safe}, runs code" if runs_code else safe, colour


def render(report: Report) -> str:
    headline = Headline(report.score)
    shapes, left = [], 0
    for text, colour in _parts(headline):
        # textLength makes the text fit in whichever font the viewer has.
        length = round(LETTER_WIDTH * len(text))
        shapes += [
            tag("rect", x=left, width=length + 2 * MARGIN, height=HEIGHT, fill=colour),
            tag("rect", x=left, width=1, height=HEIGHT, fill="#fff", opacity=0.4 if left else 0.0),
            tag("text", text, x=left + MARGIN, y=14, fill="#fff", textLength=length, lengthAdjust="spacingAndGlyphs"),
        ]
        left += length + 2 * MARGIN
    title = f"{loader_name(report.score)}: {headline.one_line()}"
    return xml_document(
        tag(
            "svg",
            tag("title", title),
            tag("clipPath", tag("rect", width=left, height=HEIGHT, rx=3), id="corners"),
            tag("g", *shapes, clip_path="url(#corners)", font_family="Verdana,DejaVu Sans,sans-serif", font_size=11),
            xmlns="http://www.w3.org/2000/svg",
            width=left,
            height=HEIGHT,
            role="img",
            aria_label=title,
        )
    )
