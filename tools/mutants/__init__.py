"""A small loader with bugs that can be switched on one at a time, to measure what the corpus catches."""
