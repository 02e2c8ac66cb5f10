"""The engine for roles in other processes: each step is a call to every role concerned, over ZeroMQ."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from math import inf
from time import monotonic

import numpy as np

from edgebed.jobs.base import Job
from edgebed_channel.faults import Health
from edgebed_channel.hub import Calls, Hub
from edgebed_channel.steps import Pause, Play, Replies, Step, resume
from edgebed_core.messages import Outbox
from edgebed_core.roles import role_name
from edgebed_core.wire.codec import Malformed
from edgebed_core.wire.frames import Call, Packed
from edgebed_core.wire.packing import pack, unpack


@dataclass
class _Turn:
    """Where a job stands: waiting for the replies to a step, or for a pause to end."""

    job: Job
    play: Play
    names: dict[str, dict[int, str]]  # of its roles, by kind and index
    until: float = 0.0
    calls: Calls | None = None
    asked: dict[int, str] = field(default_factory=dict)
    unreached: list[int] = field(default_factory=list)

    def ready(self, now: float) -> bool:
        return now >= self.until or (self.calls is not None and not self.calls.owed)


class RemoteEngine:
    """The jobs go on side by side, each as soon as its own replies are in, so none waits for another."""

    def __init__(self, jobs: Sequence[Job], hub: Hub, health: Health) -> None:
        self._hub, self._health = hub, health
        self._turns = []
        for job in jobs:
            names: dict[str, dict[int, str]] = defaultdict(dict)
            for part in job.parts:
                names[part.kind] |= {index: role_name(part.kind, index) for index in part.indices}
            self._turns.append(_Turn(job, job.play(), names))
        self._kills = [span for span in jobs[0].schedule.spans if span.kind == "kill" and span.end == inf]
        self._first = jobs[0]

    def play(self) -> Iterator[None]:
        """It yields after each slot or round of the first job that has not finished."""
        while self._turns:
            now, moved = monotonic(), False
            for turn in [turn for turn in self._turns if turn.ready(now)]:
                moved = True
                if self._advance(turn) and turn is self._turns[0]:
                    self._carry_out_kills()
                    self._hub.pump(wait=False)  # heartbeats must be heard even if nobody is ever asked
                    yield
            if moved:
                continue
            deadline = min([turn.until for turn in self._turns])
            if deadline < inf:
                self._hub.pump_until(deadline)
            else:
                self._hub.pump()

    def _advance(self, turn: _Turn) -> bool:
        """Give a job its replies, and begin what it asks for next. Returns whether that is a pause."""
        request = resume(turn.play, self._collect(turn) if turn.calls else None)
        if request is None:
            self._turns.remove(turn)
            turn.job.setup.running.discard(turn.job.name)
            return False
        self._health.slot = self._first.slot
        if isinstance(request, Pause):
            turn.until = request.until
            return True
        self._call(turn, request)
        return False

    def _call(self, turn: _Turn, step: Step) -> None:
        names, runs = turn.names[step.kind], len(turn.job.seeds)
        inboxes: dict[int, list[Packed]] = defaultdict(list)
        for message in step.inbox.values():
            message = message.sorted_by(message.receiver)
            sizes = np.bincount(message.receiver // runs).tolist()
            sizes_by_index = {index: size for index, size in enumerate(sizes) if size}
            for index, packed in zip(sizes_by_index, pack(message, [0, *accumulate(sizes_by_index.values())])):
                inboxes[index].append(packed)
        turn.calls = calls = self._hub.open_calls()
        turn.until, turn.asked, turn.unreached = step.deadline or inf, {}, []
        for index, name in names.items():
            restart = index in step.restarted
            if index in step.asleep or (step.only_addressed and not (restart or index in inboxes)):
                continue
            if self._hub.call(name, Call(calls.number, turn.job.name, step.now, restart, tuple(inboxes[index]))):
                turn.asked[index] = name
            else:
                turn.unreached.append(index)

    def _collect(self, turn: _Turn) -> Replies:
        calls, turn.calls = turn.calls, None
        assert calls
        while calls.owed and self._hub.pump(wait=False) and monotonic() < turn.until + 0.05:
            pass  # what has already arrived is on time
        self._hub.close_calls(calls)
        if calls.owed:
            self._health.late.update(calls.owed)
            self._health.dropped["late"] += len(calls.owed)
        alike: dict[object, dict[tuple[int, int], Packed]] = defaultdict(dict)
        unanswered = []
        for index, name in turn.asked.items():
            if name not in calls.replies:
                unanswered.append(index)
                continue
            for position, packed in enumerate(calls.replies[name].outbox):
                alike[packed[:2]][index, position] = packed
        outbox = [message for each in alike.values() for message in self._unpack(each, turn, unanswered)]
        return Replies(outbox, unanswered, turn.unreached)

    def _unpack(self, pieces: dict[tuple[int, int], Packed], turn: _Turn, refused: list[int]) -> Outbox:
        """Join the pieces of one kind and shape, which are keyed by sender and place in the outbox."""
        indices = [index for index, _ in pieces]
        try:
            message, counts = unpack(list(pieces.values()))
            if np.count_nonzero(message.sender // len(turn.job.seeds) != np.array(indices).repeat(counts)):
                raise Malformed("unknown sender")  # a role speaks for itself alone
        except Malformed as error:
            if len(pieces) > 1:
                return [each for key in pieces for each in self._unpack({key: pieces[key]}, turn, refused)]
            self._health.dropped[str(error)] += 1
            refused += indices
            return []
        return [message]

    def _carry_out_kills(self) -> None:
        """A role that the scenario kills for good really dies, once each of its jobs is past that slot."""
        for span in list(self._kills):
            slots = [t.job.slot for t in self._turns if any(span.role in each.values() for each in t.names.values())]
            if span.start < min([*slots, self._first.scenario.slots]):
                self._kills.remove(span)
                self._hub.kill(span.role)

    def close(self) -> None:
        self._hub.close()
