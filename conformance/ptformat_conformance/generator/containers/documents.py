"""JSON inside a container, spelled as an option asks."""

import json
from typing import Any


def spelled(document: Any, option: str) -> bytes:
    match option:
        case "indented":
            return (json.dumps(document, indent="\t") + "\n").replace("\n", "\r\n").encode()
        case "unescaped":
            return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()
        case "sorted":
            return json.dumps(document, sort_keys=True).encode()
    return json.dumps(document).encode()
