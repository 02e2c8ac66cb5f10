"""What passes between the channel and a station: a UE or node that holds its own end of a radio.

None of it reaches the role inside the station, so none of it is journalled.
"""

import msgpack

from edgebed_core.messages import Amounts, Bytes, Flags, Floats, Ints, Message, Outbox, Texts
from edgebed_core.wire.codec import Malformed
from edgebed_core.wire.packing import pack, unpack


class StationMessage(Message):
    journalled = False
    over_air = False


class UeRollCall(StationMessage):
    """Before each slot: probe these nodes, and say which answer."""

    to = "ue"
    addresses: Texts  # JSON, by node


class NodeRollCall(StationMessage):
    """Before the first slot: answer."""

    to = "node"


class OpenSlot(StationMessage):
    """Hand the role what has come over the radio, and have it choose for the next slot."""

    to = "ue"
    addresses: Texts  # again, for a UE that has just been restarted
    node: Ints  # [row, candidate]: the last of its scans that is on record
    recorded: Ints  # the last slot whose `HandedOver` the channel has
    cut: Flags  # by a scripted fault


class GoOnAir(StationMessage):
    """Transmit what the role chose, from this time on the UE's own clock."""

    to = "ue"
    start_s: Amounts


class MeasureSlot(StationMessage):
    """Measure the slot that began at this time on the node's own clock."""

    to = "node"
    start_s: Amounts
    cut: Flags


class CloseSlot(StationMessage):
    """Hand the role what has come over the radio, and have it compute."""

    to = "node"
    recorded: Ints
    cut: Flags


class StationStatus(StationMessage):
    """In every reply."""

    to = "channel"
    clock_s: Amounts
    address: Texts  # of a node's end


class IgnoredCount(StationMessage):
    """How many more things its end has received and not used."""

    to = "channel"
    cause: Texts
    count: Amounts


class HandedOver(StationMessage):
    """For the journal: what the role was handed in a slot. It is sent again until the channel has it."""

    to = "channel"
    for_slot: Ints
    inbox: Bytes


class ReachedNodes(StationMessage):
    """A UE's candidates: `[row, candidate]`."""

    to = "channel"
    node: Ints


class MeasuredRate(StationMessage):
    """What a node's end measured of the UE that is the row's receiver."""

    to = "channel"
    rate_bps: Floats


def to_bytes(messages: Outbox) -> bytes:
    return msgpack.packb([pack(message)[0] for message in messages])


def from_bytes(data: bytes) -> Outbox:
    try:
        return [unpack([packed])[0] for packed in msgpack.unpackb(data, use_list=False)]
    except (TypeError, ValueError) as error:
        raise Malformed("malformed") from error
