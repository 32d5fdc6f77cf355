"""JSON that people can read and diff: whatever fits on a line stays on one."""

import json
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

WIDTH = 120


def readable_json(value: Any) -> str:
    return "".join(json_pieces(value))


def json_pieces(value: Any, indent: str = "") -> Iterator[str]:
    """The text in pieces, so that it is never whole in memory: tied weights spell one content many times."""
    if not isinstance(value, dict | list) or not value or _room_left(value, WIDTH - len(indent)) >= 0:
        yield json.dumps(value)
        return
    before, closing = "{}" if isinstance(value, dict) else "[]"
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield f"{before}\n{indent} {json.dumps(key)}: " if isinstance(value, dict) else f"{before}\n{indent} "
        yield from json_pieces(item, indent + " ")
        before = ","
    yield f"\n{indent}{closing}"


def _room_left(value: Any, room: int) -> int:
    """What is left of `room` on a line with the value. It stops below 0, so a large value costs little."""
    if not isinstance(value, dict | list):
        return room - len(str(value)) - 2
    for item in [part for pair in list(value.items())[:WIDTH] for part in pair] if isinstance(value, dict) else value:
        if room < 0:
            break
        room = _room_left(item, room - 2)
    return room
