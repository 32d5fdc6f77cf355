"""What the specification does not ask for: paths and streams, files as people have them, atomic writes, and speed."""
