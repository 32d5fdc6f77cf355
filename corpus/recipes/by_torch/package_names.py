"""Packages whose resources differ only in case."""

from collections.abc import Iterator

from recipes.by_torch.packages import MODEL, package
from recipes.by_torch.saving import ramp
from recipes.drafts import Draft

RULE = "package.case"


def cases() -> Iterator[Draft]:
    texts = {"model/README": b"upper", "model/readme": b"lower", MODEL: {"weight": ramp(2, 3)}}
    description = "The pickle lies beside two resources whose names differ only in case."
    yield package("beside-two-cases", description, RULE, texts)
    pickles = {"model/Model.pkl": {"weight": ramp(2, 3, start=21)}, MODEL: {"weight": ramp(2, 3)}}
    for name, resource in zip(("first", "second"), pickles, strict=True):
        description = f"The {name} of two pickles whose names differ only in case."
        draft = package(f"{name}-of-two-cases", description, RULE, pickles, resource)
        yield draft.either("torch's importer gives one of the two under both names.")
