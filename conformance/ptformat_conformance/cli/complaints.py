"""How a subcommand warns, and how it ends when it cannot do its work."""

import sys

from ptformat.errors import printable

BAD_FILE, BAD_USAGE = 1, 2


def complain(message: str, status: int) -> int:
    print(f"ptformat: {printable(message)}", file=sys.stderr)
    return status


def warn(message: str) -> None:
    complain(f"warning: {message}", 0)
