"""The messages of a round over the air, in the order in which they are sent. Times are model time.

The controller's `Begin`, `Outcome` and `Save`, and the server's `Resume`, `Delivery` and `Aggregate`,
are those of the paper's rounds.
"""

from edgebed_core.messages import Amounts, Floats, Ints, Message, Payloads, Texts

# A place is a trusted node's number, or one of these.
AT_HOME, SKIPPED = -1, -2


class Invite(Message):
    """A round opens for a client."""

    to = "ue"
    phase: Texts
    round: Ints
    clear_rate_bps: Floats  # [row, trusted node]: what its signal strength promises without interference


class Readiness(Message):
    """A client's report. Rates are over whole slots: as it last measured them, or else from signal strength."""

    to = "controller"
    local_s: Amounts
    cycles: Amounts
    samples: Amounts
    shard_bits: Amounts
    model_bits: Amounts
    group_rate_bps: Amounts
    node_rate_bps: Floats  # [row, trusted node]


class Capacity(Message):
    """A trusted node's report, in answer to `Call`."""

    to = "controller"
    cpu_hz: Amounts


class Call(Message):
    to = "node"


class Place(Message):
    """For the controller: a round opens."""

    to = "controller"
    phase: Texts
    round: Ints
    progress: Amounts  # the share of the training that is over
    deadline_s: Amounts  # from the round's start


class Placement(Message):
    """A client that gets none trains at home."""

    to = "ue"
    place: Ints


class Start(Message):
    """The model to start from. Broadcasting it takes no time."""

    to = "ue"
    trains: Ints  # 0 in a round that only takes its time
    weights: Payloads


class Parcel(Message):
    """What a client hands to its radio: its shard for a node, or its model for its group."""

    to = "channel"
    place: Ints
    ready_s: Amounts  # from the round's start
    bits: Amounts
    cycles: Amounts
    energy_j: Amounts  # of its computing
    samples: Ints
    payload: Payloads
    problem: Texts


class Receipt(Message):
    """The rate at which a client's parcel went."""

    to = "ue"
    over_air = False
    place: Ints
    rate_bps: Amounts


class ShardIn(Message):
    """A shard has reached the node that is to train on it."""

    to = "node"
    at_s: Amounts
    due_s: Amounts
    round: Ints
    trains: Ints
    cycles: Amounts
    payload: Payloads
    weights: Payloads


class Trained(Message):
    """A node has finished a shard. The backhaul to the server takes no time."""

    to = "channel"
    client: Ints
    due_s: Amounts  # which tells the round
    at_s: Amounts
    payload: Payloads
    problem: Texts
