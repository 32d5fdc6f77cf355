"""The passages that come from `spec/data/reconstructors.json`."""

from typing import Any

from ptformat_inspector.spec_data import facts
from specification.markdown import code, table

Json = dict[str, Any]
CHAPTERS = {
    "[Other tensors](special-tensors.md)": ("quantized", "sparse", "nested", "meta", "wrapper", "device"),
    "[Tensors before release 0.4](early-tensors.md)": ("early",),
}


def of_kinds(*kinds: str) -> list[Json]:
    return [function for function in facts("reconstructors")["reconstructors"] if function["kind"] in kinds]


def python_forms(function: Json) -> list[Json]:
    """The C++ writer's forms are in its own chapter."""
    return [function, *(form for form in function["other_forms"] if form["writer"] != "c++")]


def signature(form: Json) -> str:
    return ", ".join(
        f"{argument['name']} = `{argument['default']}`" if "default" in argument else argument["name"]
        for argument in form["arguments"]
    )


def reconstructors(kind: str) -> str:
    rows = []
    for function in of_kinds(kind):
        names = ", ".join(map(code, (function["name"], *function["earlier_names"])))
        for form in python_forms(function):
            rows.append((names, signature(form), form.get("result") or f"The same, from release {form['writer']}"))
    return table(("Reconstructor", "Arguments", "Result"), rows)


def argument_types(*kinds: str) -> str:
    """Leaves out what the table for dense tensors has said."""

    def pairs(*kinds: str) -> list[tuple[str, str]]:
        forms = (form for function in of_kinds(*kinds) for form in python_forms(function))
        return list(dict.fromkeys((given["name"], given["type"]) for form in forms for given in form["arguments"]))

    said = [] if "dense" in kinds else pairs("dense")
    names: dict[str, list[str]] = {}
    for name, of_type in pairs(*kinds):
        if (name, of_type) not in said:
            names.setdefault(of_type, []).append(f"*{name}*")
    return table(("Argument", "Is"), [(", ".join(n), facts("reconstructors")["types"][t]) for t, n in names.items()])


def other_names() -> str:
    rows = []
    for chapter, kinds in CHAPTERS.items():
        names = (name for function in of_kinds(*kinds) for name in (function["name"], *function["earlier_names"]))
        rows.append((chapter, ", ".join(map(code, names))))
    return table(("Chapter", "Full names"), rows)


def early_classes() -> str:
    early = facts("reconstructors")["early_classes"]
    rows = [(code(f"{p}Tensor"), code(f"{p}Storage"), code(dtype)) for p, dtype in early["prefixes"].items()]
    modules = " or ".join(map(code, early["modules"]))
    classes = table(("Tensor class", "Storage class", "Dtype"), rows)
    return f"An **early class** has one of these names, in the module {modules}.\n\n{classes}"


PASSAGES = {
    "reconstructors": reconstructors,
    "argument-types": argument_types,
    "other-reconstructors": other_names,
    "early-classes": early_classes,
}
