"""The two ends of `udp` by themselves, on loopback."""

import secrets
import socket
import time
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgebed import BadInput
from edgebed_core.ends import udp_ue
from edgebed_core.ends.base import MAX_PIECE_BYTES, EndSettings, Link
from edgebed_core.ends.clock import ClockOffset
from edgebed_core.ends.datagrams import DATAGRAM_BYTES, FROM_NODE, FROM_UE, Kind, Refused, Signer, split_address
from edgebed_core.ends.udp import Udp
from edgebed_core.ends.udp_node import DATAGRAM_BITS, stream_bps
from support import until

KEY = secrets.token_hex(32)
SETTINGS = EndSettings(index=0, slot_s=0.3, transmit_s=0.2, max_bps=2e6, keys={0: KEY})


@pytest.fixture
def ends():
    with closing(Udp.ue(SETTINGS)) as ue, closing(Udp.node(SETTINGS)) as node:
        until(lambda: ue.scan({0: node.address}))
        yield ue, node


@pytest.fixture
def listener():
    """A socket of the test's own, in a node's place."""
    with socket.socket(type=socket.SOCK_DGRAM) as opened:
        opened.bind(("127.0.0.1", 0))
        opened.settimeout(10)
        yield opened, f"127.0.0.1:{opened.getsockname()[1]}"


def waiting(opened):
    opened.setblocking(False)
    try:
        while True:
            yield opened.recv(2000)
    except BlockingIOError:
        opened.settimeout(10)


def test_notes_go_both_ways_and_data_is_counted(ends):
    ue, node = ends
    assert node.address.startswith("127.0.0.1:")
    ue.send(0, b"up"), node.send(0, bytes(8000))
    assert (until(node.receive), until(ue.receive)) == ([(0, b"up")], [(0, bytes(8000))])
    start_s = time.time()
    ue.transmit(0, {0: Link(0.1)})
    assert 0 < node.measure(0, start_s)[0] <= SETTINGS.max_bps
    assert node.measure(1, time.time() + 0.1) == {}


def test_a_ue_stops_once_its_bits_have_arrived(ends):
    ue, node = ends
    ue.settings = node.settings = SETTINGS.model_copy(update={"transmit_s": 30})
    start_s = time.time()
    ue.transmit(0, {0: Link(0.1, bits=50_000)})
    assert 50_000 / node.measure(0, start_s)[0] <= time.time() - start_s < 30


def test_a_ue_keeps_below_max_bps_and_stops_when_the_node_is_silent(listener, monkeypatch):
    opened, address = listener
    monkeypatch.setattr(udp_ue, "FIRST_ANSWER_S", 0)
    with closing(Udp.ue(SETTINGS)) as ue:
        assert ue.scan({0: address}) == []
        ue.transmit(0, {0: Link(0.1)})
        _, source = opened.recvfrom(2000)
        assert not list(waiting(opened))  # a probe, and no data before an answer
        opened.sendto(Signer(KEY, 0, FROM_UE).sign(Kind.ANSWER, b"\xff"), source)
        assert ue.scan({0: address}) == [0]
        ue.transmit(1, {0: Link(0.1)})
        assert 0 < sum(8 * (len(each) + 42) for each in waiting(opened)) <= SETTINGS.max_bps * SETTINGS.transmit_s
        monkeypatch.setattr(udp_ue, "PATIENCE_S", 0.1)
        ue.transmit(2, {0: Link(0.1)})
        opened.sendto(Signer(KEY, 0, FROM_UE).sign(Kind.NODE_NOTE, b"I hear nothing"), source)
        assert ue.scan({0: address}) == []
        assert [each[0] for each in waiting(opened)] == [Kind.PROBE]


