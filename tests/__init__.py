"""The project's tests, in folders that mirror the source."""

from pathlib import Path

PROJECT = Path(__file__).parents[1]
