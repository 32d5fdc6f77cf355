"""Scores, and reports on them. Whatever a loader said stays text in each."""
