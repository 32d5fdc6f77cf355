"""Copying the Markdown into Sphinx's source folder, with each link changed to work on the site.

A page links as it would in the repository. A link to a file or folder that is no page leads to a view of that source.
"""

import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path

from specification.generated import PASSAGE

PLACES = {
    "docs/index.md": "index.md",
    "README.md": "index.md",
    "CHANGELOG.md": "docs/changelog.md",
    "SECURITY.md": "docs/security.md",
}
DIRECTIVES = ("example", "layout", "generated")
DATA = "spec/data"
"""It is published as it is, under the same path."""
RESULTS = "docs/results"
"""A link into it leads to the page that is made from it, and never to a view of the source."""
INCLUSION = re.compile(r"^`{3,}\{literalinclude\} (\S+)$", re.M)
# Code comes first, so that what only looks like a link inside it stays as it is. A bare fence may close a directive.
CODE_OR_LINK = re.compile(
    r"^(`{3,})\w.*?^\1$|`[^`\n]+`|\]\((?P<target>[^\s():#]+)(?P<anchor>#[^\s()]*)?\)", re.M | re.S
)


def site_path(path: str) -> str:
    """Where a page of the repository lies among Sphinx's sources."""
    if row := re.fullmatch(rf"{RESULTS}/(writers/)?([^/]+)\.(md|json)", path):
        return f"{row[1] or 'loaders/'}{row[2]}.md"
    return "docs/matrix.md" if is_result(path) else PLACES.get(path, path)


def is_result(path: str) -> bool:
    return f"{path}/".startswith(f"{RESULTS}/")


def source_view(path: str) -> str:
    # Static hosts hide names that begin with a dot.
    return "source/" + re.sub(r"(^|/)\.", r"\1dot-", path) + ".html"


def _for_the_site(passage: re.Match[str]) -> str:
    """A passage that is named after a directive has a richer form on the site."""
    name, _, arguments = passage["call"].partition(" ")
    return f"```{{{name}}} {arguments}\n```" if name in DIRECTIVES else passage["text"]


@dataclass
class Stage:
    project: Path
    pages: dict[str, str] = field(default_factory=dict)
    """The text of each page, by its path among Sphinx's sources."""
    linked_sources: set[str] = field(default_factory=set)
    images: set[str] = field(default_factory=set)

    def add_page(self, path: str, text: str) -> None:
        """`text` links as if it lay at `path` in the repository."""
        placed_at = site_path(path)

        def replace(match: re.Match[str]) -> str:
            if match["target"] is None:
                return match[0]
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), match["target"]))
            place, anchor = self._place(target), match["anchor"] or ""
            if anchor.startswith("#rule-"):
                place = place.removesuffix(".md") + ".html"
            link = posixpath.relpath(place, posixpath.dirname(placed_at) or ".") + anchor
            # MyST leaves a link of this class alone. The link check follows it afterwards.
            return f"]({link}){{.external}}" if place.endswith((".html", ".json")) else f"]({link})"

        self.pages[placed_at] = CODE_OR_LINK.sub(replace, text)

    def _place(self, target: str) -> str:
        is_page = target in PLACES or is_result(target) or re.fullmatch(r"(docs|spec)/[^/]+\.md", target)
        if is_page or target.startswith("..") or not (self.project / target).exists():
            return site_path(target)
        if target.startswith(f"{DATA}/") and target.endswith(".json"):
            return target
        if target.endswith(".svg"):
            self.images.add(target)
            return target
        self.linked_sources.add(target)
        return source_view(target)

    def add_written_pages(self) -> None:
        for pattern in ("spec/*.md", "docs/*.md", "CHANGELOG.md", "SECURITY.md"):
            for file in sorted(self.project.glob(pattern)):
                self.add_page(
                    file.relative_to(self.project).as_posix(), PASSAGE.sub(_for_the_site, file.read_text("utf-8"))
                )

    def _included_files(self) -> dict[str, str]:
        paths = (
            posixpath.normpath(posixpath.join(posixpath.dirname(page), target))
            for page, text in self.pages.items()
            for target in INCLUSION.findall(text)
        )
        wanted = self.images.union(paths)
        present = (path for path in wanted if not path.startswith(("..", "/")) and (self.project / path).is_file())
        return {path: (self.project / path).read_text(encoding="utf-8") for path in present}

    def write(self, folder: Path) -> None:
        for path, text in (self._included_files() | self.pages).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
