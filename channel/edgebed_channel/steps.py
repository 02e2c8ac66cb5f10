"""What passes between a job and the engine that plays it."""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

from edgebed_core.messages import Inbox, Outbox, RoleKind


class Step(NamedTuple):
    """For the engine: have the roles of this kind act on the inbox."""

    kind: RoleKind
    now: int
    inbox: Inbox
    asleep: Sequence[int] = ()  # they do not act
    restarted: Sequence[int] = ()  # they lose their memory first
    only_addressed: bool = False  # a role with nothing in the inbox would do nothing, and may be skipped
    deadline: float | None = None  # on time.monotonic; None waits for everyone who is alive


class Pause(NamedTuple):
    """For the engine: a slot or round is over. The job goes on at `until`, on time.monotonic."""

    until: float = 0.0


class Replies(NamedTuple):
    """From the engine."""

    outbox: Outbox
    unanswered: Sequence[int] = ()  # they were asked, and died or missed the deadline
    unreached: Sequence[int] = ()  # they could not be asked


class Sent(NamedTuple):
    """What a step brought: the messages that passed, by kind, and the roles that were awake but not heard from."""

    messages: Inbox
    unanswered: Sequence[int]
    unreached: Sequence[int]


Play = Generator[Step | Pause, Any, None]  # it is sent the `Replies` to each step


def resume(play: Play, replies: Replies | None) -> Step | Pause | None:
    """What a job asks for next; None once it has finished."""
    try:
        return play.send(replies)
    except StopIteration:
        return None
