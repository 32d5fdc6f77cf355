"""One dict that is the state of an object and a value in its own right."""

from collections.abc import Iterator

from ptformat_conformance.generator.model import Call
from recipes.drafts import Draft
from recipes.synthesised.pickle_calls import A1, B2, PLAIN
from recipes.synthesised.spellings import Program, bare, named


def cases() -> Iterator[Draft]:
    first: Program = "EMPTY_DICT", ("BINPUT", 0), A1, "SETITEM"
    instance: Program = named(PLAIN), "EMPTY_TUPLE NEWOBJ", ("BINGET", 0), "BUILD EMPTY_DICT", B2, "SETITEM BUILD"
    description = "A second BUILD adds to an object's attributes, and not to the dict that the first one gave."
    value = {"a": 1}, Call(PLAIN, state={"a": 1, "b": 2})
    yield bare(
        "build-twice-on-shared-dict", description, "value.record value.sharing", value, *first, *instance, "TUPLE2"
    )
