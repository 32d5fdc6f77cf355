"""The Sphinx extension: rules, byte layouts, and the parts of pages that are generated."""

import os
from typing import ClassVar

from docutils import nodes
from docutils.parsers.rst import directives
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx.util.typing import ExtensionMetadata, OptionSpec

from specification import surveys
from specification.exhibits import Exhibit
from specification.passages import layouts
from specification.passages.examples import PARTS
from specification.sources import sources_in
from website import choosing, loader_pages, mending, opener, tables
from website.catalogue import catalogue
from website.rendering import render

KINDS = {"read": "Read", "refuse": "Refuse", "may": "May refuse", "write": "Write"}
BASES = {"observed": "observed", "source": "read in source", "defined": "defined here"}
HELPERS = {
    "tables": tables,
    "choosing": choosing,
    "loader_pages": loader_pages,
    "mending": mending,
    "opener": opener,
    "surveys": surveys,
}


class Templated(SphinxDirective):
    def html(self, template: str, **values: object) -> nodes.Node:
        return nodes.raw("", render(template, self.env.docname, site=catalogue(), **values), format="html")

    def unsearched(self, template: str, **values: object) -> nodes.Node:
        """For what only repeats ids from elsewhere, and would bury the right page in a search."""
        return nodes.container("", self.html(template, **values), classes=["no-search"])


class Rule(Templated):
    """One requirement, under a permanent id."""

    required_arguments = 1
    has_content = True
    option_spec: ClassVar[OptionSpec] = {
        "kind": lambda text: directives.choice(text, list(KINDS)),
        "basis": lambda text: directives.choice(text, list(BASES)),
        "untested": directives.unchanged_required,
        "source": sources_in,
    }

    def run(self) -> list[nodes.Node]:
        (identifier,) = self.arguments
        if not {"kind", "basis"} <= self.options.keys():
            raise self.error(f"the rule {identifier} needs :kind: and :basis:")
        anchor, kind = f"rule-{identifier}", self.options["kind"]
        rule = nodes.container(ids=[anchor], classes=["rule", kind])
        self.env.domains.standard_domain.note_object("rule", identifier, anchor, location=rule)
        rule += self.unsearched("rule-head", id=identifier, kind=KINDS[kind], basis=BASES[self.options["basis"]])
        rule += self.parse_content_to_nodes()
        if "source" in self.options:
            rule += self.unsearched("rule-sources", sources=self.options["source"])
        profiles = surveys.profiles_of(identifier, self.options)
        rule += self.unsearched("rule-profiles", id=identifier, profiles=profiles, is_for_writers=kind == "write")
        rule += self.unsearched("rule-links", id=identifier, untested=self.options.get("untested"))
        return [rule]


class Example(Templated):
    """A case of the corpus, with the parts of it that are named after its id."""

    required_arguments = 2
    optional_arguments = len(PARTS) - 1

    def run(self) -> list[nodes.Node]:
        corpus, (case, *show) = catalogue().corpus, self.arguments
        if case not in corpus.ids:
            raise self.error(f"there is no case {case}")
        if not PARTS.keys() >= set(show):
            raise self.error(f"an example shows some of {', '.join(PARTS)}")
        return [self.unsearched("example", exhibit=Exhibit(corpus.case(case)), show=show)]


class Generated(Templated):
    """A table that is made from the corpus, the results or the reference."""

    required_arguments = 1
    optional_arguments = 1

    def run(self) -> list[nodes.Node]:
        name, *subject = self.arguments
        part = self.html if name in ("profiles", "limits") else self.unsearched
        repository = os.environ.get("PTFORMAT_REPOSITORY")  # Only the workflow that publishes the site knows it.
        return [part(f"generated/{name}", subject="".join(subject), repository=repository, **HELPERS)]


class Layout(Templated):
    """A diagram and a table of a structure in `layouts.json`."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        (name,) = self.arguments
        return [self.html("layout", title=layouts.title(name), fields=layouts.rows(name))]


def link_ids(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """A case's id in backticks becomes a link. So does a rule's in findings; elsewhere it may be Python."""
    site, root = catalogue(), "../" * page.count("/")
    for literal in list(doctree.findall(nodes.literal)):
        text = literal.astext()
        if isinstance(literal.parent, nodes.reference | nodes.title):
            continue
        if text in site.corpus.ids:
            target = f"cases/{text}.html"
        elif text in site.rules and page.startswith(("loaders/", "writers/")):
            target = site.rule_url(text)
        else:
            continue
        literal.parent.replace(literal, nodes.reference("", "", literal.deepcopy(), refuri=root + target))


def wrap_formulas(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """On a narrow screen, the end of a formula or a grammar would otherwise be out of sight."""
    if page.startswith("spec/"):
        for block in doctree.findall(nodes.literal_block):
            block["classes"].append("wrapped")


def setup(app: Sphinx) -> ExtensionMetadata:
    # This gives the role {rule}`id`.
    app.add_crossref_type("rule", "rule", objname="rule")
    app.add_directive_to_domain("std", "rule", Rule, override=True)
    app.add_directive("layout", Layout)
    app.add_directive("example", Example)
    app.add_directive("generated", Generated)
    app.connect("doctree-resolved", link_ids)
    app.connect("doctree-resolved", wrap_formulas)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
