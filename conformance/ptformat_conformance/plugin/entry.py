"""The two ways to start a run. pytest imports this module in every run, so it stays small and inert."""

import os
import sys
from pathlib import Path

import pytest

PLUGIN = "ptformat_conformance.plugin.run"


def names_suite(argument: str) -> bool:
    return os.path.normpath(argument.partition("::")[0]) == "conformance"


def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    if not any(map(names_suite, early_config.known_args_namespace.file_or_dir)):
        return
    own = early_config.invocation_params.dir / "conformance"
    if own.exists() and not (own / "ptformat_conformance").is_dir():
        if not any(argument.partition("=")[0] in ("--impl", "--writer") for argument in args):
            return  # The caller is running tests of their own.
        raise pytest.UsageError(
            "this folder has a 'conformance' of its own. To score a loader, run `ptformat-conformance --impl=...`; "
            "to run your own tests with an --impl of your own, add `-p no:ptformat`"
        )
    early_config.pluginmanager.import_plugin(PLUGIN)


def main() -> int:
    """`pytest conformance`, without the caller's settings, conftest files and plugins."""
    from importlib.util import find_spec

    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    isolation = ["-c", str(Path(__file__).with_name("isolated.ini")), "--rootdir", os.getcwd(), "--noconftest"]
    plugins = ["-p", PLUGIN, *(["-p", "xdist.plugin"] if find_spec("xdist") else [])]
    try:
        return int(pytest.main([*isolation, *plugins, *sys.argv[1:]]))
    except BrokenPipeError:  # The run is cut short, so it has not passed.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return int(pytest.ExitCode.INTERRUPTED)
