"""The channel's end of the wire: who has joined, who is alive, and who owes a reply."""

import logging
import secrets
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from time import monotonic
from typing import Any

from edgebed_channel.faults import Health
from edgebed_channel.liveness import ABSENT, Event, State, after
from edgebed_core.errors import RunFailed
from edgebed_core.scenario.running import Clock
from edgebed_core.wire import codec
from edgebed_core.wire.frames import Call, Failure, Hello, Here, Piece, Reply, Stop, Welcome
from edgebed_core.wire.peer import echo_route
from edgebed_core.wire.transport import Listener

WATCH_S = 0.1
FEW_OWING = 8  # up to so many roles that keep a step waiting are probed at each watch
_HERE = codec.encode(Here())
log = logging.getLogger(__name__)


@dataclass(slots=True)
class Member:
    name: str
    state: State = State.EXPECTED
    route: bytes = b""
    echo: bytes = b""
    incarnation: int | None = None
    heard: float = 0.0
    absence: dict[str, Any] = field(default_factory=dict)  # its latest entry in Health.absences
    pieces: codec.Assembler = field(default_factory=codec.Assembler)


@dataclass(slots=True)
class Calls:
    """The calls of one step: who still owes a reply, and the replies so far."""

    number: int
    since: float
    owed: set[str] = field(default_factory=set)
    replies: dict[str, Reply] = field(default_factory=dict)


