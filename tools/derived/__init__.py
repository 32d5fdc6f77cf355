"""Everything that is derived from the corpus: finding what is stale, and remaking it."""
