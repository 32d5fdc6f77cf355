"""The modules of a sentence transformer that have weights of their own."""

from collections.abc import Iterator
from typing import Any

from sentence_transformers import models

from recipes.by_framework.watching import seeded, watching
from recipes.drafts import Draft


def dense() -> Any:
    return seeded(models.Dense(8, 5))


def cases() -> Iterator[Draft]:
    with watching("sentence-transformers") as watch:
        dense().save(".", safe_serialization=False)
        yield watch.case("sentence-transformers-dense", "The projection after the pooling.", "pytorch_model.bin")
