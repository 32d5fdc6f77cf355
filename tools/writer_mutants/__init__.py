"""Measuring the cases for writers, by bugs that are planted in one."""
