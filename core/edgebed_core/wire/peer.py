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
from edgebed_core.wire.frames import Call, Failure, Hello, Here, Piece, Stop, Welcome
from edgebed_core.wire.serving import Handler
from edgebed_core.wire.transport import Connection

WAIT_S = 0.25
DISCONNECTED_S = 6.0


def echo_route(hello: Hello) -> bytes:
    """The name of a role's second connection, which sends back whatever it gets.

    The echo needs no Python, so it answers while native code holds the interpreter, and stops only
    when the whole process is frozen.
    """
    return f"echo {hello.name} {hello.incarnation}".encode()


class Peer:
    def __init__(self, name: str, endpoint: str, keys: Path | None = None, join_s: float = 120.0) -> None:
        self._name, self._endpoint = name, endpoint
        self._connection = Connection(endpoint, WAIT_S, key=keys and keys / f"{name}.key_secret")
        self._hello = Hello(name, secrets.randbits(63), 0)
        self._patience_s = join_s
        self._unreachable_since: float | None = None
        self._pieces = codec.Assembler()
        # The main thread holds the socket, but lends it to the heartbeat while the logic is at work.
        # So a slow role is heard from, and a frozen one is not.
        self._socket_lock = threading.Lock()
        self._done = threading.Event()

    def serve(self, build: Callable[[str], Handler]) -> None:
        """Join, make the role's logic with `build(settings)`, and answer with it until told to stop."""
        self._socket_lock.acquire()
        try:
            stop = self._answer(build)
        except ChannelLost:
            raise
        except Exception as error:
            reason = str(error) if isinstance(error, RunFailed | BadInput) else f"{self._name}: {describe(error)}"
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
        handler: Handler | None = None
        self._beat(wait=True)
        while True:
            frame = codec.decode(self._connection.receive() or self._wait())
            if type(frame) is Piece:
                frame = self._pieces.add(frame)
            if type(frame) is Call and handler:
                self._send(self._while_beating(handler.answer, frame))
                self._while_beating(handler.prepare, frame.job)
            elif type(frame) is Here:
                self._beat()
            elif type(frame) is Welcome and not handler:
                self._hello, self._patience_s = self._hello._replace(run=frame.run), frame.patience_s
                threading.Thread(target=self._beat_while_busy, args=[frame.beat_s], daemon=True).start()
                self._connection.echo(echo_route(self._hello))
                handler = self._while_beating(build, frame.settings)
                self._send(Here())
            elif type(frame) is Stop:
                return frame

    def _while_beating(self, work: Callable[[Any], Any], argument: Any) -> Any:
        self._socket_lock.release()
        try:
            return work(argument)
        finally:
            self._socket_lock.acquire()

    def _send(self, frame: tuple[Any, ...]) -> None:
        for piece in codec.pieces(frame):
            self._connection.send(piece)

    def _wait(self) -> bytes:
        """Nothing came for a moment. Wait on, and keep calling in case the channel has lost track of us."""
        began = monotonic()
        while not (frame := self._connection.receive()):
            if lost := self._beat():
                raise ChannelLost(lost)
            if monotonic() - began > self._patience_s:
                if self._hello.run:
                    raise ChannelLost(f"{self._name}: the channel has been silent for {self._patience_s:g} s")
                raise ChannelLost(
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


class ChannelLost(RunFailed):
    pass
