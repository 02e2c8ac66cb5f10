"""What crosses a socket: the frames of joining and leaving, and the two that carry a job's messages."""

from typing import Annotated, NamedTuple

from pydantic import Field

Index = Annotated[int, Field(ge=0, lt=2**63)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Name = Annotated[str, Field(max_length=32)]
Text = Annotated[str, Field(max_length=2000)]


class Hello(NamedTuple):
    """Role to channel: ask to join, and afterwards the heartbeat. `run` is 0 until welcomed."""

    name: Name
    incarnation: Index
    run: Index


class Welcome(NamedTuple):
    """Channel to role: its own part in each job, as JSON."""

    run: Index
    settings: str
    beat_s: Amount
    patience_s: Amount


class Here(NamedTuple):
    """Channel to role: the channel's heartbeat. Role to channel: it has built its logic and is ready."""


class Stop(NamedTuple):
    """Channel to role: exit, with an error if `reason` is not empty; or die at once, as a scripted fault."""

    reason: Text = ""
    kill: bool = False


class Failure(NamedTuple):
    """Role to channel: its logic raised an error, which ends the run."""

    reason: Text


class Piece(NamedTuple):
    """Part of an encoded frame that is too long to send whole."""

    data: bytes
    last: bool


# A message: its kind, the shape of one row of each field, the rows, and the contents of each field of bytes or text.
Packed = tuple[Name, tuple[tuple[Index, ...], ...], bytes, tuple[bytes, ...]]


class Call(NamedTuple):
    """Channel to role: take a step in this job."""

    number: Index
    job: Name
    now: Index
    restart: bool
    inbox: tuple[Packed, ...]


class Reply(NamedTuple):
    """Role to channel: what it sent in the step of that `number`."""

    number: Index
    outbox: tuple[Packed, ...]
