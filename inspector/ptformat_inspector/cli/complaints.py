"""How a subcommand warns, and how it ends when it cannot do its work."""

import sys

from ptformat.errors import printable

BAD_FILE, BAD_USAGE = 1, 2
MOST_WARNINGS = 20
SEE_CHECK = ", which ptformat check --all shows"


def complain(message: str, status: int) -> int:
    print(f"ptformat: {printable(message)}", file=sys.stderr)
    return status


def complain_of_system(error: OSError, file: str) -> int:
    """Report an error of the system, at the place that it names, or else at `file`."""
    return complain(f"{error.filename or file}: {error.strerror or error}", BAD_USAGE)


def warn(message: str) -> None:
    complain(f"warning: {message}", 0)
