"""The adapter for Python loaders. It runs in the worker, and imports only what the loader has imported.

With `--python` that is the loader's own interpreter, so all of this runs on Python 3.9, with any NumPy or none.
"""
