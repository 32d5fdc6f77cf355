"""From a case's verdict and a loader's reply to an outcome."""

from collections.abc import Callable

from ptformat_conformance.judge.results import Incomparable, Result
from ptformat_conformance.judge.tensors import judge_listing, out_of_reach, within_reach
from ptformat_conformance.judge.values import match_values
from ptformat_conformance.model.corpus import VALID, Case
from ptformat_conformance.model.protocol import Declaration, Loader, Reply, Request

RAN = "a function that the file names was run"
UNDESCRIBED = "it was loaded, but the adapter could not describe the answer"


def judge(case: Case, loader: Loader, find_case: Callable[[str], Case]) -> Result:
    """Run one case, and its twin if the outcome depends on it."""
    planned = requests(case, loader.declaration, find_case)
    if isinstance(planned, str):
        return Result("skipped", planned)
    own, valid = planned
    reply = loader.ask(own)
    result = _outcome(own, reply, valid, loader)
    if result.outcome == "pass" and reply.missed_fixtures and case.verdict not in VALID:
        return Result("skipped", "it tried to import what the file names, and failed only for want of it")
    return result


def _outcome(own: Request, reply: Reply, valid: Request, loader: Loader) -> Result:
    case, declaration = own.case, loader.declaration
    if reply.ran:
        return Result("accepted", RAN, RAN)
    if reply.kind == "refused" and "twin" in case.data:
        twin = _compare(valid, loader.ask(valid), declaration)
        if twin.outcome == "pass":
            return Result("pass")
        return Result("skipped", f"refused, but its twin {valid.case.id} gave '{twin.outcome}'")
    if reply.kind == "refused" and case.verdict == "either":
        return Result("skipped", "refused, as a loader may")
    if reply.kind in ("tensors", "value", "undescribed") and case.verdict == "reject":
        # A loader that leaves the twin's calls inert never meets the fault in them.
        if reply.kind == "value" and _compare(valid, loader.ask(valid), declaration).outcome == "skipped":
            return Result("skipped", "loaded, but its twin cannot be compared")
        return Result("accepted", "the file was loaded, though it has to be refused", "a faulty file is loaded")
    return _compare(own, reply, declaration)


def requests(case: Case, declaration: Declaration, find_case: Callable[[str], Case]) -> tuple[Request, Request] | str:
    """How to ask for a case, and for its valid twin or else itself; or why this loader cannot be asked."""
    if case.profile not in declaration.profiles:
        return f"the profile {case.profile} is not claimed"
    if "unjudged" in case.data:
        return str(case.data["unjudged"])
    if case.resource is not None and not declaration.resources:
        return "the adapter cannot select a resource"
    # A faulty file is put to the loader just as its valid twin would be.
    valid = _request(find_case(case.data["twin"]) if "twin" in case.data else case, declaration)
    if isinstance(valid, str):
        return valid
    level = valid.level if not case.expect or "value" in case.expect else "tensors"
    return Request(case, level, valid.root_key), valid


def beyond_level(case: Case, level: str, find_case: Callable[[str], Case]) -> bool:
    """Whether no loader at this level can pass, for want of a tensor to compare. No other claim has a part in that."""
    expect = (find_case(case.data["twin"]) if "twin" in case.data else case).data.get("expect")
    if not expect or (level == "values" and "value" in expect):
        return False
    return all(row.get("optional") for row in expect["tensors"])


def _request(case: Case, declaration: Declaration) -> Request | str:
    """How to ask for a case that has an expectation, or why this loader cannot be asked."""
    container = case.data.get("container")
    if declaration.containers and container and container not in declaration.containers:
        return f"the container {container} is not claimed"
    if declaration.file_name and "container.content" in case.data.get("rules", ()) and case.path.suffix != ".pt":
        return "the case is about the file's name, and the loader asks for another"
    if declaration.level == "values" and "value" in case.expect:
        return Request(case, "values")
    root_key = case.data.get("root_key") if declaration.reach == "root" and declaration.root_keys else None
    if not any(tensor.required for tensor in within_reach(case.expect["tensors"], declaration.reach, root_key)):
        return "no tensor is within the loader's reach"
    return Request(case, "tensors", root_key)


def _compare(request: Request, reply: Reply, declaration: Declaration) -> Result:
    expect, reach, conversions = request.case.expect, declaration.reach, declaration.conversions
    found: Result | None = None
    try:
        if reply.kind == "value":
            found = match_values(expect["value"], reply.body, conversions)
        elif reply.kind == "tensors":
            found = judge_listing(expect["tensors"], reach, request.root_key, reply.body, conversions)
    except Incomparable as reason:
        found = Result("skipped", str(reason))
    if reply.kind in ("value", "tensors"):
        return found or Result("pass")
    if reply.kind == "undescribed":
        return Result("skipped", f"{UNDESCRIBED}: {reply.body}")
    if reply.kind == "refused" and reach != "everything":
        found = out_of_reach(within_reach(expect["tensors"], reach, request.root_key), f"refused: {reply.body}")
    return found or Result("crash" if reply.kind == "crashed" else reply.kind, reply.body)
