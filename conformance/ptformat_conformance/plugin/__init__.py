"""The pytest plugin. pytest imports `entry` in every run, and that loads `run` only when the suite is asked for."""
