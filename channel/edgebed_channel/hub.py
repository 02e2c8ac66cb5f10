"""The channel's end of the wire: who has joined, who is alive, and who owes a reply."""

import secrets
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any

from edgebed_core.errors import RunFailed
from edgebed_core.scenario.running import Clock
from edgebed_core.wire import codec, messages
from edgebed_core.wire.messages import Answer, Failure, Hello, Here, Part, Stop, Transmit, Welcome
from edgebed_core.wire.transport import Listener

WATCH_S = 0.1
REPLY: dict[type, type] = {
    messages.Tick: Transmit,
    messages.Work: Answer,
    messages.Begin: messages.Ready,
    messages.Poll: messages.Status,
    messages.Decide: messages.Decision,
    messages.Grant: messages.Result,
    messages.Serve: messages.Served,
    messages.Save: messages.Checkpoint,
}
_HERE = codec.encode(Here())


@dataclass(slots=True)
class Member:
    name: str
    route: bytes = b""
    incarnation: int | None = None
    heard: float = 0.0
    absence: dict[str, Any] | None = None  # the open entry in Hub.absences
    ready: bool = False
    parts: codec.Assembler = field(default_factory=codec.Assembler)


class Requests:
    """The messages of one hop that await replies, and the replies so far, by role."""

    def __init__(self) -> None:
        self.owed: dict[str, Any] = {}
        self.replies: dict[str, Any] = {}
        self.since = 0.0

    def reset(self) -> None:
        self.owed, self.replies, self.since = {}, {}, monotonic()


