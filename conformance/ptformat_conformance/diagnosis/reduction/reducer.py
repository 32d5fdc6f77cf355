"""From a file and a plan to a smaller file, and an account of what it still has of the original."""

import gzip
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from ptformat.inspection import Limits, Storage
from ptformat_conformance.diagnosis.checking import check_quickly
from ptformat_conformance.diagnosis.findings import ERROR
from ptformat_conformance.diagnosis.reduction import Unreducible, repacking, selection
from ptformat_conformance.diagnosis.reduction.geometry import Scale, content_bytes
from ptformat_conformance.diagnosis.reduction.graph import Entry, Graph, Node, reachable, written
from ptformat_conformance.diagnosis.reduction.weights import Weights
from ptformat_conformance.diagnosis.reduction.words import CUT_TO, Aliases, reworded
from ptformat_conformance.diagnosis.survey import Pickle, Survey, survey
from ptformat_conformance.model.containers import CONTAINERS

SMALLEST = Scale(3)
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
    """The text, bytes and globals of the original that are still in the pickle."""
    globals: list[str]
    keeps_tables: bool


class Reducer:
    def __init__(self, source: Any, limits: Limits, anonymous: bool) -> None:
        self.anonymous = anonymous
        self.original, self.graphs = _traced(source, limits)
        _require_rewritable(self.original)
        self.parts = _parts(self.original)
        self.pickle = self.parts[REWRITTEN[self.original.kind]]
        self.graph = self.graphs[self.pickle]
        self.ids = {mention.storage: mention.parsed for mention in self.pickle.mentions}
        self.fixed = selection.inner_parts(self.graph.root)
        self.optional = selection.optional_entries(self.graph.root, self.fixed)

    def usual_plan(self) -> Plan:
        """One example of each feature, as small as it can be."""
        return Plan(frozenset(selection.repetitive(self.graph.root, self.optional)))

    def droppable(self, plan: Plan) -> list[Entry]:
        nodes = reachable(self.graph.root, plan.dropped)
        return [entry for node in nodes for entry in self.optional.get(node, ()) if entry not in plan.dropped]

    def content_bytes(self, plan: Plan) -> int:
        return content_bytes((node.value for node in reachable(self.graph.root, plan.dropped)), plan.scale)

    def reduced(self, plan: Plan) -> Reduced:
        nodes = list(reachable(self.graph.root, plan.dropped))
        aliases = Aliases() if self.anonymous else None
        weights = Weights(nodes, self.ids, self._keys(nodes, aliases), plan.scale)
        replaced = reworded(nodes, self.fixed, aliases) | weights.replaced
        try:
            pickled = written(self.graph, plan.dropped, replaced)
        except RecursionError:
            raise Unreducible("its pickle is nested too deeply to be written again") from None
        if self.original.kind == "checkpoint":
            data = repacking.checkpoint(self.pickle, pickled, weights.blocks, plan.without, aliases)
        elif self.original.kind == "legacy":
            data = repacking.legacy(self.parts, self.graphs[self.parts["keys"]], pickled, weights.blocks)
        else:
            data = pickled
        data = gzip.compress(data, mtime=0) if self.original.wrapper == "gzip" else data
        return self._accounted(data, nodes, bool(weights.tables))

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

    def _accounted(self, data: bytes, sources: list[Node], keeps_tables: bool) -> Reduced:
        """The account comes from reading the new file, and not from what was meant to be written."""
        found, graphs = _traced(data, self.original.limits)
        if error := next((finding for finding in check_quickly(found) if finding.severity == ERROR), None):
            raise Unreducible(f"its parts depend on each other in a way that a smaller copy breaks ({error})")
        pickle = _parts(found)[self.pickle.part]
        nodes = list(reachable(graphs[pickle].root))
        old = [*filter(None, map(_text, sources))]
        whole, starts = set(old), {text[:CUT_TO] for text in old}
        texts = [text for text in map(_text, nodes) if text and (text in whole or text in starts)]
        kept = [str(name) for name in pickle.globals if name in self.pickle.globals]
        return Reduced(data, found, list(dict.fromkeys(texts)), kept, keeps_tables)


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
