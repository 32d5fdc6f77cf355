"""The Sphinx extension for search. Each rule, row, term, section and case is an entry that links to its very place.

Sphinx's own search knows only whole pages, so it is switched off. static/search.js gives the entries to MiniSearch.
"""

import json
import re
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

from docutils import nodes
from markupsafe import Markup
from sphinx.application import Sphinx
from sphinx.builders.html import StandaloneHTMLBuilder
from sphinx.util.typing import ExtensionMetadata

from specification.rules import PROJECT
from website import choosing
from website.catalogue import Catalogue, catalogue
from website.plain_pages import Page
from website.rendering import numerals

LIBRARY = PROJECT / "build" / "npm" / "node_modules" / "minisearch"
"""Where `make site` installs it."""
ROW_KINDS = {"Opcode": "opcode", "Dtype": "dtype", "Reconstructor": "reconstructor"}
SECTION_KINDS = {"spec": "specification", "loaders": "loader", "writers": "writer"}


class Entry(NamedTuple):
    kind: str
    title: str
    text: str
    place: str
    """The title of its page."""
    url: str
    quotes: tuple[str, ...] = ()
    """Of a row of messages: the words to look for in a pasted error."""


def page_entries(doctree: nodes.document, page: str) -> Iterator[Entry]:
    """Rows and terms are given anchors as they are found."""
    sections = list(doctree.findall(nodes.section))
    kind, place = SECTION_KINDS.get(page.partition("/")[0], "manual"), sections[0][0].astext() if sections else page
    taken = {anchor for element in doctree.findall(nodes.Element) for anchor in element["ids"]}

    def url(element: nodes.Element, wanted: str = "") -> str:
        if not element["ids"]:
            anchor = nodes.make_id(wanted)
            while anchor in taken:
                anchor += "-2"
            taken.add(anchor)
            element["ids"].append(anchor)
        return f"{page}.html#{element['ids'][0]}"

    for rule in filter(_is_rule, doctree.findall(nodes.container)):
        text = " ".join(map(_text, rule.children))
        yield Entry("rule", rule["ids"][0].removeprefix("rule-"), text.strip(), place, url(rule))
    for table in doctree.findall(nodes.table):
        head, *rows = table.findall(nodes.row)
        headings = [cell.astext() for cell in head.children]
        for row in rows if headings[0] == "Question" else []:
            link = next(row.findall(nodes.reference))
            target = urljoin(f"{page}.html", link.get("refuri") or f"#{link['refid']}")
            yield Entry(kind, _text(row.children[0]), _text(row.children[1]), place, target)
        for row in filter(_is_named, rows if kind in ("specification", "manual") else []):
            name, *cells = (_text(cell) for cell in row.children)
            if headings[0] == "Message":
                quoted = (code.astext() for code in row.children[0].findall(nodes.literal))
                # An argument, such as `weights_only=False`, only says when the message is given.
                quotes = tuple(quote for quote in quoted if not re.fullmatch(r"\w+=\w+", quote))
                advice = " ".join(cells[:2])
                yield Entry("message", name, advice, place, url(row, f"message {quotes[0]}"), quotes)
                continue
            text = "; ".join(f"{heading}: {cell}" for heading, cell in zip(headings[1:], cells, strict=True) if cell)
            own_kind = ROW_KINDS.get(headings[0], kind) if kind == "specification" else kind
            yield Entry(own_kind, name, text, place, url(row, f"{ROW_KINDS.get(headings[0], 'row')} {name}"))
    for term in doctree.findall(nodes.strong) if kind == "specification" else ():
        if isinstance(term.parent.parent, nodes.section):
            name = _text(term).partition("(")[0]
            yield Entry("term", name, _text(term.parent), place, url(term.parent, f"term {name}"))
    for section in sections:
        title, *body = section.children
        text = " ".join(_text(part) for part in body if not isinstance(part, nodes.section) and not _is_rule(part))
        yield Entry(kind, title.astext(), text.strip(), place, url(section))


def _is_rule(node: nodes.Node) -> bool:
    return isinstance(node, nodes.container) and "rule" in node["classes"]


def _is_named(row: nodes.Node) -> bool:
    """Whether it begins with a name in code, and so is an entry of its own."""
    if not isinstance(row, nodes.row):
        return False
    return any(isinstance(part.children[0], nodes.literal) for part in row.children[0].children if part.children)


def _text(node: nodes.Node) -> str:
    def pieces(node: nodes.Node) -> str:
        if isinstance(node, nodes.raw):
            return Markup(node.astext().replace("<", " <")).striptags()
        if not isinstance(node, nodes.Element):
            return node.astext()
        if "no-search" in node["classes"] or _is_named(node):
            return ""
        return ("" if isinstance(node, nodes.TextElement) else " ").join(map(pieces, node.children))

    return " ".join(pieces(node).split())


def generated_entries(site: Catalogue) -> Iterator[Entry]:
    for case in site.cases:
        yield Entry("case", case.id, numerals(case.data["description"].replace("`", "")), "", f"cases/{case.id}.html")
    for case in site.writers.cases:
        yield Entry("case", case.id, case.data["description"], "Cases for writers", f"writer-cases.html#{case.id}")
    languages: dict[str, list[str]] = {}
    for name, row in site.results.items():
        if language := row["impl"].get("language"):
            languages.setdefault(language, []).append(name)
    for language, names in languages.items():
        text = f"The libraries that read PyTorch checkpoints and models in {language}, compared: {', '.join(names)}."
        yield Entry("language", f"Loaders in {language}", text, "", "docs/matrix.html")
    for framework in choosing.frameworks(site):
        text = f"Which loaders read its files: {framework.files.replace('`', '')}"
        yield Entry("framework", framework.name, text, "", f"{framework.page}.html")


def collect(entries: list[Entry], app: Sphinx, doctree: nodes.document, page: str) -> None:
    entries += page_entries(doctree, page)


def search_page(entries: list[Entry], app: Sphinx) -> Iterator[Page]:
    # A script, since a page that is opened from disk may not fetch data.
    text = json.dumps([*entries, *generated_entries(catalogue())], separators=(",", ":"))
    Path(app.outdir, "search-entries.js").write_text(f"const SEARCH_ENTRIES = {text};\n", encoding="utf-8")
    yield "search", {}, "search.html"


def switch_off_sphinx_search(app: Sphinx) -> None:
    assert isinstance(app.builder, StandaloneHTMLBuilder)
    app.builder.search = False


def copy_search_library(site: Path) -> None:
    shutil.copy(LIBRARY / "dist" / "umd" / "index.js", site / "_static" / "minisearch.js")
    shutil.copy(LIBRARY / "LICENSE.txt", site / "_static" / "minisearch.LICENSE.txt")


def setup(app: Sphinx) -> ExtensionMetadata:
    entries: list[Entry] = []
    app.connect("builder-inited", switch_off_sphinx_search)
    app.connect("doctree-resolved", partial(collect, entries), priority=600)
    app.connect("html-collect-pages", partial(search_page, entries))
    return {"parallel_read_safe": True, "parallel_write_safe": False}
