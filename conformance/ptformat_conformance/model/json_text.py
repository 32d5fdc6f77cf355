"""JSON that people can read and diff: whatever fits on a line stays on one."""

import json
from typing import Any

WIDTH = 120


def readable_json(value: Any, indent: str = "") -> str:
    if not isinstance(value, dict | list) or not value or _room_left(value, WIDTH - len(indent)) >= 0:
        return json.dumps(value)
    inner = indent + " "
    if isinstance(value, dict):
        lines = [f"{inner}{json.dumps(key)}: {readable_json(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    return "[\n" + ",\n".join([inner + readable_json(item, inner) for item in value]) + f"\n{indent}]"


def _room_left(value: Any, room: int) -> int:
    """Stops as soon as the room is used up, so that a large value is not measured once for each level."""
    if not isinstance(value, dict | list):
        return room - len(str(value)) - 2
    for item in [part for pair in list(value.items())[:WIDTH] for part in pair] if isinstance(value, dict) else value:
        if room < 0:
            break
        room = _room_left(item, room - 2)
    return room
