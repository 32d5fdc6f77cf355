"""An SVG badge, with the score, the number of wrong answers and the corpus version."""

from ptformat_conformance.reports.markup import tag, xml_document
from ptformat_conformance.reports.report import Report
from ptformat_conformance.reports.score_file import figures, loader_name, percent

LETTER_WIDTH, MARGIN, HEIGHT = 6.3, 7, 20
GREY, RED, GREEN, AMBER = "#444d56", "#b42318", "#1a7f37", "#9a6700"


def render(report: Report) -> str:
    score, total = report.score, report.score["total"]
    wrong = total["outcomes"]["wrong"]
    perfect = total["passed"] == total["counted"] > 0 and not score["partial"]
    result = f"{percent(total)}{' (partial)' * score['partial']}, {wrong} wrong"
    halves = [(f"ptformat corpus {score['corpus']}", GREY), (result, RED if wrong else GREEN if perfect else AMBER)]
    shapes, left = [], 0
    for text, colour in halves:
        # textLength makes the text fit in whichever font the viewer has.
        length = round(LETTER_WIDTH * len(text))
        shapes += [
            tag("rect", x=left, width=length + 2 * MARGIN, height=HEIGHT, fill=colour),
            tag("text", text, x=left + MARGIN, y=14, fill="#fff", textLength=length, lengthAdjust="spacingAndGlyphs"),
        ]
        left += length + 2 * MARGIN
    title = f"{loader_name(score)}: {figures(score)}"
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
