"""The formats of report, and the options that choose one."""

import argparse
import re
from urllib.parse import quote

from ptformat_conformance.reports import badge, html, junit, markdown

FORMATS = {"html": ".html", "markdown": ".md", "junit": ".xml", "badge": ".svg"}
RENDERERS = {"html": html.render, "markdown": markdown.render, "junit": junit.render, "badge": badge.render}
SPEC_URL_HELP = "the address of ptformat's site, for links from reports to rules"


def format_of(extension: str) -> str | None:
    return next((name for name, own in FORMATS.items() if own == extension.lower()), None)


def web_address(text: str) -> str:
    if re.match(r"\s*(?!(https?|file):)[^/]*:", text, re.IGNORECASE):
        raise argparse.ArgumentTypeError(f"{text!r} is neither a web address nor a relative path")
    return quote(text.strip().rstrip("/"), safe=":/%@~")
