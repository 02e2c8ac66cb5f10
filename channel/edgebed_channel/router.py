"""Checks, delays, drops and journals every message of a job. It knows nothing of what a message means.

A job posts messages, and has the roles of one kind take a step:

    sent = yield from router.step("ue")

The `yield` hands a `Step` to the engine, which carries it out wherever the roles are. What they
send comes back in the order of the senders, so no result depends on who answered first.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from edgebed_channel.faults import NO_FAULTS, FaultState, Health
from edgebed_channel.journal import Journal
from edgebed_channel.steps import Replies, Sent, Step
from edgebed_core.arrays import Array
from edgebed_core.messages import Inbox, Logged, Message, Outbox, RoleKind
from edgebed_core.roles import indices_of, role_name
from edgebed_core.states import Saved

NEVER = np.iinfo(np.int64).max


class Permit(NamedTuple):
    """Who may send a kind of message, and on what terms."""

    by: RoleKind
    shapes: Mapping[str, tuple[int, ...]] = {}  # of each field that holds more than one value in a row
    check: Callable[[Any], Mapping[str, Array]] | None = None  # the rows to refuse, by cause
    due: Callable[[Any], Array | int] | None = None  # when each row arrives, or NEVER; the next step if None


class Router:
    def __init__(
        self,
        permits: Mapping[type[Message], Permit],
        counts: Mapping[RoleKind, int],
        runs: int,
        health: Health,
    ) -> None:
        """`counts` gives the number of roles of each kind."""
        self.permits = dict(permits)
        self.journal: Journal | None = None
        self._counts, self._runs, self._health = counts, runs, health
        self._held: dict[str, dict[type[Message], list[tuple[Message, Array | int]]]] = defaultdict(dict)
        self._restarts_seen = 0
        self._restarts_owed: set[str] = set()
        self.now = self._slot = 0
        self.faults = NO_FAULTS
        self._logged: list[tuple[int, RoleKind, Logged]] = []
        self._saved: list[tuple[RoleKind, Saved]] = []

    def begin(self, now: int, scripted: FaultState = NO_FAULTS, slot: int | None = None) -> FaultState:
        """Move on to a new slot or round. Returns its faults, the real ones among them."""
        self.now, self._slot, self.faults = now, now if slot is None else slot, scripted
        health = self._health
        self._restarts_owed.update(scripted.restarted, health.restarts[self._restarts_seen :])
        self._restarts_seen = len(health.restarts)
        if health.missing or self._restarts_owed:
            asleep = scripted.asleep | health.missing
            restarted = self._restarts_owed - set(asleep)  # a role hears of its restart when it is awake
            self.faults = scripted._replace(asleep=asleep, gone=scripted.gone | health.missing, restarted=restarted)
            for kind in self._counts:
                if indices := indices_of(restarted, kind):
                    self._forget(kind, indices)
        return self.faults

    def post(self, message: Message, due: Array | int = 0) -> None:
        """Hold a message until its receivers' first step at or after `due`, which may be given for each row."""
        if len(message):
            self._held[message.to].setdefault(type(message), []).append((message, due))

    def step(
        self, kind: RoleKind, only_addressed: bool = False, deadline: float | None = None
    ) -> Generator[Step, Replies, Sent]:
        """Deliver what is due to the roles of this kind, and take in what they send."""
        asleep, cut, restarted = self._faults_of(kind)
        step = Step(kind, self.now, self._deliver(kind, asleep, cut), asleep, restarted, only_addressed, deadline)
        replies = yield step

        refused: set[int] = set()
        messages = self._accept(replies.outbox, kind, asleep, refused)
        unanswered = sorted({*replies.unanswered, *refused}) if refused else replies.unanswered
        if logged := messages.pop(Logged, None):
            self._logged.append((self._slot, kind, logged))
        if saved := messages.pop(Saved, None):
            self._saved.append((kind, saved))
        if self.journal:
            self.journal.add(step, Sent(messages, unanswered, replies.unreached))
        if cut:
            messages = {
                name: self._without(each, each.sender, cut) if each.over_air else each
                for name, each in messages.items()
            }
        for name, message in messages.items():
            if message.to != "channel":
                due = self.permits[name].due
                self.post(message, due(message) if due else 0)
        return Sent(messages, unanswered, replies.unreached)

    def step_aside(self, order: Message, deadline: float | None) -> Generator[Step, Replies, Sent]:
        """A step for stations alone. Whatever awaits their roles, a restart too, is kept for the next step."""
        kind = cast(RoleKind, order.to)
        held, faults = self._held.pop(kind, {}), self.faults
        self.faults = faults._replace(restarted=frozenset())
        self.post(order)
        sent = yield from self.step(kind, only_addressed=True, deadline=deadline)
        self._held[kind], self.faults = held, faults
        return sent

    def take_logged(self) -> list[tuple[int, RoleKind, Logged]]:
        """What roles have logged since the last call, with its slot."""
        logged, self._logged = self._logged, []
        return logged

    def take_saved(self) -> list[tuple[RoleKind, Saved]]:
        saved, self._saved = self._saved, []
        return saved

    def _faults_of(self, kind: RoleKind) -> tuple[list[int], list[int], list[int]]:
        """Who is asleep, who is cut off, and who must now be told of a restart."""
        if self.faults is NO_FAULTS:
            return [], [], []
        restarted = indices_of(self._restarts_owed & set(self.faults.restarted), kind)
        self._restarts_owed -= {role_name(kind, index) for index in restarted}
        return indices_of(self.faults.asleep, kind), indices_of(self.faults.cut, kind), restarted

    def _without(self, message: Message, entity: Array, indices: Sequence[int]) -> Message:
        return message.where(~np.isin(entity // self._runs, indices))

    def _forget(self, kind: RoleKind, indices: list[int]) -> None:
        """What was on its way to a role is lost when the role restarts."""
        held, self._held[kind] = self._held[kind], {}
        for entries in held.values():
            for message, due in entries:
                self.post(message, np.where(np.isin(message.receiver // self._runs, indices), NEVER, due))

    def _deliver(self, kind: RoleKind, asleep: list[int], cut: list[int]) -> Inbox:
        """What falls due while its receiver is away is lost."""
        inbox = {}
        held, self._held[kind] = self._held[kind], {}
        for name, entries in held.items():
            message, due = _joined(entries)
            if np.count_nonzero(due > self.now):
                due = np.broadcast_to(due, len(message))
                later = (due > self.now) & (due != NEVER)
                self.post(message.take(later), due[later])
                message = message.take(due <= self.now)
            if deaf := asleep + cut if name.over_air else asleep:
                message = self._without(message, message.receiver, deaf)
            if len(message):
                inbox[name] = message
        return inbox

    def _accept(self, outbox: Outbox, kind: RoleKind, asleep: list[int], refused: set[int]) -> Inbox:
        """One message of each kind, without the rows that break a rule. Their senders are added to `refused`."""
        by_kind: dict[type[Message], list[Message]] = {}
        for message in outbox:
            if cause := self._misfit(message, kind):
                self._refuse(message.sender, cause, refused)
            elif len(message):
                by_kind.setdefault(type(message), []).append(message)
        accepted = {}
        for name, pieces in by_kind.items():
            message = name.join(pieces)
            if asleep:  # a batch that cannot be split acts for them too
                message = self._without(message, message.sender, asleep)
            message = message.sorted_by(message.sender)
            if name.amounts:
                message = self._keep(message, _bad_amounts, refused)
            if not name.for_the_record and (check := self.permits[name].check):
                message = self._keep(message, check, refused)
            if message.to != "channel":
                message = self._keep(message, self._bad_receivers, refused)
            accepted[name] = message
        return accepted

    def _misfit(self, message: Message, kind: RoleKind) -> str | None:
        permit = Permit(kind) if message.for_the_record else self.permits.get(type(message))
        if permit is None or permit.by != kind:
            return "unexpected"
        shapes = {name: column.shape[1:] for name, column in vars(message).items() if column.ndim > 1}
        return None if shapes == permit.shapes else "malformed"

    def _bad_receivers(self, message: Message) -> Mapping[str, Array]:
        """One that is not in the sender's run."""
        assert message.to != "channel"
        index, run = np.divmod(message.receiver, self._runs)
        return {"malformed": (index < 0) | (index >= self._counts[message.to]) | (run != message.sender % self._runs)}

    def _keep(self, message: Message, check: Callable[[Any], Mapping[str, Array]], refused: set[int]) -> Message:
        """The rows that pass a check. One that fails for several causes is counted under the first."""
        failures = {cause: rows for cause, rows in check(message).items() if np.count_nonzero(rows)}
        if not failures:
            return message
        keep = np.ones(len(message), bool)
        for cause, rows in failures.items():
            self._refuse(message.sender[rows & keep], cause, refused)
            keep &= ~rows
        return message.take(keep)

    def _refuse(self, sender: Array, cause: str, refused: set[int]) -> None:
        indices = set((sender // self._runs).tolist())
        self._health.dropped[cause] += len(indices)
        refused |= indices


def _joined(entries: list[tuple[Message, Array | int]]) -> tuple[Message, Array | int]:
    if len(entries) == 1:
        return entries[0]
    messages = [message for message, _ in entries]
    return type(messages[0]).join(messages), np.concatenate([np.full(len(message), due) for message, due in entries])


def _bad_amounts(message: Message) -> Mapping[str, Array]:
    values = np.array([getattr(message, name) for name in message.amounts])
    good = (values >= 0) & (values < np.inf)
    return {"malformed": ~np.logical_and.reduce(good)} if np.count_nonzero(good) < good.size else {}
