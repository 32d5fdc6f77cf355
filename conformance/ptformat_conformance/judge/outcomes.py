"""From a case's verdict and a loader's reply to an outcome."""

from collections.abc import Callable
from dataclasses import dataclass

from ptformat_conformance.judge.tensors import match_listing, within_reach
from ptformat_conformance.judge.values import match_values
from ptformat_conformance.model.corpus import Case
from ptformat_conformance.model.protocol import Declaration, Loader, Reply, Request

# Worst first.
FAILURES = ("wrong", "dropped", "accepted", "crash", "timeout", "refused")
OUTCOMES = (*FAILURES, "skipped", "pass")


@dataclass(frozen=True)
class Result:
    outcome: str
    detail: str = ""


def judge(case: Case, loader: Loader, find_case: Callable[[str], Case]) -> Result:
    """Run one case, and its twin if the outcome depends on it."""
    declaration = loader.declaration
    planned = requests(case, declaration, find_case)
    if isinstance(planned, str):
        return Result("skipped", planned)
    own, valid = planned
    reply = loader.ask(own)
    if reply.ran:
        return Result("accepted", "a function that the file names was run")
    if reply.kind == "refused" and "twin" in case.data:
        twin_result = _compare(valid, loader.ask(valid), declaration)
        if twin_result.outcome == "pass":
            return twin_result
        return Result("skipped", f"refused, but its twin {valid.case.id} gave '{twin_result.outcome}'")
    if reply.kind == "refused" and case.verdict == "either":
        return Result("skipped", "refused, as a loader may")
    if reply.kind in ("tensors", "value") and case.verdict == "reject":
        # A loader that leaves the twin's calls inert never meets the fault in them.
        if reply.kind == "value" and _compare(valid, loader.ask(valid), declaration).outcome == "skipped":
            return Result("skipped", "loaded, but its twin cannot be compared")
        return Result("accepted", "the file was loaded, though it has to be refused")
    return _compare(own, reply, declaration)


def requests(case: Case, declaration: Declaration, find_case: Callable[[str], Case]) -> tuple[Request, Request] | str:
    """How to ask for a case, and for its valid twin or else itself; or why this loader cannot be asked."""
    if case.profile not in declaration.profiles:
        return f"the profile {case.profile} is not claimed"
    # A faulty file is put to the loader just as its valid twin would be.
    valid = _request(find_case(case.data["twin"]) if "twin" in case.data else case, declaration)
    if isinstance(valid, str):
        return valid
    level = valid.level if not case.expect or "value" in case.expect else "tensors"
    return Request(case, level, valid.root_key), valid


def _request(case: Case, declaration: Declaration) -> Request | str:
    """How to ask for a case that has an expectation, or why this loader cannot be asked."""
    if case.resource is not None and not declaration.resources:
        return "the adapter cannot select a resource"
    if declaration.level == "values" and "value" in case.expect:
        return Request(case, "values")
    root_key = case.data.get("root_key") if declaration.reach == "root" and declaration.root_keys else None
    if not any(tensor.required for tensor in within_reach(case.expect["tensors"], declaration.reach, root_key)):
        return "no tensor is within the loader's reach"
    return Request(case, "tensors", root_key)


def _compare(request: Request, reply: Reply, declaration: Declaration) -> Result:
    expect = request.case.expect
    if reply.kind == "value":
        mismatch = match_values(expect["value"], reply.body, declaration.conversions)
    elif reply.kind == "tensors":
        rows = expect["tensors"]
        mismatch = match_listing(rows, declaration.reach, request.root_key, reply.body, declaration.conversions)
    else:
        return Result("crash" if reply.kind == "crashed" else reply.kind, reply.body)
    return Result(*mismatch) if mismatch else Result("pass")
