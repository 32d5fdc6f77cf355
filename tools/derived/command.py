"""`python -m derived [--check] [NAME...]` remakes what is stale, or with `--check` only names it."""

import argparse
from collections.abc import Sequence

from derived.things import CannotDerive, Thing


def is_called(thing: Thing, name: str) -> bool:
    return name in (thing.name, thing.speed) or thing.name.startswith(f"{name}/")


def main(arguments: Sequence[str], things: Sequence[Thing]) -> int:
    parser = argparse.ArgumentParser(prog="python -m derived", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if anything is stale")
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="as `rules`, `results`, `quick` or `slow`; default: all"
    )
    options = parser.parse_args(arguments)
    for name in options.names:
        if not any(is_called(thing, name) for thing in things):
            parser.error(f"nothing is called {name}; there are: {', '.join(thing.name for thing in things)}")
    chosen = [thing for thing in things if not options.names or any(is_called(thing, n) for n in options.names)]
    try:
        problems = [f"{thing.name}: {problem}" for thing in chosen if (problem := attend_to(thing, options.check))]
    except KeyboardInterrupt:
        return 130
    remaking = f"make derived ONLY='{' '.join(options.names)}'" if options.names else "make derived"
    advice = f"Run `{remaking}`." if options.check else "These are still stale."
    print(*problems, advice if problems else f"Up to date: {', '.join(options.names) or 'everything'}.", sep="\n")
    return int(bool(problems))


def attend_to(thing: Thing, only_check: bool) -> str | None:
    """What is left wrong with it."""
    try:
        if thing.is_current():
            return None
        if only_check:
            return "stale"
        print(f"Remaking {thing.name}", flush=True)
        thing.remake()
    except CannotDerive as error:
        return str(error)
    return None
