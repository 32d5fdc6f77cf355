"""The adapter for Python loaders. It runs in the worker, and imports only what the loader has imported."""
