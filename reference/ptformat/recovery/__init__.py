"""What the specification does not ask for: taking wrappers off, and saying what a file is that cannot be read."""
