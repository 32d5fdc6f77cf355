"""Output that is a document, and not a message."""

import io
import sys


def print_document(text: str) -> None:
    """The bytes that a file would get, whatever the locale: HTML and XML say that they are UTF-8."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    print(text, end="")
