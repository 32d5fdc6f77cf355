"""What a run prints: its header, each failure, the causes and the closing table. A loader's words stay plain text."""

import io
import textwrap
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ptformat.errors import printable
from ptformat_conformance.judge.outcomes import FAILURES, Result
from ptformat_conformance.model.corpus import Case, Corpus, Json
from ptformat_conformance.model.messages import plain
from ptformat_conformance.model.protocol import Declaration
from ptformat_conformance.reports import score_file

STYLES = dict.fromkeys(FAILURES[:3], "bold red") | dict.fromkeys(FAILURES[3:], "yellow") | {"pass": "green"}
LONGEST_DETAIL = 12


def header(declaration: Declaration, corpus: Corpus) -> list[str]:
    claimed = "all default" if declaration.profiles == corpus.default_profiles else ", ".join(declaration.profiles)
    known = [word for word in (declaration.version, f"({declaration.language})") if word.strip("()") != "unknown"]
    lines = [
        f"loader: {' '.join([declaration.name, *known])}: {declaration.resolved}",
        f"level: {declaration.level}; reach: {declaration.reach}; profiles: {claimed or 'none'}; "
        f"conversions: {', '.join(declaration.conversions) or 'none'}",
        f"corpus: version {corpus.version}, {len(corpus.ids)} cases",
    ]
    return [printable(line) for line in lines]


def torch_outcomes(case: Case) -> str | None:
    if torch := case.data.get("torch"):
        return f"{torch['release']}: " + ", ".join(f"{mode} {outcome}" for mode, outcome in torch["outcomes"].items())
    return None


def field_lines(label: str, text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent=f"  {label:6} ", subsequent_indent=" " * 9)


def failure(case: Case, result: Result, corpus: Corpus, log: Sequence[str] = ()) -> str:
    first, *more = plain(result.detail).split("\n")
    lines = [f"{result.outcome}: {first}".rstrip(": "), *(f"    {line}" for line in more[:LONGEST_DETAIL]), *log]
    fields = [("case", f"{case.id}: {case.data['description']}")]
    fields += [("rule", f"{rule}: {corpus.rules[rule]['summary']}") for rule in case.data["rules"]]
    if torch := torch_outcomes(case):
        fields.append(("torch", torch))
    for label, text in fields:
        lines += field_lines(label, text)
    resource = f" (resource {case.resource})" if case.resource else ""
    return "\n".join([*lines, f"  file   {case.entry}{resource}"])


def summary(score: Json, colour: bool) -> str:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1))
    table.add_column("profile")
    shown, rows = score_file.table(score)
    for column in (*shown, "score", ""):
        table.add_column(column, justify="right")
    for name, counts in rows:
        numbers = [(counts["outcomes"][outcome], STYLES.get(outcome, "")) for outcome in shown]
        cells = [Text(str(number), style) if number else Text(".", "dim") for number, style in numbers]
        table.add_row(
            name,
            *cells,
            f"{counts['passed']}/{counts['counted']}",
            score_file.percent(counts),
            style="bold" * (name == "total"),
        )
    output = io.StringIO()
    Console(file=output, force_terminal=colour, no_color=not colour, width=200, safe_box=True).print(table)
    lines = [line.rstrip() for line in output.getvalue().splitlines()]
    if uncounted := len(score["cases"]) - score["total"]["counted"]:
        lines.append(f"not in the score: {uncounted} that a loader may refuse, which count only if they fail")
    return "\n".join([*lines, "", headline(score)])


def headline(score: Json) -> str:
    return printable(f"{score_file.loader_name(score)}: {score_file.figures(score)}")
