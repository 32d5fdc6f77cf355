"""What the rest of the suite speaks of: cases, expectations, dtypes, containers and the adapter protocol."""
