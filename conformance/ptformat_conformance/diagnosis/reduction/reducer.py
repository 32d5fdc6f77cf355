"""From a file and a plan to a smaller file, and an account of what it still has of the original."""

import gzip
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from ptformat.inspection import Limits, Storage
from ptformat_conformance.diagnosis.checking import check_quickly
from ptformat_conformance.diagnosis.findings import ERROR
from ptformat_conformance.diagnosis.reduction import Unreducible, arrays, repacking, selection
from ptformat_conformance.diagnosis.reduction.geometry import Scale, content_bytes
from ptformat_conformance.diagnosis.reduction.graph import Entry, Graph, Node, reachable, written
from ptformat_conformance.diagnosis.reduction.objects import changed_objects
from ptformat_conformance.diagnosis.reduction.weights import Weights
from ptformat_conformance.diagnosis.reduction.words import CUT_TO, Aliases, reworded
from ptformat_conformance.diagnosis.survey import Pickle, Survey, survey
from ptformat_conformance.model.containers import CONTAINERS

SMALLEST = Scale(3)
SMALL_COUNTS = set(range(10))
# The containers that can be rewritten, and the pickle that holds the value of each.
REWRITTEN = {"checkpoint": "data.pkl", "legacy": "object", "pickle": "pickle"}


@dataclass(frozen=True)
class Plan:
    dropped: frozenset[Entry]
    scale: Scale = SMALLEST
    without: frozenset[str] = frozenset()
    """Records of the archive to leave out."""


class Reduced(NamedTuple):
    data: bytes
    survey: Survey
    texts: list[str]
    """The text, bytes, globals and numbers of the original that are still in a pickle."""
    globals: list[str]
    numbers: list[float]
    keeps_tables: bool
    changed_objects: list[str]
    """The classes and functions whose own code is given other parts than it wrote, and may refuse them."""


