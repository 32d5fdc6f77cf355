"""Output that is a document, and not a message."""

import sys


def print_document(text: str) -> None:
    """The bytes that a file would get, whatever the locale: HTML and XML say that they are UTF-8."""
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    print(text, end="")
