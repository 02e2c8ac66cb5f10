"""The decoder, and a channel that is sent what it should not be."""

import json
from pathlib import Path

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgebed import load_run
from edgebed_core.grouping.messages import Feedback, Transmit
from edgebed_core.link import shannon
from edgebed_core.messages import KINDS, Logged, objects
from edgebed_core.wire import codec
from edgebed_core.wire.frames import Call, Hello, Here, Reply, Stop, Welcome
from edgebed_core.wire.packing import pack, unpack
from edgebed_core.wire.transport import Connection
from support import GROUPING, sets

values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=8),
)


@settings(max_examples=300)
@given(st.binary() | st.tuples(st.just(codec.VERSION), st.sampled_from(sorted(codec.KINDS)), values).map(msgpack.packb))
def test_any_bytes_are_a_frame_or_malformed(data):
    try:
        frame = codec.decode(data)
    except codec.Malformed as error:
        assert str(error) in ("malformed", "wrong version")
    else:
        assert codec.encode(codec.decode(codec.encode(frame))) == codec.encode(frame)


@settings(max_examples=300)
@given(st.sampled_from(["Logged", "Transmit", "Nothing"]), st.data())
def test_any_packed_message_unpacks_or_is_malformed(name, data):
    fields = len(KINDS[name].columns) if name in KINDS else 1
    shape = st.just(()) | st.lists(st.sampled_from([0, 1, 2, 2**40]), max_size=2).map(tuple)
    rows = st.binary(max_size=60) | st.sampled_from([bytes(28), bytes(17), b""])
    packed = data.draw(st.tuples(st.just(name), st.tuples(*[shape] * fields), rows, st.lists(st.binary(max_size=2))))
    try:
        message, counts = unpack([packed])
    except codec.Malformed as error:
        assert str(error) == "malformed"
    else:
        assert pack(message)[0][2] == packed[2] and counts == [len(message)]


@given(st.lists(st.tuples(st.text(), st.floats(allow_nan=False)), min_size=1), st.integers(0, 5))
def test_a_message_is_cut_and_joined_unchanged_and_cast_to_its_types(rows, cut):
    names, numbers = zip(*rows)
    entities = np.arange(len(rows), dtype=np.int16)
    pieces = pack(Logged(entities, entities, objects(names), np.array(numbers)), [0, min(cut, len(rows)), len(rows)])
    message, _ = unpack(codec.decode(codec.encode(Reply(0, tuple(pieces)))).outbox)
    assert list(zip(message.name, message.value)) == rows and message.sender.dtype == np.int64


@pytest.mark.parametrize("size", [0, codec.MAX_FRAME_BYTES - 20, codec.MAX_FRAME_BYTES, 3_500_000])
def test_a_long_frame_crosses_in_pieces(size):
    frame, assembler = Reply(1, (("Any", (), np.random.default_rng(size).bytes(size), ()),)), codec.Assembler()
    pieces = codec.pieces(frame)
    assert max(map(len, pieces)) <= codec.MAX_FRAME_BYTES
    received = [codec.decode(piece) for piece in pieces]
    assert (received if len(pieces) == 1 else [assembler.add(piece) for piece in received])[-1] == frame


def test_bad_messages_are_counted_and_the_run_goes_on(start):
    small = GROUPING | {"network.ues": 2, "network.nodes": 2, "slots": 20, "seed": 123456789}
    for role, index in (("node", 0), ("node", 1), ("node", 2), ("ue", 1)):  # before the channel: any order will do
        start(role, f"--index={index}", "--connect=ipc://air")
    channel = start("channel", "--bind=ipc://air", "--out=run", *sets(small))
    wire, calls = Connection("ipc://air", 60), []

    def replies(call):
        def transmit(*levels, number=call.number, sender=0):
            own = np.array([sender])
            return codec.encode(Reply(number, tuple(pack(Transmit(own, own, np.reshape(levels, (1, -1, 1)))))))

        good = transmit(1, 1, 0, 0, 0)
        mischief = {
            2: [b"\xc1junk", good],
            4: [bytes(codec.MAX_FRAME_BYTES + 1), good],
            6: [transmit(1, 1, 0, 0, 0, number=0), good],
            8: [msgpack.packb([1, "Transmit", [8, b""]]), good],
            10: [transmit(4, 4, 0, 0, 0)],
            12: [good, good],
            14: [transmit(1, 1)],
            16: [codec.encode(Stop()), good],
            18: [transmit(1, 1, 0, 0, 0, sender=1)],
        }
        return mischief.get(call.now, [good])

    wire.send(codec.encode(Hello("ue-0", 1, 0)))
    while type(frame := codec.decode(wire.receive())) is not Stop:
        if type(frame) is Welcome:
            assert set(json.loads(frame.settings)) == {"grouping"}
            assert "123456789" not in frame.settings, "the master seed would give the fading away"
        if type(frame) is Call:
            calls.append(frame)
        for data in replies(frame) if type(frame) is Call else [codec.encode(Here())]:
            wire.send(data)
    wire.close()
    assert channel.wait(60) == 0
    done = load_run(Path("run"))
    dropped = done.summary["dropped"]
    assert dropped.pop("stale") + dropped.pop("duplicate", 0) == 2  # a repeat that comes after its step is stale
    counted = dict.fromkeys(["oversized", "wrong version", "over power", "unexpected", "unknown sender"], 1)
    assert dropped == counted | {"malformed": 2}
    assert done.slots.query("energy_j == 0").slot.tolist() == [10, 14, 18]
    feedback, own = unpack(calls[1].inbox)[0], done.links.query("ue == 0 and slot == 0")
    assert type(feedback) is Feedback
    assert 1e5 * shannon(feedback.quality[0, :2, 0] * own.power_w.to_numpy()) == pytest.approx(own.rate_bps.tolist())
