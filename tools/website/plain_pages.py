"""The pages of cases and source files. They are too many for Sphinx, so they share the frame of one of its pages."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.util import ClassNotFound

from website import tables
from website.catalogue import Catalogue
from website.exhibits import Exhibit
from website.rendering import render
from website.staging import source_view

FRAME = "frame/of/pages"
FRAME_SOURCE = "---\norphan: true\nnosearch: true\nhide-toc: true\n---\n\n# FrameTitle\n"
MOST_LINKED_FILES = 200


class Frame:
    """The theme's page, with its title and its article left open."""

    def __init__(self, site: Path) -> None:
        self.site = site
        page = (site / f"{FRAME}.html").read_text(encoding="utf-8")
        self.before = page[: page.index('<section id="frametitle">')]
        self.after = page[page.index("</article>") :]
        shutil.rmtree(site / FRAME.partition("/")[0])

    def write(self, page: str, title: str, template: str, **values: object) -> None:
        root = '"' + "../" * page.count("/")
        before, after = (part.replace('"' + "../" * FRAME.count("/"), root) for part in (self.before, self.after))
        html = before.replace("FrameTitle", escape(title)) + render(template, page, title=title, **values) + after
        (self.site / page).parent.mkdir(parents=True, exist_ok=True)
        (self.site / page).write_text(html, encoding="utf-8", errors="backslashreplace")


def write_cases(frame: Frame, site: Catalogue) -> None:
    for case in site.cases:
        exhibit = Exhibit(case)
        faulty = [other for other in site.cases if other.data.get("twin") == case.id]
        frame.write(f"cases/{case.id}.html", case.id, "case", site=site, tables=tables, exhibit=exhibit, faulty=faulty)
        download = frame.site / exhibit.download
        download.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(site.corpus.root / f"{case.id}.json", download.parent)
        if case.path.is_dir():
            shutil.make_archive(str(download.with_suffix("")), "zip", case.folder, case.path.name)
        else:
            shutil.copy(case.path, download)


def write_sources(frame: Frame, project: Path, paths: Iterable[str]) -> None:
    pending, written = list(paths), set()
    while pending:
        path = pending.pop()
        if path in written:
            continue
        written.add(path)
        if (project / path).is_dir():
            names = sorted(entry.name for entry in (project / path).iterdir() if entry.name != "__pycache__")
            is_small = sum(file.suffix != ".pyc" for file in (project / path).rglob("*")) <= MOST_LINKED_FILES
            pending += [f"{path}/{name}" for name in names if is_small]
            frame.write(source_view(path), path, "folder", names=names, linked=is_small)
        else:
            frame.write(source_view(path), path, "source", code=_highlighted(project / path))


def _highlighted(file: Path) -> Markup:
    try:
        lexer = get_lexer_for_filename(file.name, stripnl=False)
    except ClassNotFound:
        lexer = TextLexer(stripnl=False)
    text = file.read_text(encoding="utf-8", errors="replace")
    return Markup(highlight(text, lexer, HtmlFormatter(linespans="line", linenos="inline")))
