import pytest

from tests.systems import WINDOWS

# The compatibility tests are never edited, so they are marked from here.
NOT_ON_WINDOWS = {
    "test_an_adapter_without_root_keys_gets_none_and_a_run_can_be_interrupted": "Windows cannot send a process SIGINT",
}


def pytest_itemcollected(item):
    if WINDOWS and item.path.parent.name == "compatibility" and (reason := NOT_ON_WINDOWS.get(item.originalname)):
        item.add_marker(pytest.mark.skip(reason=reason))
