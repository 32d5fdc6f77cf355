"""How a subcommand warns, and how it ends when it cannot do its work."""

import sys

from ptformat.errors import printable

BAD_FILE, BAD_USAGE = 1, 2


def complain(message: str, status: int) -> int:
    print(f"ptformat: {printable(message)}", file=sys.stderr)
    return status


def complain_of_system(error: OSError, file: str) -> int:
    """`file` is blamed only if the error names no place."""
    return complain(f"{error.filename or file}: {error.strerror or error}", BAD_USAGE)


def warn(message: str) -> None:
    complain(f"warning: {message}", 0)
