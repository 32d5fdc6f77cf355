"""`ptformat explain`, with a forecast for each published loader."""

import argparse

from ptformat_conformance.cli.forecast_text import forecast_lines
from ptformat_conformance.diagnosis.loader_forecasts import forecasts
from ptformat_inspector.cli import explain

add_arguments = explain.add_arguments


def run(options: argparse.Namespace) -> int:
    return explain.run(options, forecasts, forecast_lines)
