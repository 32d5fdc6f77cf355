"""Mutants that nobody chose: every small edit of one loader's source, from one table of operators."""
