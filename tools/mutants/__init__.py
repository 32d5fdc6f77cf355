"""Mutation testing: how many small automatic edits of a loader's source the corpus catches."""