class Hub:
    def __init__(
        self,
        endpoint: str,
        keys: Path | None,
        roles: list[str],
        clock: Clock,
        settings: Callable[[str], str],
        health: Health,
    ) -> None:
        self._listener = Listener(endpoint, WATCH_S, 2 * len(roles), keys)
        self.endpoint = self._listener.endpoint
        self._clock, self._settings, self._secure, self._health = clock, settings, keys is not None, health
        self._run, self._beat_s = secrets.randbits(62) + 1, min(1.0, clock.silence_s / 4)
        self._members = {name: Member(name) for name in roles}
        self._by_route: dict[bytes, Member] = {}
        self._by_echo: dict[bytes, Member] = {}
        self._watched = self._greeted = monotonic()
        self._numbers = count()
        self._open: dict[int, Calls] = {}
        self._closed = False

    def gather(self, exited: Callable[[str], bool]) -> None:
        """Wait until every role has joined and is ready. `exited` tells of one that never will, where that is known."""
        deadline = monotonic() + self._clock.join_s
        while late := [name for name, member in self._members.items() if member.state is not State.ALIVE]:
            if dead := [name for name in late if name in self._health.missing or exited(name)]:
                while self.pump(wait=False):  # its last words may say why
                    pass
                raise RunFailed(f"{_some(dead)} died before the run began")
            if monotonic() > deadline:
                raise RunFailed(f"{_some(late)} did not join within {self._clock.join_s:g} s")
            self.pump()

    def open_calls(self) -> Calls:
        calls = Calls(next(self._numbers), monotonic())
        self._open[calls.number] = calls
        return calls

    def close_calls(self, calls: Calls) -> None:
        """A reply that comes after this is stale."""
        del self._open[calls.number]

    def call(self, name: str, call: Call) -> bool:
        """Send without waiting. If that succeeds, the role owes a reply."""
        member = self._members[name]
        if member.state is not State.ALIVE:
            return False
        for piece in codec.pieces(call):
            if not self._listener.send(member.route, piece):
                self._happen(member, Event.DISCONNECTED)
                return False
        self._open[call.number].owed.add(name)
        return True

    def pump(self, wait: bool = True) -> bool:
        """Take in one frame, if one comes soon."""
        received = self._listener.receive(wait)
        now = monotonic()
        if received:
            self._take(*received, now)
        if now - self._watched > WATCH_S:
            self._watch(now)
        return received is not None

    def pump_until(self, deadline: float) -> None:
        """Take in one frame, if one comes soon and before `deadline`."""
        self._listener.ready(max(0, min(deadline - monotonic(), WATCH_S)))
        self.pump(wait=False)

    def _take(self, route: bytes, data: bytes, signer: str | None, now: float) -> None:
        member, dropped = self._by_route.get(route) or self._by_echo.get(route), self._health.dropped
        if member and self._secure and signer != member.name:
            member = None
        if member:
            member.heard = now
            if route == member.echo:
                return
        try:
            if len(data) > codec.MAX_FRAME_BYTES:
                raise codec.Malformed("oversized")
            frame = codec.decode(data)
            if member and type(frame) is Piece and (frame := member.pieces.add(frame)) is None:
                return
        except codec.Malformed as error:
            dropped[str(error)] += 1
            return

        if member is None:
            if type(frame) is Hello and (not self._secure or signer == frame.name):
                self._admit(route, frame, now)
            else:
                dropped["unknown sender"] += 1
        elif type(frame) is Reply:
            self._take_reply(member, frame)
        elif type(frame) is Hello:
            self._happen(member, Event.HEARTBEAT)
        elif type(frame) is Here:
            self._happen(member, Event.READY)
        elif type(frame) is Failure:
            raise RunFailed(" ".join(frame.reason.split()))
        else:
            dropped["unexpected"] += 1

    def _take_reply(self, member: Member, reply: Reply) -> None:
        calls = self._open.get(reply.number)
        if calls and member.name in calls.owed:
            calls.owed.remove(member.name)
            calls.replies[member.name] = reply
            return
        self._health.dropped["duplicate" if calls and member.name in calls.replies else "stale"] += 1
        self._happen(member, Event.REPLY)

    def _admit(self, route: bytes, hello: Hello, now: float) -> None:
        member = self._members.get(hello.name)
        if member is None or hello.run not in (0, self._run) or member.state is State.KILLED:
            self._health.dropped["unknown sender"] += member is None or member.state is not State.KILLED
            reason = "its part in the run is over" if member else "this run has no such role"
            self._listener.send(route, codec.encode(Stop(reason)))
            return
        if member.incarnation == hello.incarnation:
            self._happen(member, Event.RECONNECTED)
        elif member.incarnation is None:
            self._happen(member, Event.HELLO)
        elif hello.run or (member.state not in ABSENT and self._listener.send(member.route, _HERE)):
            self._health.dropped["name in use"] += 1  # only a role that has gone is replaced; the newcomer keeps asking
            return
        else:
            self._listener.send(member.route, codec.encode(Stop("another process has taken its place")))
            self._happen(member, Event.DISCONNECTED)
            self._happen(member, Event.HELLO)
            member.pieces = codec.Assembler()
            self._health.restarts.append(member.name)
        self._by_route.pop(member.route, None)
        self._by_echo.pop(member.echo, None)
        member.route, member.echo, member.incarnation, member.heard = route, echo_route(hello), hello.incarnation, now
        self._by_route[member.route] = self._by_echo[member.echo] = member
        if not hello.run:
            patience_s = self._clock.reply_s + self._clock.radio_s
            for piece in codec.pieces(Welcome(self._run, self._settings(member.name), self._beat_s, patience_s)):
                self._listener.send(route, piece)

    def _watch(self, now: float) -> None:
        """Judge who is alive. Silence counts only while we were listening."""
        deaf_s, self._watched = max(0, now - self._watched - 2 * WATCH_S), now
        for calls in self._open.values():
            calls.since += deaf_s
            waited_s = now - calls.since
            for name in list(calls.owed):
                if waited_s > self._clock.reply_s:
                    self._happen(self._members[name], Event.NO_REPLY)
                elif waited_s > WATCH_S and len(calls.owed) < FEW_OWING:
                    self._probe(self._members[name])
        greeting = now - self._greeted > self._beat_s
        if greeting:
            self._greeted = now
        for member in self._by_route.values():
            member.heard += deaf_s
            if greeting:
                self._probe(member)
                if now - member.heard > self._beat_s:
                    self._listener.send(member.echo, _HERE)
                if now - member.heard > self._clock.silence_s:
                    self._happen(member, Event.SILENT)
        dropped = self._health.dropped
        dropped += Counter({"unknown key": self._listener.strangers - dropped["unknown key"]})

    def _probe(self, member: Member) -> None:
        if not self._listener.send(member.route, _HERE):
            self._happen(member, Event.DISCONNECTED)

    def _happen(self, member: Member, event: Event) -> None:
        """Move a member on, and keep the list of absences."""
        before, member.state, health = member.state, after(member.state, event), self._health
        if member.state is before:
            return
        log.info("slot %d: %s is %s (%s)", health.slot, member.name, member.state.name.lower(), event.value)
        for calls in self._open.values():
            calls.owed.discard(member.name)
        if member.state in ABSENT and before not in ABSENT:
            member.absence = {"role": member.name, "cause": event.value, "from_slot": health.slot, "to_slot": None}
            health.absences.append(member.absence)
            health.missing.add(member.name)
        elif before in ABSENT and member.state not in ABSENT:
            member.absence["to_slot"] = health.slot
            health.missing.discard(member.name)

    def kill(self, name: str) -> None:
        """Have a role die, as the scenario says. It is not reported as missing on top of that."""
        member = self._members[name]
        self._listener.send(member.route, codec.encode(Stop(kill=True)))
        self._happen(member, Event.KILL)

    def close(self) -> None:
        """Tell everyone to stop, and stay until they have gone: a peer discards what it has not read when we go."""
        if self._closed:
            return
        self._closed = True
        stop, deadline = codec.encode(Stop()), monotonic() + 3
        told = [member for member in self._by_route.values() if self._listener.send(member.route, stop)]
        routes = [member.route for member in told if member.state not in ABSENT]
        while routes and monotonic() < deadline:
            self._listener.ready(0.02)
            while monotonic() < deadline and (received := self._listener.receive(wait=False)):
                if received[0] not in self._by_route and received[0] not in self._by_echo:
                    self._listener.send(received[0], stop)
            routes = [route for route in routes if self._listener.send(route, _HERE)]
        self._listener.close()


def _some(names: list[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
