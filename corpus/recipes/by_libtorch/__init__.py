"""Recipes whose files a C++ program writes, with libtorch and no Python."""
