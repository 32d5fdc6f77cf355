"""A Markdown summary, short enough for a pull request."""

import re
from itertools import groupby

from ptformat.errors import printable
from ptformat_conformance.model.messages import plural
from ptformat_conformance.reports.causes import HARMS, Cause
from ptformat_conformance.reports.report import Report
from ptformat_conformance.reports.score_file import figures, loader_name, percent, table

MOST_CAUSES, MOST_CASES = 40, 3


def code(text: str) -> str:
    """A code span is the one place where no renderer finds markup, links or mentions."""
    text = printable(text) or " "
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"`{text}`" if fence == "`" else f"{fence} {text} {fence}"


def render(report: Report) -> str:
    score = report.score
    shown, rows = table(score)
    lines = [f"## {code(loader_name(score))}: {figures(score)}", ""]
    lines += ["; ".join(f"{label}: {code(text)}" for label, text in report.declaration()) + ".", ""]
    lines += [_row("profile", *shown, "score"), _row("---", *["--:"] * (len(shown) + 1))]
    for name, counts in rows:
        numbers = [str(counts["outcomes"][outcome] or "") for outcome in shown]
        title = "**total**" if counts is score["total"] else code(name).replace("|", "\\|")
        lines.append(_row(title, *numbers, f"{counts['passed']}/{counts['counted']} ({percent(counts)})"))
    if report.causes:
        lines += ["", "### Failures by likely cause"]
    for harm, group in groupby(report.causes[:MOST_CAUSES], lambda cause: cause.harm):
        lines += ["", f"{HARMS[harm]}:", "", *(_cause(report, cause) for cause in group)]
    if rest := report.causes[MOST_CAUSES:]:
        lines.append(f"- {plural(len(rest), 'more cause')}, with {plural(sum(len(c.cases) for c in rest), 'case')}")
    return "\n".join(lines) + "\n"


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _cause(report: Report, cause: Cause) -> str:
    text = code(cause.label)
    if cause.rule:
        url = report.rule_url(cause.rule)
        rule = f"[{code(cause.rule)}]({url})" if url else code(cause.rule)
        text = f"{text} ({rule})" if cause.message else f"{rule}: {report.corpus.rules[cause.rule]['summary']}"
    cases = ", ".join(map(code, cause.cases[:MOST_CASES])) + (", ..." if len(cause.cases) > MOST_CASES else "")
    return f"- **{len(cause.cases)} {cause.outcome}**: {text}  \n  {cases}"
