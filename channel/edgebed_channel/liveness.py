"""Whether a role is there, as a state machine.

A role is EXPECTED until it says hello, and JOINING until it has built its logic. It is then ALIVE,
and only then is it asked to act. It is MISSING while its connection is down or it has been silent
too long, and any sign of life brings it back. One that lives but does not reply is GIVEN_UP: its
heartbeats go on, so only a reply brings it back. When a new process takes a role's name, it is
REJOINING, which is JOINING for a role that already counts as absent.
"""

from enum import Enum, auto


class State(Enum):
    EXPECTED = auto()
    JOINING = auto()
    ALIVE = auto()
    MISSING = auto()
    GIVEN_UP = auto()
    REJOINING = auto()
    KILLED = auto()  # by the scenario, so not an accident


class Event(Enum):
    """The value of an event that ends in an absence is its cause in the summary."""

    HELLO = "hello"  # from a process that is new to us
    READY = "ready"
    HEARTBEAT = "heartbeat"
    REPLY = "reply"
    SILENT = "silent"
    DISCONNECTED = "connection lost"
    RECONNECTED = "reconnected"  # whatever was on the old connection is gone
    NO_REPLY = "no reply"
    KILL = "kill"


_LOSSES = (Event.SILENT, Event.DISCONNECTED, Event.RECONNECTED)
# An event that is not listed changes nothing.
TRANSITIONS: dict[State, dict[Event, State]] = {
    State.EXPECTED: {Event.HELLO: State.JOINING},
    State.JOINING: {Event.READY: State.ALIVE, **dict.fromkeys(_LOSSES, State.REJOINING)},
    State.ALIVE: {Event.NO_REPLY: State.GIVEN_UP, Event.KILL: State.KILLED, **dict.fromkeys(_LOSSES, State.MISSING)},
    State.MISSING: {Event.HEARTBEAT: State.ALIVE, Event.REPLY: State.ALIVE, Event.HELLO: State.REJOINING},
    State.GIVEN_UP: {Event.REPLY: State.ALIVE, Event.HELLO: State.REJOINING},
    State.REJOINING: {Event.READY: State.ALIVE},
    State.KILLED: {},
}
ABSENT = frozenset((State.MISSING, State.GIVEN_UP, State.REJOINING))


def after(state: State, event: Event) -> State:
    return TRANSITIONS[state].get(event, state)
