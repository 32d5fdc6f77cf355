"""`python -m specification.outside [NAME...]` runs these comparisons, or all. It needs real torch."""

import sys
from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules

from specification import outside


def differences(name: str) -> Iterator[str]:
    """A release may lack what a comparison calls. That is a difference too, and the other comparisons go on."""
    try:
        yield from import_module(f"{outside.__name__}.{name}").differences()
    except Exception as error:
        yield " ".join(f"outside/{name}.py stopped at {type(error).__name__}: {error}".split())


names = sys.argv[1:] or [module.name for module in iter_modules(outside.__path__) if module.name != "__main__"]
found = []
for name in names:
    for line in differences(name):
        found.append(line)
        print(f"{name}: {line}", flush=True)
print(f"{len(found)} differences from the outside in: {', '.join(names)}")
sys.exit(bool(found))
