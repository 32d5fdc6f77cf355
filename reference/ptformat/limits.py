"""limits.md: bounds on what a file may ask for. Each is far above what real checkpoints need."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from ptformat.errors import refuse

USUAL_INFLATION = 16
# Work allowed per byte of input. Only a pickle that was compressed, or that shares large values, can need more.
ITEMS_PER_BYTE, INSTRUCTIONS_PER_BYTE = 4, 2
# Not a choice of the caller's: torch computes with at most 64 axes.
LARGEST_RANK = 256


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Pass one to `load` to raise or lower a bound."""

    nesting: int = 200
    """Levels of containers in a key, a listing or a canonical form."""
    pickle_bytes: int = 1 << 32
    """Length of one pickle."""
    integer_bytes: int = 1 << 16
    """Length of one integer in a pickle."""
    members: int = 1 << 22
    """Members of one archive."""
    inflated_bytes: int = 1 << 30
    """What a file's compressed data inflates to, beyond 16 times its own size."""
    expanded_bytes: int = 1 << 30
    """Content of a tensor that is larger than its stored data, or of all tensors beyond 16 times theirs."""
    repeats: int = 1 << 18
    """Items that are copied, hashed or listed again because a file shares them."""

    # These three rise and fall with the limits above.

    @property
    def inflated_pickle_bytes(self) -> int:
        """What a pickle inflates to, beyond 32 times its stored size: 4 MiB. Unlike a storage, it stays in memory."""
        return self.inflated_bytes // 256

    @property
    def extra_instructions(self) -> int:
        """Instructions beyond two per byte of input: 32,768."""
        return self.inflated_bytes // 32_768

    @property
    def extra_rows(self) -> int:
        """Rows of a listing beyond one for each mention of a tensor and three for each tensor: 16,384."""
        return self.repeats // 16

    def refuse(self, name: str) -> NoReturn:
        message = "the file passes the limit '{}', which is {}; raise it if you trust the file"
        refuse(f"limits.refuse:{name}", message, name, getattr(self, name))

    def enforce(self, name: str, amount: int) -> None:
        if amount > getattr(self, name):
            self.refuse(name)

    def enforce_inflation(self, inflated: int, stored: int) -> None:
        self.enforce("inflated_bytes", inflated - USUAL_INFLATION * stored)

    def enforce_pickle_size(self, inflated: int, stored: int) -> None:
        self.enforce("pickle_bytes", inflated)
        if inflated > 32 * stored + self.inflated_pickle_bytes:
            self.refuse("inflated_bytes")


DEFAULT_LIMITS = Limits()


def size_of(value: object) -> int:
    """The items of a container. In text, bytes or an integer, eight bytes are an item."""
    if isinstance(value, str | bytes | bytearray):
        return len(value) // 8
    if isinstance(value, int):
        return value.bit_length() // 64
    return len(value) if isinstance(value, list | tuple | dict | set | frozenset) else 0


class Budget:
    """Keeps work in proportion to the input: a few bytes can mention a large value again and again."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.items_left, self.instructions_left = limits.repeats, limits.extra_instructions
        self.stored_bytes = 0
        """The size of the input, in all its files."""
        self.keys_by_hash: dict[int, list[object]] = {}

    def allow_for(self, stored_bytes: int) -> None:
        self.stored_bytes += stored_bytes
        self.items_left += ITEMS_PER_BYTE * stored_bytes
        self.instructions_left += INSTRUCTIONS_PER_BYTE * stored_bytes

    def allow_for_inflated(self, length: int) -> None:
        """Allow inflated data to be copied twice: an array's bytes are decoded from text, and then made an array."""
        self.items_left += 2 * length // 8

    def spend(self, items: int) -> None:
        self.items_left -= items
        if self.items_left < 0:
            self.limits.refuse("repeats")

    def spend_instruction(self) -> None:
        self.instructions_left -= 1
        if self.instructions_left < 0:
            self.limits.refuse("inflated_bytes")

    def spend_on_key(self, key: object) -> None:
        """Count the work of hashing a key or a set's member, and of comparing it with others of the same hash."""
        if type(key) is str or (type(key) is int and key.bit_length() < 60):
            return  # A file cannot make the hashes of these collide.
        level, depth = [key], 0
        while level:
            self.spend(sum(map(size_of, level)))
            self.limits.enforce("nesting", depth := depth + 1)
            level = [inner for item in level if isinstance(item, tuple | frozenset) for inner in item]
        with suppress(TypeError):  # It has no hash, and will be refused for that.
            colliding = self.keys_by_hash.setdefault(hash(key), [])
            self.spend(len(colliding))
            if key not in colliding:
                colliding.append(key)
