"""What the suite adds to the inspector: the forecast, `reduce --impl`, and judging files that have no frozen answer."""
