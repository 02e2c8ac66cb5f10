"""The messages of a round, in the order in which they are sent.

1. Each client that can be reached is polled, and reports its `Status`.
2. The controller gives each a `Grant`.
3. Clients train or upload. One without a grant trains locally.
4. The server computes what was delivered, and averages the models.
"""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from edgebed_core.messages import Amounts, Flags, Floats, Ints, Message, Payloads, Texts

Kind = TypeVar("Kind", bound=Message)


def from_rows(kind: type[Kind], rows: Sequence[dict[str, Any]]) -> Kind:
    return kind(*[np.array([row[name] for row in rows], column.dtype) for name, column in kind.columns.items()])


def rows_of(message: Message | None) -> Iterator[Any]:
    """Each row, with its fields as attributes."""
    if message is not None:
        columns = vars(message)
        for values in zip(*[column.tolist() for column in columns.values()]):
            yield SimpleNamespace(**dict(zip(columns, values)))


class Begin(Message):
    """Build the policy: at the start, and after a restart."""

    to = "controller"
    checkpoint: Payloads  # empty if there is none


class Ready(Message):
    to = "channel"
    learns: Flags
    episodes_done: Ints


class Poll(Message):
    """A round opens for a client."""

    to = "ue"
    phase: Texts  # "train" or "eval"
    episode: Ints
    round: Ints  # within the episode
    deadline_s: Amounts
    unit_rate_bps: Amounts  # of its uplink, on one unit of the band
    held_s: Amounts  # how long a `delay` fault will hold its result
    battery_j: Floats  # NaN, unless it was restarted: then its last reported charge, so that a restart refills nothing


class Status(Message):
    """A client that is offline sends none."""

    to = "controller"
    battery_j: Amounts
    cpu_hz: Amounts
    bits: Amounts
    cycles: Amounts
    unit_rate_bps: Amounts


class Decide(Message):
    """A round opens for the controller."""

    to = "controller"
    phase: Texts
    episode: Ints
    round: Ints
    deadline_s: Amounts
    server_up: Flags


class Grant(Message):
    """A client with no units trains locally."""

    to = "ue"
    bandwidth_units: Ints
    cpu_units: Ints


class Broadcast(Message):
    """The server's latest model, in a round that really trains. Empty weights are the initial ones."""

    to = "ue"
    weights: Payloads


class Effort(Message):
    """What a client did."""

    to = "channel"
    outcome: Texts  # "done", "late" or "flat"
    offloaded: Flags
    delay_s: Amounts  # without the server's part
    energy_j: Amounts
    battery_j: Amounts


class Delivery(Message):
    """A client's task for the server to compute, or with no `cpu_units` the model that it trained itself."""

    to = "node"
    cpu_units: Ints
    cycles: Amounts
    spare_s: Amounts  # until the deadline
    samples: Ints
    payload: Payloads  # its shard or its weights
    problem: Texts  # why it has no weights


class Resume(Message):
    """The model as it was last saved, for a server that has just started or has been out of touch."""

    to = "node"
    weights: Payloads


class Aggregate(Message):
    """Average this round's deliveries."""

    to = "node"
    round: Ints


class Served(Message):
    """A row for each delivery that the server dealt with in time."""

    to = "channel"
    client: Ints
    compute_s: Amounts
    problem: Texts  # why its update was left out


class Averaged(Message):
    to = "channel"
    weights: Payloads
    accuracy: Amounts


class Outcome(Message):
    """`[row, client]`: how a training round ended. NaN is a client that was away, or has never reported."""

    to = "controller"
    delay_s: Floats
    battery_j: Floats


class Save(Message):
    to = "controller"
    episodes_done: Ints


class Checkpoint(Message):
    to = "channel"
    data: Payloads
