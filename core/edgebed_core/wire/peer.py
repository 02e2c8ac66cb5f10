"""A role's life on the wire: join the channel, answer its messages, show signs of life, and leave."""

import os
import secrets
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any

from edgebed_core.errors import BadInput, RunFailed, describe
from edgebed_core.wire import codec
from edgebed_core.wire.messages import Failure, Hello, Here, Part, Stop, Welcome
from edgebed_core.wire.transport import Connection

Handler = Callable[[Any], Any]
DISCONNECTED_S = 8.0


class Peer:
    def __init__(self, name: str, endpoint: str, keys: Path | None = None, join_s: float = 120.0) -> None:
        self._name, self._endpoint = name, endpoint
        self._connection = Connection(endpoint, 0.2, key=keys and keys / f"{name}.key_secret")
        self._hello = Hello(name, secrets.randbits(63), 0)
        self._beat_s, self._patience_s = 0.0, join_s
        self._sent = self._heard = monotonic()
        self._failures = 0
        # The socket passes between this thread and the heartbeat's, which shows that a slow role is alive.
        self._lock = threading.Lock()
        self._done = threading.Event()

    def serve(self, build: Callable[[str], Handler]) -> None:
        """Join, make the role's logic with `build(settings)`, and answer with it until told to stop."""
        try:
            welcome = self._next()
            while type(welcome) not in (Welcome, Stop):
                welcome = self._next()
            if type(welcome) is Welcome:
                self._hello = self._hello._replace(run=welcome.run)
                self._beat_s, self._patience_s = welcome.beat_s, welcome.patience_s
                threading.Thread(target=self._beat_while_busy, daemon=True).start()
            stop = self._answer(build, welcome.settings) if type(welcome) is Welcome else welcome
        finally:
            self._done.set()
            with self._lock:
                self._connection.close()
        if stop.kill:
            os.kill(os.getpid(), signal.SIGKILL)
            os._exit(128 + signal.SIGKILL)  # a container's first process cannot signal itself
        if stop.reason:
            raise RunFailed(f"{self._name}: {stop.reason}")

    def _answer(self, build: Callable[[str], Handler], settings: str) -> Stop:
        handle = self._guarded(build, settings)
        with self._lock:
            self._send(codec.encode(Here()), wait=True)
        while type(message := self._next()) is not Stop:
            if type(message) is not Welcome and (reply := self._guarded(handle, message)) is not None:
                with self._lock:
                    for frame in codec.frames(reply):
                        self._send(frame, wait=True)
        return message

    def _guarded(self, call: Callable[[Any], Any], argument: Any) -> Any:
        try:
            return call(argument)
        except Exception as error:
            reason = str(error) if isinstance(error, RunFailed | BadInput) else f"{self._name}: {describe(error)}"
            with self._lock:
                self._send(codec.encode(Failure(reason[:2000])), wait=True)
            raise RunFailed(reason) from error

    def _next(self) -> Any:
        """The next message that needs the role's attention."""
        parts = None
        with self._lock:
            while True:
                self._beat()
                frame = self._connection.receive()
                if frame is None:
                    if problem := self._channel_lost() or self._channel_silent():
                        raise RunFailed(f"{self._name}: {problem}")
                    continue
                self._heard = monotonic()
                try:
                    message = codec.decode(frame)
                    if type(message) is Part:
                        parts = parts or codec.Assembler()
                        message = parts.add(message)
                except codec.Malformed as error:
                    raise RunFailed(f"{self._name}: the channel's message is unreadable ({error})") from None
                if message is not None and type(message) is not Here:
                    return message

    def _send(self, frame: bytes, wait: bool) -> None:
        if self._connection.send(frame, wait):
            self._sent, self._failures = monotonic(), 0
        else:
            self._failures += 1

    def _beat(self) -> None:
        if monotonic() - self._sent >= self._beat_s:
            self._send(codec.encode(self._hello), wait=not self._hello.run)

    def _channel_lost(self) -> str | None:
        if self._hello.run and self._failures > 2 and monotonic() - self._sent > DISCONNECTED_S:
            return "the channel is gone"
        return None

    def _channel_silent(self) -> str | None:
        if monotonic() - self._heard < self._patience_s:
            return None
        if self._hello.run:
            return f"the channel has been silent for {self._patience_s:g} s"
        return f"no channel admitted it at {self._endpoint} in {self._patience_s:g} s; check the address and the keys"

    def _beat_while_busy(self) -> None:
        while not self._done.wait(self._beat_s):
            if self._lock.acquire(blocking=False):
                try:
                    if not self._done.is_set():
                        self._beat()
                        if problem := self._channel_lost():  # the logic may never return to notice
                            print(f"edgebed: {self._name}: {problem}", file=sys.stderr, flush=True)
                            os._exit(1)
                finally:
                    self._lock.release()
