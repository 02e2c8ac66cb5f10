"""The messages of a slot of tasks, in the order in which they are sent.

A task is known by its UE and its number there. A part is the share of it that has one place.
"""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from edgebed_core.messages import Amounts, Flags, Floats, Ints, Message, Texts

ON_GROUP = -1  # in place of a link or a node
Kind = TypeVar("Kind", bound=Message)


def from_rows(kind: type[Kind], rows: Sequence[tuple[Any, ...]]) -> Kind:
    """A message from tuples of the sender, the receiver and then its fields."""
    if not rows:
        return kind.empty()
    return kind(*[np.array(values, column.dtype) for values, column in zip(zip(*rows), kind.columns.values())])


def rows_of(message: Message | None) -> Iterator[tuple[Any, ...]]:
    """The reverse of `from_rows`."""
    return zip(*[column.tolist() for column in vars(message).values()]) if message else iter(())


class NewTask(Message):
    """To a UE: a task that reaches it in this slot."""

    to = "ue"
    over_air = False
    task: Ints
    arrival_s: Floats
    bits: Floats
    cycles: Floats
    deadline_s: Floats


class Placed(Message):
    """From a UE, for the record: where it has put a new task."""

    to = "channel"
    over_air = False
    task: Ints
    place: Texts


class Spent(Message):
    """From a UE, for the record: what its own CPU has done for a task in this slot."""

    to = "channel"
    over_air = False
    task: Ints
    cycles: Amounts
    part_bits: Amounts
    finished_s: Floats  # NaN if the part is not finished


class Offer(Message):
    """From a UE to its radio: a part that it would send in this slot. Each link takes its parts in this order."""

    to = "channel"
    task: Ints
    link: Ints  # a place in the UE's flattened [candidate, band]; or ON_GROUP, for the links of its `Transmit`
    power_w: Amounts
    left_bits: Amounts
    part_bits: Amounts
    part_cycles: Amounts
    ready_s: Floats  # when the part was ready to go, or once it has begun, when its first bit went
    due_s: Floats


class Carried(Message):
    """To a UE, from its radio: what went of an offer."""

    to = "ue"
    over_air = False
    task: Ints
    node: Ints  # or ON_GROUP
    bits: Floats
    start_s: Floats
    end_s: Floats
    energy_j: Floats


class Upload(Message):
    """From a UE, over the radio: a whole part, or what one link of a group has carried of a part in a slot."""

    to = "node"
    task: Ints
    bits: Floats
    cycles: Floats
    started_s: Floats
    arrived_s: Floats
    due_s: Floats


class Sounded(Message):
    """From a UE, over the radio, if the node's policy listens: what it measured on one link."""

    to = "node"
    band: Ints
    power_w: Floats  # 0 for a pilot
    quality: Floats
    bits: Floats


class Processed(Message):
    """From a node: an upload that it has finished or dropped. The channel returns it to the UE."""

    to = "channel"
    over_air = False  # the job decides whether it gets through, and keeps the record either way
    task: Ints
    bits: Amounts
    cycles: Amounts  # that it computed
    arrived_s: Amounts
    ended_s: Amounts
    done: Flags


class CpuLoad(Message):
    """From a node, for the record: its slot in cycles."""

    to = "channel"
    over_air = False
    received_cycles: Amounts
    computed_cycles: Amounts
    dropped_cycles: Amounts
    queued_cycles: Amounts


class Returned(Message):
    """From a node to a UE: the result of an upload."""

    to = "ue"
    over_air = False  # it is sent only if both could hear each other when the work ended
    task: Ints
    bits: Floats
    cycles: Floats
    arrived_s: Floats
    finished_s: Floats
