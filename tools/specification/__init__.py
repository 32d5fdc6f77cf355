"""What makes the specification's chapters from its data, and holds both to the outside."""
