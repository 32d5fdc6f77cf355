"""The text of `ptformat explain`, for a reader who has an error message and has not read the manual."""

from collections.abc import Iterator
from typing import Any

from ptformat.wording import counted, some
from ptformat_inspector.by_release import named, summary
from ptformat_inspector.cli.paragraphs import joined, paragraph
from ptformat_inspector.findings import ERROR, Finding

MOST_CAUSES = 5

Report = dict[str, Any]


def explanation_lines(file: str, report: Report, verbose: bool) -> Iterator[str]:
    answer = report["torch_load"]
    yield f"{file}: {verdict(report)} (torch {answer['release']}, on a machine with no GPU)"
    yield from paragraph("Releases", list(release_lines(answer)))
    if not answer["loads"] and answer["certain"]:
        yield from paragraph("Error", [answer["error"] or "ptformat does not know which message torch prints for this"])
    causes = answer["causes"]
    if len(causes) > 1:
        causes = [f"({number}) {cause}" for number, cause in enumerate(causes, 1)]
    yield from paragraph("Cause", causes, MOST_CAUSES)
    for index, step in enumerate(answer["remedy"]):
        yield from step_lines("" if index else "What to do", step)
    if answer["if_trusted"]:
        yield from step_lines("Or", answer["if_trusted"])
    yield from paragraph("Beware", [caution["message"] for caution in report["cautions"]])
    yield from paragraph("Not listed", [unlisted["message"] for unlisted in report["unlisted"]])
    if report["data_unread"]:
        unread = "the weights were not read, so they may be damaged: run ptformat check to find out"
        yield from paragraph("Not checked", [unread])
    if not report["errors"]:
        yield from paragraph("Holds", [contents(report)])
    if verbose:
        yield from detail_lines(report)


def release_lines(answer: Report) -> Iterator[str]:
    answers = answer["by_release"]
    newest = f"ptformat knows torch up to {answer['newest_release']}"
    yield f"{summary(answers)}. {newest}" if answers else newest
    if others := [each for each in answers if answer["release"] not in each["releases"]]:
        yield from (f"in {named(each['releases'])}: {each['error']}" for each in others if each["error"])
        if not all(each["loads"] for each in others):
            yield f"the lines below are for {answer['release']}: for another release, add --torch=VERSION"


def verdict(report: Report) -> str:
    answer = report["torch_load"]
    if report["errors"] and all(error.get("unknown") for error in report["errors"]):
        return "ptformat cannot tell what torch.load does with it"
    if not answer["loads"]:
        return "torch.load fails" if answer["certain"] else "it is not certain what torch.load does with it"
    loads = "torch.load loads it" if answer["certain"] else "torch.load probably loads it"
    return f"{loads}, but do not trust the values" if answer["causes"] else loads


def contents(report: Report) -> str:
    text = f"{counted(report['tensors'], 'tensor')}, {counted(report['elements'], 'element')}"
    if report["numpy_values"]:
        text += f" (NumPy arrays and scalars among them: {report['numpy_values']})"
    if report["model_parts"]:
        text += f". The model's weights seem to be those whose names begin with {some(report['model_parts'][:1])}"
    return text


def step_lines(title: str, step: Report) -> Iterator[str]:
    yield from paragraph(title, [step["text"]])
    if step["line"]:
        yield from ["", step["line"], ""]  # Whole and not indented, so that it can be pasted.


def detail_lines(report: Report) -> Iterator[str]:
    yield from paragraph("Errors", [str(Finding(ERROR, **error)) for error in report["errors"]])
    if report["container"] == "unknown":
        return
    wrapper = f" in a {report['wrapper']} wrapper" if report["wrapper"] else ""
    yield from paragraph("Container", [report["container"] + wrapper])
    yield from paragraph("Written by", [releases(report["releases"])])
    yield from paragraph("Obstacles", report["weights_only"]["obstacles"])
    if why := report["weights_only"]["no_line"]:
        yield from paragraph("Safe list", [f"no add_safe_globals line is offered: {why}"])
    for title, allowed in (("Not allowed", False), ("Globals", True)):
        yield from paragraph(title, [joined(item["name"] for item in report["globals"] if item["allowed"] == allowed)])


def releases(bounds: Report) -> str:
    match bounds["earliest"], bounds["latest"]:
        case None, None:
            words = "an unknown release"
        case earliest, None:
            words = f"torch {earliest} or later"
        case None, latest:
            words = f"torch {latest} or earlier"
        case earliest, latest:
            words = f"torch {earliest}" if latest == earliest else f"torch {earliest} to {latest}"
    return f"{words} ({bounds['reason']})"
