"""Drawn files through the reference and through real torch."""
