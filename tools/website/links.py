"""Following every link of the built site, with no network."""

import html
import posixpath
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

# Text on our pages is escaped, so each of these is in a real tag.
REFERENCE = re.compile(r'<(\w+)[^<>]*?\s(?:href|src|action)="([^"]*)"')
ANCHOR = re.compile(r'<\w+[^<>]*?\sid="([^"]*)"')


def broken_links(site: Path) -> Iterator[str]:
    """A link may lead off the site. Nothing that a page loads by itself may."""
    files = {file.relative_to(site).as_posix() for file in site.rglob("*") if file.is_file()}

    @cache
    def anchors(page: str) -> set[str]:
        return {"", *ANCHOR.findall((site / page).read_text(encoding="utf-8"))}

    @cache
    def fault(folder: str, tag: str, reference: str) -> str | None:
        url = urlsplit(html.unescape(reference))
        if url.scheme or url.netloc:
            return None if tag == "a" and url.scheme in ("http", "https", "mailto") else "leaves the site"
        target = posixpath.normpath(posixpath.join(folder, unquote(url.path)))
        if target not in files:
            return "leads to no file"
        return "leads to no such anchor" if url.fragment and unquote(url.fragment) not in anchors(target) else None

    for page in sorted(file for file in files if file.endswith(".html")):
        folder, name = posixpath.split(page)
        for tag, reference in sorted(set(REFERENCE.findall((site / page).read_text(encoding="utf-8")))):
            # The theme's icons, and links to the top, are the same on every page.
            if tag == "use" or reference == "#":
                continue
            if problem := fault(folder, tag, name + reference if reference.startswith(("#", "?")) else reference):
                yield f"{page}: {reference} {problem}"
