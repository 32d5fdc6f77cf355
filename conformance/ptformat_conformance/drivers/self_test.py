"""Before the cases: does the adapter follow the protocol, and does the loader read anything at all?"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, islice

from ptformat_conformance.drivers.driver import Driver
from ptformat_conformance.drivers.temporary import temporary_folder, writing_temporary_files
from ptformat_conformance.judge.results import Result
from ptformat_conformance.model.corpus import Case, Corpus
from ptformat_conformance.model.messages import plain
from ptformat_conformance.model.protocol import AdapterError, Request

SIMPLEST = ("core/dtype-float32", "flat/dtype-float32")
TRIES_IN_A_PROFILE, MOST_TIMEOUTS = 3, 2
LOOK_AT_THE_ADAPTER = "  If the loader reads that file when you call it yourself, look at the adapter or the command."


class ReadsNothing(Exception):
    """The loader fails on every simple case, so that a long run would only say the same again."""


def self_test(
    driver: Driver, corpus: Corpus, judge_case: Callable[[Case], Result], long_run: Sequence[Case] = ()
) -> list[str]:
    """Return lines for the run's header, or raise AdapterError if the adapter is broken.

    Raise ReadsNothing if `long_run` has the simplest case, and the loader reads neither that nor others of it.
    """
    first = _first_case(judge_case, corpus)
    if first is None:
        return [f"self-test: not run, since the {corpus.subject} claims no case of a default profile"]
    case, result = first
    notes = _notes(driver, case, result, corpus.subject)
    ask_again = partial(judge_case, case) if corpus.subject == "writer" else partial(_ask_junk, driver)
    fault: str | None
    if driver.suspicion:
        # A loader might do this on one file. On a file that is no checkpoint at all, it is the adapter.
        ask_again()
        fault = driver.suspicion
    elif result.outcome == "crash":
        fault = driver.fault_when_idle()
    elif result.outcome == "timeout":
        fault = None
    else:
        # A second reply, or an exit after the first, shows only at the next request.
        judge_case(case)
        if not (fault := driver.suspicion):
            ask_again()
    if fault:
        raise AdapterError(fault)
    is_in_the_run = any(other.id == case.id for other in long_run)
    if result.outcome != "pass" and is_in_the_run and not _reads_any(long_run, judge_case):
        raise ReadsNothing("\n".join(notes))
    return notes


def _reads_any(cases: Sequence[Case], judge_case: Callable[[Case], Result]) -> bool:
    """Try a few cases of each profile, since a loader may read only one container, and not have declared that."""
    valid = (case for case in cases if case.verdict == "load" and case.profile != "scale")
    timeouts = 0
    for _, members in groupby(valid, lambda case: case.profile):
        plainest_first = sorted(members, key=lambda case: ("one-tensor" not in case.id, len(case.data["rules"])))
        outcomes = (judge_case(case).outcome for case in plainest_first)
        for outcome in islice((outcome for outcome in outcomes if outcome != "skipped"), TRIES_IN_A_PROFILE):
            timeouts += outcome == "timeout"
            if outcome == "pass" or timeouts == MOST_TIMEOUTS:
                return outcome == "pass"
    return False


def _first_case(judge_case: Callable[[Case], Result], corpus: Corpus) -> tuple[Case, Result] | None:
    for case in _simplest_first(corpus):
        if (
            case.verdict == "load"
            and case.profile in corpus.default_profiles
            and (result := judge_case(case)).outcome != "skipped"
        ):
            return case, result
    return None


def _simplest_first(corpus: Corpus) -> Iterator[Case]:
    """Yield the cases. The rest of the corpus is read only if the simplest are not enough."""
    yield from corpus.cases(among=SIMPLEST)
    yield from corpus.cases()


def _ask_junk(driver: Driver) -> None:
    """Send a file that is no checkpoint, to see that the adapter reports an error in a well-formed reply."""
    with temporary_folder() as folder:
        with writing_temporary_files():
            (folder / "junk.pt").write_bytes(b"\xff is not a checkpoint\n" * 8)
        case = Case({"id": "a file that is no checkpoint", "input": {"path": "junk.pt"}}, folder)
        driver.ask(Request(case, "tensors"))


def _notes(driver: Driver, case: Case, result: Result, subject: str) -> list[str]:
    if result.outcome != "pass":
        problem = plain(result.detail).partition("\n")[0]
        first = f"self-test: even {case.id} gives '{result.outcome}': {problem}"
        if subject == "writer":
            return [first, *(driver.transcript.show() if result.outcome in ("refused", "crash", "timeout") else ())]
        return [first, LOOK_AT_THE_ADAPTER, *driver.transcript.show(), *driver.transcript.show_traceback()]
    if driver.chatter:
        return [f"self-test: passed, but stdout has text that is no reply, and is ignored: {driver.chatter[:80]!r}"]
    return ["self-test: passed"]
