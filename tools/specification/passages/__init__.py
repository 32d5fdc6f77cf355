"""The passages of chapters that are generated. Each module has `PASSAGES`: functions that give Markdown, by name."""
