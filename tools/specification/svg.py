"""Writing SVG that is as narrow as a phone. A drawing has its own background, so that it is legible on any page."""

from collections.abc import Iterable
from html import escape

WIDTH, MARGIN = 360, 12
STYLE = """\
svg { --paper: #f8f9fb; --ink: #1a1c1e; --faint: #5a5c63; --accent: #0a4bcc; --shade: #dbe7fd }
@media (prefers-color-scheme: dark) {
  svg { --paper: #1a1c1e; --ink: #e6e7e9; --faint: #a5a8ad; --accent: #8ab8ff; --shade: #233754 }
}
text { fill: var(--ink) }
.paper { fill: var(--paper) }
.code { font: 13px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace }
.label { font: 12px system-ui, Helvetica, Arial, sans-serif; fill: var(--accent) }
.title { font-weight: bold }
.faint { fill: var(--faint) }
.middle { text-anchor: middle }
.end { text-anchor: end }
.used { fill: var(--shade); stroke: var(--faint) }
.unused { fill: none; stroke: var(--faint) }
.band { fill: var(--shade) }"""


def text(x: int, y: int, content: object, classes: str) -> str:
    return f'<text x="{x}" y="{y}" class="{classes}">{escape(str(content), quote=False)}</text>'


def box(x: int, y: int, width: int, height: int, classes: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" class="{classes}"/>'


def drawing(height: int, shapes: Iterable[str]) -> str:
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    opening = [f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', f"<style>\n{STYLE}\n</style>"]
    return "\n".join([*opening, box(0, 0, WIDTH, height, "paper"), *shapes, "</svg>\n"])
