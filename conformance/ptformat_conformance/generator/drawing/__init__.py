"""Drawing values, encodings and faults. Every decision comes from a `Source`, so the same code serves each source."""
