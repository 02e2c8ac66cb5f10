"""The decoder, and a channel that is sent what it should not be."""

import json
from pathlib import Path

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgebed import load_run
from edgebed_core.wire import codec
from edgebed_core.wire.messages import Checkpoint, Hello, Here, Stop, Tick, Transmit, Welcome
from edgebed_core.wire.transport import Connection
from support import GROUPING, sets

values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=8),
)


@settings(max_examples=500)
@given(st.binary() | st.tuples(st.just(1), st.sampled_from(sorted(codec.KINDS)), values).map(msgpack.packb))
def test_any_bytes_are_a_message_or_malformed(data):
    try:
        message = codec.decode(data)
    except codec.Malformed as error:
        assert str(error) in ("malformed", "wrong version")
    else:
        assert codec.encode(codec.decode(codec.encode(message))) == codec.encode(message)


@pytest.mark.parametrize("size", [0, codec.MAX_FRAME_BYTES - 20, codec.MAX_FRAME_BYTES, 3_500_000])
def test_a_long_message_crosses_in_parts(size):
    message, parts = Checkpoint(1, np.random.default_rng(size).bytes(size)), codec.Assembler()
    frames = codec.frames(message)
    assert max(map(len, frames)) <= codec.MAX_FRAME_BYTES
    received = [codec.decode(frame) for frame in frames]
    assert (received if len(frames) == 1 else [parts.add(part) for part in received])[-1] == message


def test_bad_messages_are_counted_and_the_run_goes_on(start):
    small = GROUPING | {"network.ues": 2, "network.nodes": 2, "slots": 20, "seed": 123456789}
    for role, index in (("node", 0), ("node", 1), ("node", 2), ("ue", 1)):  # before the channel: any order will do
        start(role, f"--index={index}", "--connect=ipc://air")
    channel = start("channel", "--bind=ipc://air", "--out=run", *sets(small))
    wire, ticks = Connection("ipc://air", 60), []

    def transmit(slot, *levels):
        return codec.encode(Transmit(slot, np.array(levels, np.uint8)))

    def good(slot):
        return transmit(slot, 1, 1, 0, 0, 0)

    mischief = {
        2: [b"\xc1junk", good(2)],
        4: [bytes(codec.MAX_FRAME_BYTES + 1), good(4)],
        6: [good(1), good(6)],
        8: [msgpack.packb([2, "Transmit", [8, b""]]), good(8)],
        10: [transmit(10, 4, 4, 0, 0, 0)],
        12: [good(12), good(12)],
        14: [transmit(14, 1, 1)],
        16: [codec.encode(Stop()), good(16)],
    }
    wire.send(codec.encode(Hello("ue-0", 1, 0)))
    while type(message := codec.decode(wire.receive())) is not Stop:
        if type(message) is Welcome:
            assert set(json.loads(message.settings)) == {"index", "seeds", "game", "client"}
            assert "123456789" not in message.settings, "the master seed would give the fading away"
        if type(message) is Tick:
            ticks.append(message)
        for frame in (
            mischief.get(message.slot, [good(message.slot)]) if type(message) is Tick else [codec.encode(Here())]
        ):
            wire.send(frame)
    wire.close()
    assert channel.wait(60) == 0
    done = load_run(Path("run"))
    dropped = done.summary["dropped"]
    assert dropped.pop("stale") + dropped.pop("duplicate", 0) == 2  # a repeat that comes after the next tick is stale
    assert dropped == {"malformed": 2, "oversized": 1, "wrong version": 1, "over power": 1, "unexpected": 1}
    assert done.slots.query("energy_j == 0").slot.tolist() == [10, 14]
    own = done.links.query("ue == 0 and slot == 0").rate_bps
    assert ticks[1].feedback[0].rate_bps[:2].tolist() == own.tolist()
