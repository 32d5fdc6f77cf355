"""What a run prints: its header, each failure, the causes and the closing table. A loader's words stay plain text."""

import codecs
import io
import textwrap
from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ptformat.errors import printable
from ptformat_conformance.judge.results import FAILURES, Result
from ptformat_conformance.model.corpus import EVERYDAY, USER_FILES, Case, Corpus, Json
from ptformat_conformance.model.dtypes import DTYPES
from ptformat_conformance.model.messages import plain
from ptformat_conformance.model.protocol import Declaration
from ptformat_conformance.model.writing import WriterDeclaration
from ptformat_conformance.reports import score_file
from ptformat_conformance.reports.causes import rules_to_show
from ptformat_conformance.reports.headline import Headline

STYLES = dict.fromkeys(FAILURES[:3], "bold red") | dict.fromkeys(FAILURES[3:], "yellow") | {"pass": "green"}
LONGEST_DETAIL = 12
RULE = "\N{BOX DRAWINGS LIGHT HORIZONTAL}"


def spell_out_unencodable(stream: io.TextIOWrapper) -> None:
    """Escape each character that the stream's encoding lacks. pytest would escape a whole passage for it."""

    def spelled(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        lacking = error.object[error.start : error.end].replace(RULE, "-")
        return lacking.encode("ascii", "backslashreplace").decode(), error.end

    codecs.register_error(__name__, spelled)
    stream.reconfigure(errors=__name__)


def header(declaration: Declaration, corpus: Corpus) -> list[str]:
    profiles = tuple(name for name in declaration.profiles if name != USER_FILES)
    claimed = "all default" if profiles == corpus.default_profiles else ", ".join(profiles)
    if declaration.containers:
        claimed += f" (only {', '.join(declaration.containers)})"
    known = [word for word in (declaration.version, f"({declaration.language})") if word.strip("()") != "unknown"]
    takes = f"level: {declaration.level}; reach: {declaration.reach}"
    if isinstance(declaration, WriterDeclaration):
        takes = f"container: {declaration.container}; dtypes: {len(set(declaration.dtypes))} of {len(DTYPES)}"
    lines = [
        f"{corpus.subject}: {' '.join([declaration.name, *known])}: {declaration.resolved}",
        f"{takes}; profiles: {claimed or 'none'}; conversions: {', '.join(declaration.conversions) or 'none'}",
        "files: your own, compared with ptformat's reference reader"
        if USER_FILES in corpus.profiles
        else f"corpus: version {corpus.version}, {len(corpus.ids)} cases",
    ]
    return [printable(line) for line in lines]


def torch_outcomes(case: Case) -> str | None:
    if torch := case.data.get("torch"):
        return f"{torch['release']}: " + ", ".join(f"{mode} {outcome}" for mode, outcome in torch["outcomes"].items())
    return None


def failure(case: Case, result: Result, corpus: Corpus, log: Sequence[str] = (), kept: Path | None = None) -> str:
    """Describe one failure in full. `kept` is the file that a writer made, if it made one."""
    first, *more = plain(result.detail).split("\n")
    lines = [f"{result.outcome}: {first}".rstrip(": "), *(f"    {line}" for line in more[:LONGEST_DETAIL]), *log]
    fields = [("case", f"{case.id}: {case.data['description']}")]
    if rules := rules_to_show(case, result.detail, result.rules, corpus):
        fields.append(("rule", f"{rules[0]}: {corpus.rules[rules[0]]['summary']}"))
        fields.append(("more", f"ptformat rule {rules[0]}"))
    if torch := torch_outcomes(case):
        fields.append(("torch", torch))
    for label, text in fields:
        lines += textwrap.wrap(plain(text), 100, initial_indent=f"  {label:6} ", subsequent_indent=" " * 9)
    file = kept if corpus.subject == "writer" else case.entry
    resource = f" (resource {case.resource})" if case.resource else ""
    if file:
        lines.append(printable(f"  file   {file}{resource}"))
    return "\n".join(lines)


def summary(score: Json, colour: bool) -> str:
    headline = Headline(score)
    lines = [*(_file_lines(score) if USER_FILES in score["profiles"] else _table_lines(score, colour)), ""]
    lines.append(printable(headline.title))
    for question, answer in [*headline.answers(), *headline.remarks(), *_first_renamed(score)]:
        wrapper = textwrap.TextWrapper(100, f"  {question:11}", " " * 13, break_on_hyphens=False)
        lines += wrapper.wrap(printable(answer))
    return "\n".join(lines)


def _first_renamed(score: Json) -> list[tuple[str, str]]:
    cases = score["cases"].items()
    renamed = [(name, case) for name, case in cases if case.get("renamed") and case["profile"] != USER_FILES]
    return [("", f"in {name}, {case['detail']}") for name, case in renamed[:1]]


def _table_lines(score: Json, colour: bool) -> list[str]:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1))
    table.add_column("profile")
    shown, rows = score_file.table(score)
    for column in (*shown, "score", ""):
        table.add_column(column, justify="right")
    for name, counts in rows:
        numbers = [(counts["outcomes"][outcome], STYLES.get(outcome, "")) for outcome in shown]
        cells = [Text(str(number), style) if number else Text(".", "dim") for number, style in numbers]
        figures = f"{counts['passed']}/{counts['counted']}", score_file.percent(counts)
        table.add_row(name, *cells, *figures, style="bold" if name in EVERYDAY else "")
    output = io.StringIO()
    Console(file=output, force_terminal=colour, no_color=not colour, width=200, safe_box=True).print(table)
    lines = [line.rstrip() for line in output.getvalue().splitlines()]
    if unclaimed := [name for name in score["profiles"] if name not in dict(rows)]:
        lines.append(f"not claimed: {', '.join(unclaimed)}")
    beyond = sum(case.get("beyond_level", False) for case in score["cases"].values() if case["profile"] in dict(rows))
    if beyond:
        lines.append(f"not in the score: {beyond} with no tensor to compare, which only the values level can pass")
    if uncounted := sum(sum(counts["outcomes"].values()) - counts["counted"] for _, counts in rows) - beyond:
        lines.append(f"not in the score: {uncounted} that a loader may refuse, which count only if they fail")
    return lines


def _file_lines(score: Json) -> list[str]:
    lines = []
    for identifier, case in score["cases"].items():
        outcome = "unjudged" if case["verdict"] == "either" else case["outcome"]
        detail = case.get("detail", "").partition("\n")[0]
        line = f"{outcome:9} {identifier.partition('/')[2]}"
        lines.append(printable(f"{line}: {detail}" if detail else line))
    return lines
