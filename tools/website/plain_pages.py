"""The Sphinx extension for the pages of cases, frameworks and source files, which have no Markdown."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.util import ClassNotFound
from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata

from specification.exhibits import Exhibit
from specification.rules import PROJECT
from website import choosing, tables
from website.catalogue import catalogue
from website.rendering import render
from website.staging import is_result, source_view

MOST_LINKED_FILES = 200

Page = tuple[str, dict[str, str], str]
"""A name, a context and a template of the theme, as `html-collect-pages` takes them."""


def case_pages(app: Sphinx) -> Iterator[Page]:
    site = catalogue()
    twins = [(case.data["twin"], case) for case in site.cases if "twin" in case.data]
    for case in site.cases:
        faulty = [other for twin, other in twins if twin == case.id]
        yield _page(f"cases/{case.id}", case.id, "case", site=site, tables=tables, exhibit=Exhibit(case), faulty=faulty)
    for identifier, reason in site.corpus.withdrawn.items():
        yield _page(f"cases/{identifier}", identifier, "withdrawn", reason=reason)


def framework_pages(app: Sphinx) -> Iterator[Page]:
    site = catalogue()
    for framework, cases in choosing.frameworks(site).items():
        values = {"site": site, "tables": tables, "choosing": choosing, "framework": framework, "cases": cases}
        yield _page(framework.page, framework.name, "framework", **values)


def writer_cases_page(app: Sphinx) -> Iterator[Page]:
    yield _page("writer-cases", "Cases for writers", "writer-cases", site=catalogue())


def source_pages(app: Sphinx) -> Iterator[Page]:
    site = catalogue()
    cited = {citation.path for rule in site.rules for citation in site.code(rule)}
    return _views([*cited, *app.config.linked_sources])


def _views(paths: Iterable[str]) -> Iterator[Page]:
    pending, written = list(paths), set()
    while pending:
        path = pending.pop()
        if path in written:
            continue
        written.add(path)
        page = source_view(path).removesuffix(".html")
        if (PROJECT / path).is_dir():
            names = sorted(entry.name for entry in (PROJECT / path).iterdir() if entry.name != "__pycache__")
            names = [name for name in names if not is_result(f"{path}/{name}")]
            is_small = sum(file.suffix != ".pyc" for file in (PROJECT / path).rglob("*")) <= MOST_LINKED_FILES
            pending += [f"{path}/{name}" for name in names if is_small]
            yield _page(page, path, "folder", names=names, linked=is_small)
        else:
            yield _page(page, path, "source", code=_highlighted(PROJECT / path))


def _page(name: str, title: str, template: str, **values: object) -> Page:
    # A file may hold a lone surrogate, which Sphinx would write as a reference to no character.
    body = render(template, name, title=title, **values).encode(errors="backslashreplace").decode()
    return name, {"title": escape(title), "body": body}, "page.html"


def _highlighted(file: Path) -> Markup:
    try:
        lexer = get_lexer_for_filename(file.name, stripnl=False)
    except ClassNotFound:
        lexer = TextLexer(stripnl=False)
    text = file.read_text(encoding="utf-8", errors="replace")
    return Markup(highlight(text, lexer, HtmlFormatter(linespans="line", linenos="inline")))


def share_sidebar(
    sidebars: dict[object, str], app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    """The sidebar is most of a page's cost. None of these pages is in it, so only their depth changes it."""
    render_toctree = context["toctree"]

    def toctree(**options: object) -> str:
        key = (page.count("/"), *options.items())
        if key not in sidebars:
            sidebars[key] = render_toctree(**options)
        return sidebars[key]

    if page.startswith(("cases/", "source/")):
        context["toctree"] = toctree


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_config_value("linked_sources", [], "html", description="The files and folders that the pages link to.")
    app.connect("html-collect-pages", case_pages)
    app.connect("html-collect-pages", framework_pages)
    app.connect("html-collect-pages", writer_cases_page)
    app.connect("html-collect-pages", source_pages)
    # Before the theme's own handler, which calls `toctree`.
    app.connect("html-page-context", partial(share_sidebar, {}), priority=400)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
