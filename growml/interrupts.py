"""Ctrl-C and SIGTERM as a request to stop at the next safe point."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType


class Interrupted(KeyboardInterrupt):
    """Raised once the work so far is safe. `result` is the model, or the study, as it stands."""

    def __init__(self, message: str, result: object) -> None:
        super().__init__(message)
        self.result = result


@contextmanager
def deferring_signals() -> Iterator[Callable[[], bool]]:
    """Gives a function that says whether a signal has come. A second one does not wait."""
    received = threading.Event()

    def note(number: int, frame: FrameType | None) -> None:
        if received.is_set():
            raise KeyboardInterrupt
        received.set()

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, note))
        yield received.is_set
