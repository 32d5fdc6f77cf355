"""Comparisons that run under real torch's interpreter. Each module has `differences()`, which yields a line on each."""