class Reducer:
    def __init__(self, source: Any, limits: Limits, anonymous: bool) -> None:
        self.anonymous = anonymous
        self.original, self.graphs = _traced(source, limits)
        _require_rewritable(self.original)
        self.parts = _parts(self.original)
        self.pickle = self.parts[REWRITTEN[self.original.kind]]
        self.graph = self.graphs[self.pickle]
        self.ids = {mention.storage: mention.parsed for mention in self.pickle.mentions}
        self.nodes = list(reachable(self.graph.root))
        self.arrays = [node for node in self.nodes if arrays.is_array(node.value)]
        self.fixed = selection.inner_parts(self.nodes)
        self.optional = selection.optional_entries(self.nodes, self.fixed)
        self.usual_plan = Plan(frozenset(selection.repetitive(self.nodes, self.fixed, self.optional)))
        """One example of each feature, as small as it can be."""

    def droppable(self, plan: Plan) -> list[Entry]:
        nodes = reachable(self.graph.root, plan.dropped)
        return [entry for node in nodes for entry in self.optional.get(node, ()) if entry not in plan.dropped]

    def content_bytes(self, plan: Plan) -> int:
        return content_bytes((node.value for node in reachable(self.graph.root, plan.dropped)), plan.scale)

    def reduced(self, plan: Plan) -> Reduced:
        dropped = plan.dropped.union(*(arrays.surplus_objects(node, plan.scale) for node in self.arrays))
        nodes = list(reachable(self.graph.root, dropped))
        aliases = Aliases() if self.anonymous else None
        weights = Weights(nodes, self.ids, self._keys(nodes, aliases), plan.scale)
        replaced = reworded(nodes, self.fixed, aliases) | weights.replaced
        try:
            pickled = written(self.graph, dropped, replaced)
        except RecursionError:
            raise Unreducible("its pickle is nested too deeply to be written again") from None
        if self.original.kind == "checkpoint":
            data = repacking.checkpoint(self.pickle, pickled, weights.blocks, plan.without, aliases)
        elif self.original.kind == "legacy":
            data = repacking.legacy(self.parts, self.graphs[self.parts["keys"]], pickled, weights.blocks)
        else:
            data = pickled
        data = gzip.compress(data, mtime=0) if self.original.wrapper == "gzip" else data
        return self._accounted(data, nodes, bool(weights.tables), changed_objects(nodes, dropped, replaced))

    def _keys(self, nodes: list[Node], aliases: Aliases | None) -> dict[str, str]:
        """Keys that counted from 0 do so again, since torch can work out offsets from that."""
        mentioned = (self.ids.get(node.value) for node in nodes if isinstance(node.value, Storage))
        keys = list(dict.fromkeys(parsed.key for parsed in mentioned if parsed))
        every = list(dict.fromkeys(parsed.key for parsed in self.ids.values()))
        if self.original.kind != "checkpoint":
            return {key: key for key in keys}
        if every == [str(number) for number in range(len(every))]:
            return {key: str(number) for number, key in enumerate(keys)}
        return {key: aliases(key) if aliases and not key.isdigit() else key for key in keys}

    def _accounted(self, data: bytes, sources: list[Node], keeps_tables: bool, changed: list[str]) -> Reduced:
        """The account comes from reading the new file, and not from what was meant to be written."""
        found, graphs = _traced(data, self.original.limits)
        if error := next((finding for finding in check_quickly(found) if finding.severity == ERROR), None):
            raise Unreducible(f"its parts depend on each other in a way that a smaller copy breaks ({error})")
        parts = _parts(found)
        nodes = list(reachable(graphs[parts[self.pickle.part]].root))
        # A legacy file's other pickles are copied.
        copied = [n for name, part in parts.items() if name != self.pickle.part for n in reachable(graphs[part].root)]
        old = [*filter(None, map(_text, sources + copied))]
        whole, starts = set(old), {text[:CUT_TO] for text in old}
        texts = [text for text in map(_text, nodes + copied) if text and (text in whole or text in starts)]
        named = {name for part in self.parts.values() for name in part.globals}
        kept = [str(name) for part in parts.values() for name in part.globals if name in named]
        old_numbers = _numbers(sources + copied)
        numbers = [number for number in _numbers(nodes + copied) if number in old_numbers]
        return Reduced(data, found, [*dict.fromkeys(texts)], [*dict.fromkeys(kept)], numbers, keeps_tables, changed)


def _traced(source: Any, limits: Limits) -> tuple[Survey, dict[Pickle, Graph]]:
    graphs: defaultdict[Pickle, Graph] = defaultdict(Graph)
    return survey(source, None, limits, lambda pickle, machine: graphs[pickle].follow(machine)), graphs


def _parts(found: Survey) -> dict[str, Pickle]:
    """The file's own pickles, without those of the storages inside a bare pickle."""
    return {pickle.part: pickle for pickle in found.pickles if pickle.container is found.container}


def _text(node: Node) -> str | None:
    if not node.is_literal or not isinstance(node.value, str | bytes | bytearray):
        return None
    return node.value if isinstance(node.value, str) else node.value.decode("latin1")


def _numbers(nodes: list[Node]) -> dict[float, None]:
    """Without the counts that every small tensor has."""
    values = (node.value for node in nodes if node.is_literal and type(node.value) in (int, float))
    return dict.fromkeys(value for value in values if value not in SMALL_COUNTS)


def _require_rewritable(found: Survey) -> None:
    if found.faults:
        raise Unreducible(f"it is broken, so `ptformat check` gives a better report: {found.faults[0]}")
    if found.wrapper == "folder" or found.kind == "holder":
        raise Unreducible("it is an unzipped checkpoint, or only holds one: reduce the checkpoint's own file")
    if found.wrapper not in (None, "gzip"):
        raise Unreducible(f"it is compressed with {found.wrapper}: unpack it, and reduce what comes out")
    if found.kind not in REWRITTEN:
        advice = CONTAINERS[found.kind].instead_of_reducing
        scope = "only checkpoints, legacy files and bare pickles can be rewritten"
        raise Unreducible(f"{scope}, and this is the {found.kind} container" + f": {advice}" * bool(advice))
