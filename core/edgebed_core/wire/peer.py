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
WAIT_S = 0.25
DISCONNECTED_S = 6.0
_OF_THE_WIRE = frozenset((Here, Part, Stop, Welcome))


class Peer:
    def __init__(self, name: str, endpoint: str, keys: Path | None = None, join_s: float = 120.0) -> None:
        self._name, self._endpoint = name, endpoint
        self._connection = Connection(endpoint, WAIT_S, key=keys and keys / f"{name}.key_secret")
        self._hello = Hello(name, secrets.randbits(63), 0)
        self._patience_s = join_s
        self._unreachable_since: float | None = None
        self._parts = codec.Assembler()
        # The main thread holds the socket, but lends it to the heartbeat while the logic is at work.
        # So a slow role is heard from, and a frozen one is not.
        self._socket_lock = threading.Lock()
        self._done = threading.Event()

    def serve(self, build: Callable[[str], Handler]) -> None:
        """Join, make the role's logic with `build(settings)`, and answer with it until told to stop."""
        self._socket_lock.acquire()
        try:
            stop = self._answer(build)
        except Exception as error:
            reason = str(error) if isinstance(error, RunFailed | BadInput) else f"{self._name}: {describe(error)}"
            if not isinstance(error, _ChannelLost):
                self._connection.send(codec.encode(Failure(reason[:2000])))
            raise RunFailed(reason) from error
        finally:
            self._done.set()
            self._connection.close()
        if stop.kill:
            os.kill(os.getpid(), signal.SIGKILL)
            os._exit(128 + signal.SIGKILL)  # a container's first process cannot signal itself
        if stop.reason:
            raise RunFailed(f"{self._name}: {stop.reason}")

    def _answer(self, build: Callable[[str], Handler]) -> Stop:
        # A process wakes with cold caches, where every call counts, so the usual path is kept flat.
        receive, send, decode, frames = self._connection.receive, self._connection.send, codec.decode, codec.frames
        lend, take_back = self._socket_lock.release, self._socket_lock.acquire

        handle: Handler

        def start(welcome: Welcome) -> Here:
            nonlocal handle
            handle = build(welcome.settings)
            return Here()

        handle = start
        self._beat(wait=True)
        while True:
            message = decode(receive() or self._wait())
            if type(message) in _OF_THE_WIRE:
                if type(message) is Stop:
                    return message
                if (message := self._attend(message)) is None:
                    continue
            lend()
            try:
                reply = handle(message)
            finally:
                take_back()
            if reply is not None:
                for frame in frames(reply):
                    send(frame)

    def _attend(self, message: Here | Part | Welcome) -> Any:
        """Deal with the wire's own messages. Returns one that is for the logic, if that is what came."""
        if isinstance(message, Here):
            self._beat()
        elif isinstance(message, Part):
            whole = self._parts.add(message)
            return self._attend(whole) if type(whole) is Welcome else whole
        elif not self._hello.run:
            self._hello, self._patience_s = self._hello._replace(run=message.run), message.patience_s
            threading.Thread(target=self._beat_while_busy, args=[message.beat_s], daemon=True).start()
            return message
        return None

    def _wait(self) -> bytes:
        """Nothing came for a moment. Wait on, and keep calling in case the channel has lost track of us."""
        began = monotonic()
        while not (frame := self._connection.receive()):
            if lost := self._beat():
                raise _ChannelLost(lost)
            if monotonic() - began > self._patience_s:
                if self._hello.run:
                    raise _ChannelLost(f"{self._name}: the channel has been silent for {self._patience_s:g} s")
                raise _ChannelLost(
                    f"{self._name}: no channel admitted it at {self._endpoint} within {self._patience_s:g} s; "
                    "check the address and the keys"
                )
        return frame

    def _beat(self, wait: bool = False) -> str | None:
        """Say hello. Returns the bad news, once the channel has been out of reach for long."""
        if self._connection.send(codec.encode(self._hello), wait) or not self._hello.run:
            self._unreachable_since = None
            return None
        self._unreachable_since = self._unreachable_since or monotonic()
        return f"{self._name}: the channel is gone" if monotonic() - self._unreachable_since > DISCONNECTED_S else None

    def _beat_while_busy(self, beat_s: float) -> None:
        while not self._done.wait(beat_s):
            if self._socket_lock.acquire(blocking=False):
                lost = self._beat()
                self._socket_lock.release()
                if lost:  # the logic may never return to notice
                    print(f"edgebed: {lost}", file=sys.stderr, flush=True)
                    os._exit(1)


class _ChannelLost(RunFailed):
    pass
