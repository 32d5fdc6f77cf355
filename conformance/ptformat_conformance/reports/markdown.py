"""A Markdown summary, short enough for a pull request."""

import re
from itertools import groupby

from ptformat.errors import printable
from ptformat.wording import counted, some
from ptformat_conformance.reports.causes import HARMS, Cause
from ptformat_conformance.reports.headline import Headline
from ptformat_conformance.reports.report import Report
from ptformat_conformance.reports.score_file import fraction, loader_name, table

MOST_CAUSES, MOST_CASES = 40, 3


def code(text: str) -> str:
    """Quote text as a code span, in which no renderer finds markup, links or mentions."""
    text = printable(text) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"`{text}`" if fence == "`" else f"{fence} {text} {fence}"


def render(report: Report) -> str:
    score = report.score
    shown, rows = table(score)
    headline = Headline(score)
    lines = [f"## {code(loader_name(score))} on {headline.basis}", ""]
    answers = headline.answers() + headline.remarks()
    # A profile's name comes from the score file, which may be anybody's.
    lines += [*(f"- **{question}**: {_words(answer)}" for question, answer in answers), ""]
    lines += ["; ".join(f"{label}: {code(text)}" for label, text in report.declaration()) + ".", ""]
    lines += [_row("profile", *shown, "score"), _row("---", *["--:"] * (len(shown) + 1))]
    for name, counts in rows:
        numbers = [str(counts["outcomes"][outcome] or "") for outcome in shown]
        lines.append(_row(code(name).replace("|", "\\|"), *numbers, fraction(counts)))
    if report.causes:
        lines += ["", "### Failures by likely cause"]
    most = max(MOST_CAUSES, sum(cause.everyday > 0 for cause in report.causes))
    for harm, group in groupby(report.causes[:most], lambda cause: cause.harm):
        lines += ["", f"{HARMS[harm]}:", "", *(_cause(report, cause) for cause in group)]
    if rest := report.causes[most:]:
        lines.append(f"- {counted(len(rest), 'more cause')}, with {counted(sum(len(c.cases) for c in rest), 'case')}")
    return "\n".join(lines) + "\n"


def _words(text: str) -> str:
    return text if re.fullmatch(r"[a-z0-9 ,;:%/()'-]*", text) and "://" not in text else code(text)


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _cause(report: Report, cause: Cause) -> str:
    text = code(cause.in_full)
    if cause.rule:
        url = report.rule_url(cause.rule)
        rule = f"[{code(cause.rule)}]({url})" if url else code(cause.rule)
        text = f"{text} ({rule})" if cause.message else f"{rule}: {report.corpus.rules[cause.rule]['summary']}"
    cases = some(cause.cases, MOST_CASES, show=code)
    return f"- **{len(cause.cases)} {cause.outcome}**: {text}  \n  {cases}"
