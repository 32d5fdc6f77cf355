"""Trials of the generator, the commands and the forecast, whose figures are in docs/measurements.md."""
