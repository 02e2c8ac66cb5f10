"""Every message, as a named tuple. The inline engine passes the same tuples without encoding them.

Arrays cross the wire flat, as little-endian bytes. Their leading axis is the entity: inline, row
`ue * runs + run`; for one process, the run.
"""

from functools import partial
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field, PlainValidator

from edgebed_core.arrays import Array

Floats = Annotated[Array, PlainValidator(partial(np.frombuffer, dtype=np.dtype("<f8")))]
Ints = Annotated[Array, PlainValidator(partial(np.frombuffer, dtype=np.dtype("<i8")))]
Levels = Annotated[Array, PlainValidator(partial(np.frombuffer, dtype=np.dtype("u1")))]
Index = Annotated[int, Field(ge=0, lt=2**63)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Name = Annotated[str, Field(max_length=32)]
Text = Annotated[str, Field(max_length=2000)]


# Joining and leaving


class Hello(NamedTuple):
    """Role to channel: ask to join, and afterwards the heartbeat. `run` is 0 until welcomed."""

    name: Name
    incarnation: Index
    run: Index


class Welcome(NamedTuple):
    """Channel to role: its own settings, as JSON."""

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


class Part(NamedTuple):
    """A piece of an encoded message that is longer than a frame."""

    data: bytes
    last: bool


# A slot


class Scan(NamedTuple):
    """`[entity, candidate]`: node numbers, -1 where there is none, and their mean gains."""

    node: Ints
    mean_gain: Floats


class Feedback(NamedTuple):
    """How one earlier slot went, for the entities in `rows` (None: all)."""

    rows: Ints | None
    slot: Ints | None  # None: the slot just ended
    level: Levels  # [row, candidate, band], as the UE sent it
    rate_bps: Floats  # of each link, or of its pilot; NaN if not measured
    cycles: Floats


class Tick(NamedTuple):
    """Channel to UE: what has arrived for it. It answers with its transmission in `slot`."""

    slot: Index
    scan: Scan | None
    feedback: tuple[Feedback, ...]
    restart: bool = False


class Transmit(NamedTuple):
    slot: Index
    level: Levels  # [entity, candidate, band]


class Work(NamedTuple):
    """Channel to node: bits that were sent in slot `sent` and reach it in `slot`."""

    slot: Index
    sent: Index
    link: Ints
    queue: Ints
    bits: Floats
    restart: bool = False


class Answer(NamedTuple):
    """Node to channel: the cycles that it has just computed for each link."""

    slot: Index
    sent: Index
    link: Ints
    cycles: Floats
    queues: Floats | None = None  # [queue, (share accepted, oldest unfinished slot, bits computed, bits waiting)]


# A round


class Begin(NamedTuple):
    """Channel to controller: build the policy, from a checkpoint if there is one."""

    round: Index
    checkpoint: bytes


class Ready(NamedTuple):
    round: Index
    learns: bool
    episodes_done: Index


class Poll(NamedTuple):
    """Channel to client: a round opens. Its last reported charge comes back, so a restart cannot refill it."""

    round: Index
    phase: Literal["train", "eval"]
    episode: Index
    step: Index
    unit_rate_bps: Amount
    battery_j: Amount | None


class Status(NamedTuple):
    """Client to controller."""

    round: Index
    online: bool
    battery_j: Amount
    cpu_hz: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    bits: Amount
    cycles: Amount
    unit_rate_bps: Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Decide(NamedTuple):
    """Channel to controller: every client's status, None for one that is away."""

    round: Index
    phase: Literal["train", "eval"]
    episode: Index
    step: Index
    clients: tuple[Status | None, ...]


class Decision(NamedTuple):
    """Controller to clients and server. A client with no units trains locally."""

    round: Index
    bandwidth_units: tuple[Index, ...]
    cpu_units: tuple[Index, ...]


class Grant(NamedTuple):
    """Channel to client: its own part of the decision. With `train`, empty `weights` mean the initial model."""

    round: Index
    bandwidth_units: Index
    deadline_s: Amount
    train: bool
    weights: bytes


class Result(NamedTuple):
    """Client to server: what it did, with its shard or its trained weights."""

    round: Index
    outcome: Literal["done", "late", "flat", "away"]
    offloaded: bool
    delay_s: Amount
    energy_j: Amount
    battery_j: Amount
    samples: Index = 0
    payload: bytes = b""


class Job(NamedTuple):
    """One client's delivery to the server. `cycles` is 0 for a client that trained by itself."""

    client: Index
    cycles: Amount
    cpu_units: Index
    spare_s: Amount
    samples: Index
    payload: bytes


class Serve(NamedTuple):
    round: Index
    step: Index
    jobs: tuple[Job, ...]
    train: bool
    weights: bytes


class Served(NamedTuple):
    """Server to controller: the time that each job took, and in real training the new model."""

    round: Index
    compute_s: tuple[Amount, ...]
    weights: bytes = b""
    accuracy: Amount | None = None
    rejected: tuple[tuple[Index, Name], ...] = ()


class Outcome(NamedTuple):
    """Channel to controller: what clients and server reported. A delay is None for a client that was away."""

    round: Index
    delay_s: tuple[Amount | None, ...]
    battery_j: tuple[Amount | None, ...]


class Save(NamedTuple):
    round: Index
    episodes_done: Index


class Checkpoint(NamedTuple):
    round: Index
    data: bytes
