"""What `--part` means, and which parts give a model's own names."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from math import prod

from ptformat import Row
from ptformat.naming import Path
from ptformat.wording import some
from ptformat_inspector.accounting.account import Account
from ptformat_inspector.accounting.walk import dotted, field, start_among, versions_of
from ptformat_inspector.conversion.modules import module_paths

# torch puts these steps wherever it wraps a module, and no model has them of its own.
WRAPPER_STEPS = ("_orig_mod", "_checkpoint_wrapped_module", "_fsdp_wrapped_module")
PARALLEL_STEP = "module"
NAME_OF_A_WEIGHT = re.compile(r"\.|^(weight|bias)")
# Words count only where the structure cannot tell: an average has the model's own names and shapes.
NAME_OF_A_MODEL = re.compile(r"(model_)?(state_dict|ema)|model|module|params(_ema)?")
AN_AVERAGE = re.compile(r"(?i)(?<![a-z])(ema|swa|avg|average|shadow)")
AN_OPTIMIZER = re.compile(r"(?i)(?<![a-z])(opt|optim|optimi[sz]ers?)(?![a-z])")


class Part:
    """A prefix. If it has a wrapper's step, such steps are taken out of every name, wherever they stand."""

    def __init__(self, given: str | None) -> None:
        self.given = given
        steps = [] if given is None else given.removesuffix(".").split(".")
        self.unwraps = any(step in WRAPPER_STEPS for step in steps)
        self.prefix = "".join(f"{step}." for step in steps if step not in WRAPPER_STEPS)
        literal = list(takewhile(lambda step: step not in WRAPPER_STEPS, steps))
        self.start = ".".join(literal) if literal else None
        """What all the names in the part begin with, as the file spells them."""

    def module_name(self, name: str) -> str | None:
        """The name in the output: empty for the part itself, and None for what is outside it."""
        if self.unwraps:
            name = ".".join(step for step in name.split(".") if step not in WRAPPER_STEPS)
        return name[len(self.prefix) :] if f"{name}.".startswith(self.prefix) else None

    def tensor_name(self, name: str) -> str | None:
        """The name in the output. A tensor that is itself the part keeps its last step."""
        within = self.module_name(name)
        return name.rpartition(".")[2] if within == "" else within


def first_steps(names: Iterable[str]) -> Counter[str]:
    """The number of names under each first step."""
    return Counter(name.partition(".")[0] for name in names)


def parts_near(rows: list[Row], part: str) -> str:
    """A sentence on the parts below the longest start of `part` that the file has."""
    steps = part.split(".")
    for length in reversed(range(len(steps))):
        above = "".join(f"{step}." for step in steps[:length])
        if found := first_steps(row.name.removeprefix(above) for row in rows if row.name.startswith(above)):
            return f"There are {some((above + name for name in found), 12)}"
    return "The file has none at all"


def model_parts(account: Account) -> list[str]:
    """A part for each module and state dict, the likeliest first. None if that one has its own names already."""
    modules = module_paths(account.visits)
    versioned = {place.path for value, place in account.visits if versions_of(value) is not None}
    known, names, sizes = modules | versioned, dict[Path, list[str]](), Counter[Path]()
    nested, with_parameters, with_axes = _before_flattening(account), set[Path](), set[Path]()
    for row, wrapper in zip(account.rows, account.wrappers, strict=True):
        path = wrapper.path if wrapper else row.path
        path = nested.get(path, path)
        holder = start_among(path, known)
        if holder is None:
            holder = path[:-1]
        names.setdefault(holder, []).append(dotted(path[len(holder) :]))
        sizes[holder] += prod(row.tensor.shape)
        if row.tensor.parameter:
            with_parameters.add(holder)
        if row.tensor.shape:
            with_axes.add(holder)
    known |= with_parameters
    # A dict of scalars, such as the scores of the best epochs, is no model.
    known |= {holder for holder in with_axes if _looks_like_a_model(holder, names[holder])}
    models = [holder for holder in names if holder in known and not AN_OPTIMIZER.search(dotted(holder))]
    models.sort(key=lambda holder: (bool(AN_AVERAGE.search(dotted(holder))), -sizes[holder]))
    parts = [dotted((*holder, *_wrapping_steps(names[holder]))) for holder in models]
    return list(filter(None, parts)) if parts and parts[0] else []


def _before_flattening(account: Account) -> dict[Path, Path]:
    """The path that each name had before a distributed checkpoint joined the keys of its nested dicts."""
    tables = (
        field(pickle.value, "planner_data")
        for pickle in account.reading.pickles
        if pickle.container.name == "distributed"
    )
    return {
        (name,): path
        for table in tables
        if isinstance(table, dict)
        for name, path in table.items()
        if type(path) is tuple and all(type(step) is str for step in path) and dotted(path) == name
    }


def _looks_like_a_model(holder: Path, names: list[str]) -> bool:
    return any(map(NAME_OF_A_WEIGHT.search, names)) or bool(holder and NAME_OF_A_MODEL.fullmatch(str(holder[-1])))


def _wrapping_steps(names: list[str]) -> list[str]:
    """The steps that wrappers added to `names`. `module` counts only if every name begins with it."""
    split, steps = [name.split(".") for name in names], list[str]()
    for column in zip(*(name[:-1] for name in split), strict=False):
        if len(set(column)) > 1 or column[0] not in (PARALLEL_STEP, *WRAPPER_STEPS):
            break
        steps.append(column[0])
    inner = [step for name in split for step in name if step in WRAPPER_STEPS]
    return steps if not inner or inner[0] in steps else [*steps, inner[0]]
