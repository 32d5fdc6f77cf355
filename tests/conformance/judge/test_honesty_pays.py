"""Turning a silent failure into a clean refusal never makes a figure worse: on any case, under any declaration."""

from fractions import Fraction
from functools import cache

import pytest

from ptformat_conformance.model.conversions import CONVERSIONS
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.reports import score_file
from ptformat_conformance.reports.comparison import Comparison
from ptformat_conformance.reports.headline import Headline
from tests.conformance.judge.oracle import ASKED, Oracle, changing_nodes


def flipped(tensor):
    return (
        tensor | {"data": f"{int(tensor['data'][:2], 16) ^ 1:02x}{tensor['data'][2:]}"} if tensor.get("data") else None
    )


def is_plain(tensor):
    return tensor["row"].get("kind") == "dense" and "inside" not in tensor["row"]


# The conversion that is left out rewrites the answer in place, and here the answer is the expectation.
LENIENT = tuple(name for name in CONVERSIONS if name != "unevaluated-calls")
WITH_TENSORS = {
    "leaves out what is beyond its reach": lambda answer: [tensor for tensor in answer if not tensor["beyond_reach"]],
    "leaves out unknown tensors": lambda answer: list(filter(is_plain, answer)),
    "misreads what is not float32": lambda answer: [t if t["dtype"] == "float32" else flipped(t) or t for t in answer],
}
WITH_VALUES = {
    "misreads what is not float32": changing_nodes(lambda n: flipped(n) if n.get("dtype") != "float32" else None),
    "reads a float as 7": changing_nodes(lambda node: 7777 if node["type"] == "float" else None),
}


@cache
def right_results(asked, conversions):
    return Oracle(**ASKED[asked], conversions=list(conversions)).results(frozen_corpus().cases())


def figures(score):
    """Higher is better."""
    headline, tallies = Headline(score), score["profiles"] | {"total": score["total"]}
    found = {name: Fraction(counts["passed"], counts["counted"] or 1) for name, counts in tallies.items()}
    found |= {f"misleads: {kind}": -counts.total() for kind, counts in headline.misled.items()}
    return found | {"safe": headline.bad_files["pass"], "unsafe": -headline.unsafe}


@pytest.mark.parametrize(
    ("asked", "fault"),
    [(asked, fault) for asked in ASKED for fault in (WITH_VALUES if asked == "values" else WITH_TENSORS)],
)
@pytest.mark.parametrize("conversions", [(), pytest.param(LENIENT, marks=pytest.mark.slow)], ids=["strict", "lenient"])
def test_a_refusal_is_never_worse_than_silence(asked, fault, conversions):
    corpus, spoil = frozen_corpus(), (WITH_VALUES if asked == "values" else WITH_TENSORS)[fault]
    declared = ASKED[asked] | {"conversions": list(conversions)}
    silent, honest = Oracle(spoil, **declared), Oracle(spoil, honest=True, **declared)
    spoiled = {case.id for case in corpus.cases() if silent.spoils(case)}
    touched = [case for case in corpus.cases() if case.id in spoiled or case.data.get("twin") in spoiled]
    before, after = (right_results(asked, conversions) | loader.results(touched) for loader in (silent, honest))
    assert touched or (asked, fault) == ("everything", "leaves out what is beyond its reach")
    old, new = (score_file.score(corpus, silent.declaration, results) for results in (before, after))
    assert Comparison(old, new).changes()["worse"] == {}
    assert [name for name, figure in figures(new).items() if figure < figures(old)[name]] == []