class Hub:
    def __init__(
        self, endpoint: str, keys: Path | None, roles: list[str], clock: Clock, settings: Callable[[str], str]
    ) -> None:
        self._listener = Listener(endpoint, WATCH_S, len(roles), keys)
        self.endpoint = self._listener.endpoint
        self._clock, self._settings, self._secure = clock, settings, keys is not None
        self._run, self._beat_s = secrets.randbits(62) + 1, min(1.0, clock.silence_s / 4)
        self._members = {name: Member(name) for name in roles}
        self._by_route: dict[bytes, Member] = {}
        self._watched = self._greeted = monotonic()
        self.slot_requests, self.round_requests = Requests(), Requests()
        self._closed = False
        self.slot = 0
        self.missing: set[str] = set()
        self.restarted: set[str] = set()
        self.absences: list[dict[str, Any]] = []
        self.dropped: Counter[str] = Counter()
        self.on_restart: Callable[[str], None] = lambda name: None

    def gather(self, exited: Callable[[str], bool]) -> None:
        """Wait until every role has joined and is ready. `exited` tells of one that never will, where that is known."""
        deadline = monotonic() + self._clock.join_s
        while late := [name for name, member in self._members.items() if not member.ready]:
            if dead := [name for name in late if name in self.missing or exited(name)]:
                while self.pump(wait=False):  # its last words may say why
                    pass
                raise RunFailed(f"{_some(dead)} died before the run began")
            if monotonic() > deadline:
                raise RunFailed(f"{_some(late)} did not join within {self._clock.join_s:g} s")
            self.pump()

    def send(self, name: str, message: Any, requests: Requests) -> bool:
        """Send without waiting. If the message has a reply, the role now owes it."""
        member = self._members[name]
        if member.absence:
            return False
        for frame in codec.frames(message):
            if not self._listener.send(member.route, frame):
                self._lose(member, "connection lost")
                return False
        if type(message) in REPLY:
            requests.owed[name] = message
        return True

    def pump(self, wait: bool = True) -> bool:
        """Take in one message, if one comes soon."""
        received = self._listener.receive(wait)
        now = monotonic()
        if received:
            self._take(*received, now)
        if now - self._watched > WATCH_S:
            self._watch(now)
        return received is not None

    def pump_until(self, deadline: float) -> bool:
        """Take in one message if one comes before `deadline`. False once that has passed."""
        left_s = deadline - monotonic()
        if left_s > 0:
            self._listener.ready(min(left_s, WATCH_S))
            self.pump(wait=False)
        return left_s > 0

    def _take(self, route: bytes, frame: bytes, signer: str | None, now: float) -> None:
        member = self._by_route.get(route)
        if member and self._secure and signer != member.name:
            member = None
        try:
            if len(frame) > codec.MAX_FRAME_BYTES:
                raise codec.Malformed("oversized")
            message = codec.decode(frame)
            if member and type(message) is Part:
                member.heard = now
                if (message := member.parts.add(message)) is None:
                    return
        except codec.Malformed as error:
            self.dropped[str(error)] += 1
            return
        kind = type(message)
        if member is None:
            if kind is Hello and (not self._secure or signer == message.name):
                self._admit(route, message, now)
            else:
                self.dropped["unknown sender"] += 1
            return

        member.heard = now
        requests = self.slot_requests if kind is Transmit or kind is Answer else self.round_requests
        asked = requests.owed.get(member.name)
        if asked and REPLY[type(asked)] is kind and asked[0] == message[0]:
            del requests.owed[member.name]
            requests.replies[member.name] = message
            return
        if kind is Failure:
            raise RunFailed(" ".join(message.reason.split()))
        if kind is Here:
            member.ready = True
        elif kind in REPLY.values():
            earlier: Any = requests.replies.get(member.name)
            self.dropped["duplicate" if type(earlier) is kind and earlier[0] == message[0] else "stale"] += 1
        elif kind is not Hello:
            self.dropped["unexpected"] += 1
        # Heartbeats do not bring back a role that was given up for never replying.
        if member.absence and member.ready and not (kind is Hello and member.absence["cause"] == "no reply"):
            member.absence["to_slot"], member.absence = self.slot, None
            self.missing.discard(member.name)

    def _admit(self, route: bytes, hello: Hello, now: float) -> None:
        member = self._members.get(hello.name)
        if member is None or hello.run not in (0, self._run):
            self.dropped["unknown sender"] += 1
            reason = "its run is over" if member else "this run has no such role"
            self._listener.send(route, codec.encode(Stop(reason)))
            return
        if member.incarnation not in (None, hello.incarnation):
            # Only a role that has gone can be replaced. The newcomer keeps asking.
            if hello.run or (not member.absence and self._listener.send(member.route, _HERE)):
                self.dropped["name in use"] += 1
                return
            self._lose(member, "connection lost")
            self._listener.send(member.route, codec.encode(Stop("another process has taken its place")))
            member.ready, member.parts = False, codec.Assembler()
            self.restarted.add(member.name)
            self.on_restart(member.name)
        elif member.incarnation is not None:
            self._lose(member, "reconnected")  # whatever was on the old connection is gone
        self._by_route.pop(member.route, None)
        member.route, member.incarnation, member.heard = route, hello.incarnation, now
        self._by_route[route] = member
        if not hello.run:
            patience_s = self._clock.reply_s + self._clock.radio_s
            welcome = Welcome(self._run, self._settings(member.name), self._beat_s, patience_s)
            for frame in codec.frames(welcome):
                self._listener.send(route, frame)

    def _watch(self, now: float) -> None:
        """Judge who is alive. Silence counts only while we were listening."""
        away_s, self._watched = now - self._watched - 2 * WATCH_S, now
        greeting = now - self._greeted > self._beat_s
        self._greeted = now if greeting else self._greeted
        for requests in (self.slot_requests, self.round_requests):
            requests.since += max(0, away_s)
            for name in list(requests.owed) if now - requests.since > WATCH_S else ():
                if now - requests.since > self._clock.reply_s:
                    self._lose(self._members[name], "no reply")
                elif len(requests.owed) < 8 and not self._listener.send(self._members[name].route, _HERE):
                    self._lose(self._members[name], "connection lost")
        for member in list(self._by_route.values()) if greeting or away_s > 0 else ():
            member.heard += max(0, away_s)
            if greeting and not self._listener.send(member.route, _HERE):
                self._lose(member, "connection lost")
            elif now - member.heard > self._clock.silence_s:
                self._lose(member, "silent")
        self.dropped += Counter({"unknown key": self._listener.strangers - self.dropped["unknown key"]})

    def _lose(self, member: Member, cause: str) -> None:
        self.slot_requests.owed.pop(member.name, None)
        self.round_requests.owed.pop(member.name, None)
        if not member.absence:
            member.absence = {"role": member.name, "cause": cause, "from_slot": self.slot, "to_slot": None}
            self.absences.append(member.absence)
            self.missing.add(member.name)

    def kill(self, name: str) -> None:
        """Have a role die, as the scenario says. It is not reported as missing on top of that."""
        member = self._members[name]
        self._listener.send(member.route, codec.encode(Stop(kill=True)))
        self._by_route.pop(member.route, None)

    def close(self) -> None:
        """Tell everyone to stop, and stay until they have gone: a peer discards what it has not read when we go."""
        if self._closed:
            return
        self._closed = True
        stop, deadline = codec.encode(Stop()), monotonic() + 3
        routes = [
            route for route, member in self._by_route.items() if self._listener.send(route, stop) and not member.absence
        ]
        while routes and monotonic() < deadline:
            self._listener.ready(0.02)
            while monotonic() < deadline and (received := self._listener.receive(wait=False)):
                if received[0] not in self._by_route:
                    self._listener.send(received[0], stop)
            routes = [route for route in routes if self._listener.send(route, _HERE)]
        self._listener.close()


def _some(names: list[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