def test_an_upload_repeats_what_has_no_receipt_and_keeps_below_max_bps(listener, monkeypatch):
    opened, address = listener
    monkeypatch.setattr(udp_ue, "FIRST_ANSWER_S", 0)
    with closing(Udp.ue(SETTINGS)) as ue:
        ue.scan({0: address})
        signer, source = Signer(KEY, 0, FROM_UE), opened.recvfrom(2000)[1]
        opened.sendto(signer.sign(Kind.ANSWER, b"\xff"), source)
        ue.receive()
        pieces = [bytes([number]) * MAX_PIECE_BYTES for number in range(3)]
        ue.upload(pieces, {0: Link(0.1)}, 0.2)
        datagrams = list(waiting(opened))
    assert sum(8 * (len(each) + 42) for each in datagrams) <= SETTINGS.max_bps * 0.2
    assert max(map(len, datagrams)) <= DATAGRAM_BYTES
    assert [signer.open(each)[1][-MAX_PIECE_BYTES:] for each in datagrams[:6]] == pieces * 2


def test_an_upload_ends_with_its_last_receipt(ends):
    ue, node = ends
    start_s = time.time()
    ue.upload([b"one", b"two"], {0: Link(0.1)}, 30)
    assert time.time() < start_s + 30 and {piece.data for piece in node.collect()} == {b"one", b"two"}


def test_what_is_not_signed_for_this_run_is_counted_and_gets_no_answer(ends, listener):
    node, opened = ends[1], listener[0]
    other_run = Signer(secrets.token_hex(32), 0, FROM_NODE).sign(Kind.UE_NOTE, b"hello")
    other_ue = Signer(KEY, 7, FROM_NODE).sign(Kind.UE_NOTE, b"hello")
    reflected = Signer(KEY, 0, FROM_UE).sign(Kind.NODE_NOTE, b"hello")
    for datagram in (b"", b"x", bytes(1200), other_run, other_ue, reflected):
        opened.sendto(datagram, split_address(node.address))
    assert node.receive() == [] and not list(waiting(opened))
    until(lambda: node.ignored == {"unsigned datagram": 6})


@given(st.lists(st.integers(0, 30)))
def test_each_datagram_is_taken_once_in_any_order(order):
    sender, receiver = Signer(KEY, 0, FROM_NODE), Signer(KEY, 0, FROM_UE)
    datagrams, taken = [sender.sign(Kind.UE_NOTE, bytes([n])) for n in range(31)], []
    for n in order:
        try:
            taken += receiver.open(datagrams[n])[1]
        except Refused as cause:
            assert str(cause) == "repeated datagram"
    assert taken == list(dict.fromkeys(order))


@given(st.floats(3e5, 2e7), st.integers(0, 30))
def test_a_steady_rate_is_exact_whatever_burst_comes_first(bps, burst):
    times_s = np.r_[np.zeros(burst), np.arange(0, 0.4, DATAGRAM_BITS / bps)]
    assert stream_bps(times_s, 0.3, 0.4) == pytest.approx(bps)


def test_a_link_that_dies_midway_is_not_credited_with_the_rest():
    assert stream_bps(np.arange(0, 0.15, DATAGRAM_BITS / 1e7), 0.3, 0.4) <= 5e6


@pytest.mark.parametrize("address", ["0.0.0.0", "192.0.2.1", "127.0.0.1:99999"])
def test_an_address_that_cannot_serve_is_refused(address, monkeypatch):
    monkeypatch.setenv("EDGEBED_ADDRESS", address)
    with pytest.raises(BadInput, match="--address must be"):
        Udp.node(SETTINGS)


@given(st.floats(-1e4, 1e4), st.floats(-5, 5), st.integers(0, 99))
def test_the_clock_offset_is_within_its_stated_error_and_follows_a_step(offset_s, step_s, seed):
    clock, rng = ClockOffset(), np.random.default_rng(seed)
    for now_s in range(140):
        there_s, back_s = 0.001 + rng.exponential(0.02, 2)
        offset_s += step_s if now_s == 70 else 0
        clock.add(now_s, now_s + there_s + offset_s, now_s + there_s + back_s)
        if now_s < 70 or now_s > 134:
            assert abs(clock.offset_s - offset_s) <= clock.error_s + 1e-9
    assert clock.error_s < 0.005
