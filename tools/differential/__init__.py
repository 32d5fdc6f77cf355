"""A search for files that the reference and real torch read differently."""
