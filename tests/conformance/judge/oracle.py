"""Loaders that know each expectation, and depart from it in one chosen way."""

from ptformat_conformance.judge.outcomes import judge, requests
from ptformat_conformance.judge.tensors import within_reach
from ptformat_conformance.model.corpus import frozen_corpus
from ptformat_conformance.model.protocol import Declaration, Reply

CONTENT = ("dtype", "shape", "data", "view", "sha256")
REFUSED = Reply("refused", "no")
ASKED = {
    "root": {"reach": "root"},
    "root without keys": {"reach": "root", "root_keys": False},
    "dicts": {"reach": "dicts"},
    "everything": {},
    "values": {"level": "values"},
}


def right_answer(request, declaration):
    """Every tensor that the case is about, also beyond the declared reach. Each keeps its row, for cheats."""
    if request.level == "values":
        return request.case.expect["value"]
    wanted = within_reach(request.case.expect["tensors"], declaration.reach, request.root_key)
    return [
        {key: row[key] for key in CONTENT if key in row}
        | {"name": name, "row": row, "beyond_reach": tensor.beyond_reach}
        for tensor in wanted
        if tensor.required or tensor.beyond_reach
        for name, row in _as_given(tensor.row["name"] if tensor.name is None else tensor.name, tensor.row)
    ]


def _as_given(name, row):
    """A sparse tensor that is too large to make dense can only be given as its parts."""
    if row.get("parts") and row["data"] is None:
        return [(f"{name}.{key}", row | part | {"path": [*row["path"], key]}) for key, part in row["parts"].items()]
    return [(name, row)]


class Oracle:
    """`spoil(answer)` gives another answer, or None to leave it right. An honest one refuses in place of spoiling."""

    def __init__(self, spoil=lambda answer: None, honest=False, **declared):
        self.declaration = Declaration.parse({"resources": True} | declared, frozen_corpus())
        self.spoil, self.honest, self.spoiled = spoil, honest, set()

    def ask(self, request):
        if not request.case.expect:
            return REFUSED
        answer = right_answer(request, self.declaration)
        kind = "value" if request.level == "values" else "tensors"
        applies = kind == "tensors" if self.declaration.level == "tensors" else kind == "value"
        if not applies or (other := self.spoil(answer)) is None or other == answer:
            return Reply(kind, answer)
        self.spoiled.add(request.case.id)
        return REFUSED if self.honest else Reply(kind, other)

    def spoils(self, case):
        """Whether it departs from the case's expectation. That is quicker to learn than the outcome."""
        planned = requests(case, self.declaration, frozen_corpus().case)
        if not isinstance(planned, str):
            self.ask(planned[0])
        return case.id in self.spoiled

    def results(self, cases):
        return {case.id: judge(case, self, frozen_corpus().case) for case in cases}


def changing_nodes(change):
    """For the values level. `change(node)` gives another node, or None. Only the first that it changes is changed."""

    def spoil(root):
        pending = [(root, None)]
        while pending:
            node, trail = pending.pop()
            if isinstance(node, dict) and "type" in node and (new := change(node)) is not None:
                while trail:
                    holder, key, trail = trail
                    new = holder | {key: new} if isinstance(holder, dict) else [*holder[:key], new, *holder[key + 1 :]]
                return new
            children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
            pending += [(child, (node, key, trail)) for key, child in children if isinstance(child, dict | list)]
        return None

    return spoil
