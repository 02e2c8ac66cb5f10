"""The messages of a grouping slot, in the order in which they are sent.

A `link` is a place in the flattened array `[entity, candidate, band]`.
"""

from edgebed_core.messages import Amounts, Floats, Ints, Levels, Message


class Transmit(Message):
    """From a UE: its strategy for this slot."""

    to = "channel"
    level: Levels  # [row, candidate, band]


class Arrival(Message):
    """From a UE, over the radio: what a node received on one link, be it work or only a pilot."""

    to = "node"
    for_slot: Ints
    link: Ints
    level: Levels
    level_w: Floats  # the power of one level of this UE
    bits: Floats
    quality: Floats  # the measured SINR for each watt


class Report(Message):
    """From a node, once it has finished with an arrival: its part of the UE's feedback."""

    to = "channel"
    over_air = False  # work that a node has admitted is returned, even if the node is then cut off
    for_slot: Ints
    link: Ints
    quality: Amounts
    cycles: Amounts  # that it computed for this arrival in all


class Computed(Message):
    """From a node with a queue, for the record: the cycles that it has spent on a link in this slot."""

    to = "channel"
    over_air = False
    link: Ints
    cycles: Amounts


class Load(Message):
    """From a node with a queue, for the record: its slot in bits."""

    to = "channel"
    over_air = False
    received_bits: Amounts
    computed_bits: Amounts
    dropped_bits: Amounts
    queued_bits: Amounts


class Feedback(Message):
    """To a UE: the nodes' reports on one of its slots."""

    to = "ue"
    for_slot: Ints
    level: Levels  # [row, candidate, band], as the UE sent it
    quality: Floats  # observed: NaN where not measured, and 0 where the node reported nothing
    cycles: Floats  # earned
