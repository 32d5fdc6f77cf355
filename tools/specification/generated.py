"""The generated passages of a chapter. Each lies between `<!-- generated: NAME ARGUMENT... -->` and `<!-- end -->`."""

import re
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from specification import passages

PASSAGE = re.compile(r"^<!-- generated: (?P<call>.+?) -->\n(?P<text>(?s:.*?))^<!-- end -->$", re.MULTILINE)


@cache
def passage(call: str) -> str:
    makers: dict[str, Callable[..., str]] = {}
    for module in iter_modules(passages.__path__):
        makers |= import_module(f"{passages.__name__}.{module.name}").PASSAGES
    name, *arguments = call.split()
    return makers[name](*arguments)


def regenerated(chapter: str) -> str:
    return PASSAGE.sub(lambda old: f"<!-- generated: {old['call']} -->\n{passage(old['call'])}\n<!-- end -->", chapter)
