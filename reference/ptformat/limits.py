"""limits.md: bounds on what a file may ask for. Each is far above what real checkpoints need."""

from dataclasses import dataclass

from ptformat.errors import refuse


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

    def enforce(self, name: str, amount: int) -> None:
        if amount > (bound := getattr(self, name)):
            message = "the file passes the limit '{}', which is {}; raise it if you trust the file"
            refuse(f"limits.refuse:{name}", message, name, bound)

    def enforce_inflation(self, inflated: int, compressed: int, weight: int = 1) -> None:
        self.enforce("inflated_bytes", weight * (inflated - USUAL_INFLATION * compressed))

    def enforce_expansion(self, content: int, stored: int, weight: int = 1) -> None:
        if (excess := weight * (content - USUAL_INFLATION * stored)) > self.expanded_bytes:
            message = (
                "{} stored bytes give {} bytes of content, so the file passes the limit 'expanded_bytes', which is {}; "
                "raise it to {} if you trust the file"
            )
            refuse("limits.refuse:expanded_bytes", message, stored, content, self.expanded_bytes, excess)


USUAL_INFLATION = 16
# What each byte of a file pays for, as it is stored. Only a pickle that was compressed or is run again can need more.
ITEMS_FOR_EACH_BYTE, INSTRUCTIONS_FOR_EACH_BYTE = 4, 2
# Each further instruction counts as so many bytes towards `inflated_bytes`.
INSTRUCTION_WEIGHT = 1 << 15
DEFAULT_LIMITS = Limits()
# Not a choice of the caller's: torch computes with at most 64 axes.
LARGEST_RANK = 256


class Budget:
    """Keeps work in proportion to the input: a few bytes can mention a large value again and again."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.spent = 0
        self.stored_bytes = 0
        """The size of the input, in all its files."""
        self.instructions_left = limits.inflated_bytes // INSTRUCTION_WEIGHT
        self.keys_by_hash: dict[int, list[object]] = {}

    def allow_for(self, stored_bytes: int) -> None:
        self.stored_bytes += stored_bytes
        self.spent -= ITEMS_FOR_EACH_BYTE * stored_bytes
        self.instructions_left += INSTRUCTIONS_FOR_EACH_BYTE * stored_bytes

    def allow_for_inflated(self, length: int) -> None:
        """Enough to decode it and to make an array of it, if it is one long text."""
        self.spent -= length // 4

    def spend_instruction(self) -> None:
        self.instructions_left -= 1
        if self.instructions_left < 0:
            self.limits.enforce("inflated_bytes", self.limits.inflated_bytes + 1)

    def spend(self, amount: int) -> None:
        self.spent += amount
        self.limits.enforce("repeats", self.spent)
