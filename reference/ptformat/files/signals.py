"""A signal that asks the process to end would, by default, leave its temporary files and its children behind."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Such a signal first runs each `finally` inside the block, and then ends the process as it would have.

    A signal that the program handles or ignores is left to it.
    """
    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second one must not cut the cleaning short.
            raise SystemExit(128 + number)

    try:
        with suppress(ValueError):  # Only the main thread can have a handler.
            for number in ENDING:
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, unwind)
        yield
    finally:
        for number in ENDING:
            if signal.getsignal(number) is unwind:
                signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
