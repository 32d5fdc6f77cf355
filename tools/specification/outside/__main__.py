"""`python -m specification.outside [NAME...]` runs these comparisons, or all. It needs real torch."""

import sys
from importlib import import_module
from pkgutil import iter_modules

from specification import outside

names = sys.argv[1:] or [module.name for module in iter_modules(outside.__path__) if module.name != "__main__"]
found = [f"{name}: {line}" for name in names for line in import_module(f"{outside.__name__}.{name}").differences()]
print(*found, f"{len(found)} differences from the outside in: {', '.join(names)}", sep="\n")
sys.exit(bool(found))
