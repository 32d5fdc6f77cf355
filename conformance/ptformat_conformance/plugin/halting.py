"""Runs that cannot go on: one that is terminated cleans up, and one that cannot write gives one error and no score."""

import signal
import threading
from collections.abc import Generator
from contextlib import suppress
from functools import partial

import psutil
import pytest

from ptformat_conformance.drivers.temporary import CannotWrite
from ptformat_conformance.model.messages import plain

ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


def clean_up_when_terminated(config: pytest.Config) -> None:
    """Turn a signal that ends the run into an interrupt. It does not reach a loader, which has its own session."""
    if threading.current_thread() is not threading.main_thread():
        return
    taken = [number for number in ENDING_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]

    def interrupt(*_: object) -> None:
        for number in taken:  # They often come in pairs, and the second must not cut the cleaning short.
            signal.signal(number, lambda *_: None)
        if config.pluginmanager.has_plugin("dsession"):  # xdist would kill a busy worker, and so orphan its loader.
            for worker in psutil.Process().children():
                with suppress(psutil.Error):
                    worker.terminate()
        raise KeyboardInterrupt

    for number in taken:
        signal.signal(number, interrupt)
        config.add_cleanup(partial(signal.signal, number, signal.SIG_DFL))  # type: ignore[arg-type]


def no_score(reason: object) -> pytest.UsageError:
    return pytest.UsageError(plain(f"no score: {reason}"))


class Halting:
    """Stops a run that cannot write. The reason travels in a report, so that it also arrives from an xdist worker."""

    def __init__(self, config: pytest.Config, summary: object) -> None:
        self.config, self.summary = config, summary
        self.reason: object = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        try:
            return (yield)
        except CannotWrite as error:
            item.user_properties.append(("halted", str(error)))
            item.session.shouldstop = "stopped, with no score"
            pytest.skip(plain(str(error)))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self.reason and (reason := dict(report.user_properties).get("halted")):
            self.reason = reason
            self.config.pluginmanager.unregister(self.summary)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            if self.reason and not hasattr(self.config, "workerinput"):
                raise no_score(self.reason) from None
