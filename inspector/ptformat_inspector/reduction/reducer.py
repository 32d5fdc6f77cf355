"""From a file and a plan to a smaller file, and an account of what it still has of the original."""

import gzip
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from ptformat import Limits, Storage
from ptformat_inspector.checking import check_quickly
from ptformat_inspector.findings import ERROR
from ptformat_inspector.pickles import Pickle
from ptformat_inspector.reduction import (
    KEEP_NAMES,
    Unreducible,
    arrays,
    broken,
    public,
    remains,
    repacking,
    selection,
)
from ptformat_inspector.reduction.aliases import Aliases
from ptformat_inspector.reduction.anonymity import Anonymiser
from ptformat_inspector.reduction.geometry import STEPS, WHOLE, Scale, content_bytes
from ptformat_inspector.reduction.graph import Entry, Graph, Node, as_it_is, reachable, written
from ptformat_inspector.reduction.objects import changed_objects
from ptformat_inspector.reduction.weights import Weights
from ptformat_inspector.reduction.words import shortened
from ptformat_inspector.tolerant_reading import TolerantReading, read_tolerantly

INSTEAD_OF_REDUCING = {
    **dict.fromkeys(("model-json", "torchscript", "package", "export"), "its code depends on its weights"),
    "shards": "reduce one of its shards",
    "nemo": "unpack it with tar, and reduce model_weights.ckpt",
}
# The containers that can be rewritten, and the pickle that holds the value of each.
REWRITTEN = {"checkpoint": "data.pkl", "legacy": "object", "pickle": "pickle"}


@dataclass(frozen=True)
class Plan:
    dropped: frozenset[Entry]
    scale: Scale
    without: frozenset[str] = frozenset()
    """Records of the archive to leave out."""


class Reduced(NamedTuple):
    data: bytes
    reading: TolerantReading
    remains: remains.Remains
    changed_objects: list[str]
    """The classes and functions whose own code is given other parts than it wrote, and may refuse them."""


class Reducer:
    def __init__(self, source: Any, limits: Limits, anonymous: bool) -> None:
        self.anonymous = anonymous
        self.scales = [Scale(step, anonymous) for step in STEPS] + ([] if anonymous else [WHOLE])
        self.original = read_tolerantly(source, None, limits, traced=True)
        _require_rewritable(self.original)
        self.graphs = _graphs(self.original)
        part = REWRITTEN[self.original.kind]
        self.pickle, self.graph = _own_pickles(self.original)[part], self.graphs[part]
        self.ids = {mention.storage: mention.parsed for mention in self.pickle.mentions}
        self.nodes = list(reachable(self.graph.root))
        self.arrays = [node for node in self.nodes if arrays.is_array(node.value)]
        self.fixed = selection.inner_parts(self.nodes)
        self.optional = selection.optional_entries(self.nodes, self.fixed)
        self.usual_plan = Plan(frozenset(selection.repetitive(self.nodes, self.fixed, self.optional)), self.scales[0])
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
        anonymiser = Anonymiser(nodes, aliases) if aliases else None
        weights = Weights(nodes, self.ids, self._keys(nodes), plan.scale, aliases)
        replaced = weights.replaced if anonymiser else shortened(nodes, self.fixed) | weights.replaced
        spelling = anonymiser.spelling if anonymiser else as_it_is
        try:
            data = written(self.graph, dropped, replaced, spelling)
            if self.original.kind == "checkpoint":
                data = repacking.checkpoint(self.pickle, data, weights.blocks, plan.without, self.anonymous)
            elif self.original.kind == "legacy":
                data = repacking.legacy(self.graphs, data, weights.blocks, spelling)
        except RecursionError:
            raise Unreducible("its pickle is nested too deeply to be written again") from None
        data = gzip.compress(data, mtime=0) if self.original.wrapper == "gzip" else data
        found, held = self._read_back(data)
        if anonymiser is None:
            others = (reachable(graph.root) for graph in self.graphs.values() if graph is not self.graph)
            left = remains.shared(remains.held_by(chain(nodes, *others)), held)
            return Reduced(data, found, left, changed_objects(nodes, dropped, replaced))
        changed = changed_objects(nodes, dropped, {*replaced, *anonymiser.changed})
        names = [name if name in public.GLOBALS else anonymiser.aliases.dotted(name) for name in changed]
        return Reduced(data, found, remains.held_by(anonymiser.kept), names)

    def _keys(self, nodes: list[Node]) -> dict[str, str]:
        """The new key of each storage. Keys that counted from 0 do so again: torch works out offsets from that."""
        mentioned = (self.ids.get(node.value) for node in nodes if isinstance(node.value, Storage))
        keys = list(dict.fromkeys(parsed.key for parsed in mentioned if parsed))
        every = list(dict.fromkeys(parsed.key for parsed in self.ids.values()))
        if self.original.kind == "checkpoint" and every == [str(number) for number in range(len(every))]:
            return {key: str(number) for number, key in enumerate(keys)}
        if not self.anonymous:
            return {key: key for key in keys}
        return {key: str(number) if key.isdigit() else f"n{number}" for number, key in enumerate(keys, 10)}

    def _read_back(self, data: bytes) -> tuple[TolerantReading, remains.Remains]:
        found = read_tolerantly(data, None, self.original.limits, traced=True)
        if error := next((finding for finding in check_quickly(found) if finding.severity == ERROR), None):
            reason = f"its parts depend on each other in a way that a smaller copy breaks (rule {error.rule})"
            raise Unreducible(f"{reason}. {KEEP_NAMES}" if self.anonymous else reason, str(error))
        return found, remains.held_by(node for graph in _graphs(found).values() for node in reachable(graph.root))


def _graphs(found: TolerantReading) -> dict[str, Graph]:
    return {part: Graph(pickle.trace or ()) for part, pickle in _own_pickles(found).items()}


def _own_pickles(found: TolerantReading) -> dict[str, Pickle]:
    """The file's own pickles, without those of the storages inside a bare pickle."""
    return {pickle.part: pickle for pickle in found.pickles if pickle.container is found.container}


def _require_rewritable(found: TolerantReading) -> None:
    if found.faults:
        raise broken(found.faults[0])
    if found.wrapper == "folder" or found.kind == "holder":
        raise Unreducible("it is an unzipped checkpoint, or only holds one: reduce the checkpoint's own file")
    if found.wrapper not in (None, "gzip"):
        raise Unreducible(f"it is compressed with {found.wrapper}: unpack it, and reduce what comes out")
    if found.kind not in REWRITTEN:
        advice = INSTEAD_OF_REDUCING.get(found.kind)
        scope = "only checkpoints, legacy files and bare pickles can be rewritten"
        reason = f"{scope}, and this is the {found.kind} container"
        raise Unreducible(f"{reason}: {advice}" if advice else reason)
