"""From the bytes of a pickle to its value."""
