"""HTML from templates. Everything put into one is escaped, so text from a file or a loader stays text."""

import re
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ptformat.errors import printable
from ptformat.wording import counted
from ptformat_conformance.reports.published_rows import LONGEST_DETAIL
from website.downloads import SDIST
from website.staging import source_view
from website.tables import severity

POWER = re.compile(r"(?P<minus>-)?(?P<base>\d+)\*\*(?P<exponent>\d+)(?: (?P<sign>less|plus|[-+]) (?P<term>\d+))?")
SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
MINUS = "\N{MINUS SIGN}"


def code_spans(text: str) -> Markup:
    """The backticks of a rule's sentence or a case's description, as code."""
    parts = re.split(r"`([^`]*)`", text)
    return Markup("").join(Markup("<code>{}</code>").format(p) if i % 2 else numerals(p) for i, p in enumerate(parts))


def detail(text: str) -> str:
    """A published row keeps only the start of a long message."""
    return printable(text) + "…" * (len(text) == LONGEST_DETAIL)


def numerals(text: str) -> str:
    """Cases spell powers in words that can become their ids: `2**63 less 1`."""

    def typeset(power: re.Match[str]) -> str:
        term = f"\xa0{'+' if power['sign'] in ('plus', '+') else MINUS}\xa0{power['term']}" if power["term"] else ""
        return MINUS * bool(power["minus"]) + power["base"] + power["exponent"].translate(SUPERSCRIPTS) + term

    return re.sub(r"^-(?=\d+$)", MINUS, POWER.sub(typeset, text))


@cache
def environment() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        "code_spans": code_spans,
        "counted": counted,
        "detail": detail,
        "numerals": numerals,
        "printable": printable,
        "source_view": source_view,
        "severity": severity,
    }
    templates.globals["sdist"] = SDIST
    return templates


def render(template: str, page: str, **values: object) -> str:
    """`page` is where the result will lie; templates reach the rest of the site through `root`."""
    return environment().get_template(f"{template}.html").render(root="../" * page.count("/"), **values)
