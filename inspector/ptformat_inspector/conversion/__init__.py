"""`ptformat convert`: which tensors are a file's weights, and writing them out a block at a time."""


class Refusal(Exception):
    """The output would mislead, or be empty."""
