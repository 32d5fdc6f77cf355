"""The `ptformat` command."""

from ptformat_inspector.cli import main as inspector

SUMMARIES = {
    "explain": inspector.SUMMARIES["explain"],
    "reduce": inspector.SUMMARIES["reduce"],
    "rule": "print a rule of the specification, with its sources and its cases",
    "report": "make an HTML, Markdown, JUnit or SVG report from a score file",
    "compare": "show how two score files differ",
    "export": "copy the corpus out, for a project to vendor",
}
COMMANDS = inspector.COMMANDS | {name: ("ptformat_conformance.cli", summary) for name, summary in SUMMARIES.items()}


def main(arguments: list[str] | None = None) -> int:
    return inspector.main(arguments, COMMANDS)
