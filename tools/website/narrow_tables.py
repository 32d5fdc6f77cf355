"""The Sphinx extension that lets a narrow screen show a wide table as one card for each row."""

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata

FEWEST_COLUMNS = 4
LONGEST_WORD = 14
"""Of code, in a table with fewer columns. A longer one would have to be broken."""


def label_cells(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """Each cell repeats its column's heading, which the style sheet shows only on a card."""
    for table in doctree.findall(nodes.table):
        head, *rows = table.findall(nodes.row)
        headings = [cell.astext() for cell in head.children]
        words = (word for code in table.findall(nodes.literal) for word in code.astext().split())
        fits = len(headings) < FEWEST_COLUMNS and all(len(word) <= LONGEST_WORD for word in words)
        # A table that is folded into repeating columns has no one thing in a row.
        if fits or len(set(headings)) < len(headings):
            continue
        table["classes"] += ["cards", "labelled"]
        for row in rows:
            for heading, cell in zip(headings, list(row.findall(nodes.entry)), strict=True):
                if cell.astext():
                    cell.insert(0, nodes.inline("", heading, classes=["column-label"]))
                else:
                    cell["classes"].append("blank")


def setup(app: Sphinx) -> ExtensionMetadata:
    # After the search has read the rows.
    app.connect("doctree-resolved", label_cells, priority=700)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
