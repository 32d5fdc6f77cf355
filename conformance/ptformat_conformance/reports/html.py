"""One HTML page that needs nothing else: no script, no font, and the sentence of each rule that it cites."""

from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from ptformat.wording import counted
from ptformat_conformance.judge.results import OUTCOMES
from ptformat_conformance.reports.causes import HARMS, Cause
from ptformat_conformance.reports.headline import Headline
from ptformat_conformance.reports.markup import tag
from ptformat_conformance.reports.report import Report
from ptformat_conformance.reports.score_file import loader_name, percent, subject, table
from ptformat_conformance.reports.terminal import torch_outcomes

EITHER = "A case that a loader may either read or refuse counts only when it fails."
MEANINGS = {
    "wrong": "Wrong or invented data, with no error.",
    "dropped": "Success, with a tensor missing.",
    "accepted": "A file that has to be refused was loaded, or a function that it names was run.",
    "invalid": "The file that was written breaks a MUST, as one that torch.load refuses does.",
    "crash": "The loader died, panicked or ran out of memory.",
    "timeout": "The loader gave no answer in time.",
    "refused": "A clean error on a file that has to be read.",
    "skipped": "Not claimed, deeper than the loader looks, or a refusal that proves nothing. Never a pass.",
    "pass": "The right answer. Or the loader refused a damaged file, and read its undamaged version.",
}
FOR_WRITERS = {
    "wrong": "The file does not hold the value that was sent, and there was no error.",
    "crash": "The writer died, panicked or ran out of memory.",
    "timeout": "The writer gave no answer in time.",
    "refused": "A clean error on a value that the writer claims.",
    "skipped": "Not claimed. Never a pass.",
    "pass": "The file holds the value that was sent, and breaks no MUST.",
}


def _meaning(report: Report, outcome: str) -> str:
    return (MEANINGS | FOR_WRITERS if subject(report.score) == "writer" else MEANINGS)[outcome]


def render(report: Report) -> str:
    score, headline = report.score, Headline(report.score)
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content="default-src 'none'; style-src 'unsafe-inline'"),
        tag("title", f"{loader_name(score)}: ptformat report"),
        tag("style", Path(__file__).with_name("report.css").read_text("utf-8")),
    )
    answers = headline.answers() + headline.remarks()
    body = tag(
        "body",
        tag("p", "Conformance to PyTorch's file formats", class_="quiet"),
        tag("h1", loader_name(score)),
        tag("p", f"On {headline.basis}", class_="quiet"),
        tag("div", _fields([(question, tag("span", text)) for question, text in answers]), class_="figures"),
        _profiles(report),
        None if headline.of_writer else tag("p", EITHER, class_="quiet"),
        tag("h2", f"What the {subject(score)} claims"),
        _fields([(label, tag("span", text)) for label, text in report.declaration()]),
        *(_failures(report, list(group)) for _, group in groupby(report.causes, lambda cause: cause.harm)),
        *(_listing(report, outcome) for outcome in ("skipped", "pass") if score["total"]["outcomes"][outcome]),
        tag("footer", f"Scored by ptformat {score['suite']}.", class_="quiet"),
    )
    return f"<!doctype html>\n{tostring(tag('html', head, body, lang='en'), 'unicode', method='html')}\n"


def _profiles(report: Report) -> Element:
    shown, rows = table(report.score)
    titles = [tag("a", o, href=f"#{o}") if report.score["total"]["outcomes"].get(o) else o for o in shown]
    lines = [tag("tr", *(tag("th", title, scope="col") for title in ("profile", *titles, "score", "", "")))]
    for name, counts in rows:
        numbers = counts["outcomes"]
        bar = [tag("i", class_=o, style=f"flex:{numbers[o]}", title=f"{numbers[o]} {o}") for o in shown if numbers[o]]
        lines.append(
            tag(
                "tr",
                tag("th", name, scope="row", title=report.corpus.profiles.get(name, {}).get("description")),
                *(tag("td", str(numbers[o] or "·"), class_=o if numbers[o] else "quiet") for o in shown),
                tag("td", f"{counts['passed']}/{counts['counted']}"),
                tag("td", percent(counts)),
                tag("td", tag("div", *reversed(bar), class_="bar")),
            )
        )
    return tag("div", tag("table", *lines), class_="scrolls")


def _failures(report: Report, causes: list[Cause]) -> Element:
    """The causes of one degree of harm."""
    count = sum(len(cause.cases) for cause in causes)
    outcomes = [outcome for outcome in OUTCOMES if any(cause.outcome == outcome for cause in causes)]
    legend = [part for o in outcomes for part in (tag("span", o, class_=o), f": {_meaning(report, o)} ")]
    heading = tag("h2", f"{HARMS[causes[0].harm]}: {counted(count, 'failure')}")
    return tag("section", heading, tag("p", *legend, class_="quiet"), *(_cause(report, cause) for cause in causes))


def _listing(report: Report, outcome: str) -> Element:
    results = {case: result for case, result in report.score["cases"].items() if result["outcome"] == outcome}
    items = (tag("li", tag("code", case), " ", result.get("detail")) for case, result in results.items())
    cases = tag("details", tag("summary", tag("b", str(len(results))), tag("span", "cases")), tag("ul", *items))
    heading = tag("h2", tag("span", outcome, class_=outcome), f": {counted(len(results), 'case')}", id=outcome)
    return tag("section", heading, tag("p", _meaning(report, outcome), class_="quiet"), cases)


def _cause(report: Report, cause: Cause) -> Element:
    title = tag("span", tag("code", cause.in_full) if cause.message else cause.label)
    if cause.rule and not cause.message:
        title = _rule(report, cause.rule)
    elif cause.rule:
        title.append(tag("span", f" {cause.rule}", class_="quiet"))
    summary = tag("summary", tag("b", f"{len(cause.cases)} {cause.outcome}", class_=cause.outcome), title)
    # The table links each outcome to its first cause.
    anchor = cause.outcome if cause is next(c for c in report.causes if c.outcome == cause.outcome) else None
    first = "" if cause is report.causes[0] and len(cause.cases) < 5 else None
    return tag("details", summary, *(_case(report, identifier) for identifier in cause.cases), open=first, id=anchor)


def _case(report: Report, identifier: str) -> Element:
    fields = [("Rule", _rule(report, rule)) for rule in report.rules(identifier)]
    if case := report.case(identifier):
        fields.insert(0, ("Case", tag("span", case.data["description"])))
        if torch := torch_outcomes(case):
            fields.append(("torch", tag("span", torch)))
        if case.profile in report.corpus.default_profiles and report.corpus.subject == "loader":
            fields.append(("File", tag("code", f"{identifier.partition('/')[0]}/{case.data['input']['path']}")))
    if identifier in report.excused:
        fields.append(("Known", tag("span", report.excused[identifier])))
    detail = tag("pre", report.score["cases"][identifier].get("detail") or "(no message)")
    return tag("article", tag("h3", tag("code", identifier)), detail, _fields(fields), id=identifier)


def _rule(report: Report, rule: str) -> Element:
    url = report.rule_url(rule)
    parts = report.corpus.rules[rule]["summary"].split("`")
    sentence = [tag("code", part) if index % 2 else part for index, part in enumerate(parts)]
    return tag("span", tag("a" if url else "span", rule, href=url, class_="rule"), " ", *sentence)


def _fields(fields: list[tuple[str, Element]]) -> Element:
    return tag("dl", *(part for label, value in fields for part in (tag("dt", label), tag("dd", value))))
