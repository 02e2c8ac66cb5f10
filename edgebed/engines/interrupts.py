"""Ctrl-C, at a moment when nothing is half done.

Python raises it at any line. Between the two frames of a message that tears the wire, and in a
destructor it is lost.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

PATIENCE_S = 1.0  # a step that takes longer is waiting or stuck, and is broken off


class Interrupts:
    """While it is entered, SIGINT and SIGTERM are held until `deliver`, or until they come a second time."""

    def __init__(self) -> None:
        self._handlers: dict[int, Any] = {}
        self._held: tuple[int, threading.Timer] | None = None
        self._shielded = False

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM):
            if threading.current_thread() is threading.main_thread() and callable(signal.getsignal(number)):
                self._handlers[number] = signal.signal(number, self._hold)
        return self

    def __exit__(self, *_: Any) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        self.deliver()

    def _hold(self, number: int, _: Any) -> None:
        if self._held is None:
            again = threading.Timer(PATIENCE_S, signal.pthread_kill, (threading.get_ident(), number))
            self._held, again.daemon = (number, again), True
            again.start()
        elif not self._shielded:
            self.deliver()

    def deliver(self) -> None:
        """Pass a held signal to the handler that it was meant for."""
        if self._held:
            (number, again), self._held = self._held, None
            again.cancel()
            self._handlers[number](number, None)

    @contextmanager
    def shielded(self) -> Iterator[None]:
        """A step that is never broken off."""
        outer, self._shielded = self._shielded, True
        try:
            yield
        finally:
            self._shielded = outer
            if not outer:
                self.deliver()
