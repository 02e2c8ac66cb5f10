"""The node's end of the `udp` backend: it answers probes, and turns the datagrams that arrive into rates."""

import ipaddress
import math
import os
import selectors
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.ends.base import ArrivedPiece, EndSettings, NodeEnd
from edgebed_core.ends.clock import CLOCK_ERROR_S
from edgebed_core.ends.datagrams import (
    DATA,
    DATAGRAM_BYTES,
    FROM_UE,
    IP_BYTES,
    LABEL_BYTES,
    Arrival,
    Kind,
    Refused,
    Signer,
    arrivals,
    open_socket,
    split_address,
)
from edgebed_core.errors import BadInput

DATAGRAM_BITS = 8 * (DATAGRAM_BYTES + IP_BYTES)
ANSWER_S = 0.1  # how often it tells a UE that is sending that it still listens
SETTLING = 0.15  # the share of a transmission that is not timed, since a shaper's saved-up burst passes at once
MAX_WAITING_NOTES = 10_000


def stream_bps(times_s: Array, transmit_s: float, now_s: float) -> float:
    """The steady rate of datagrams that arrived at these times, over `transmit_s` from the first."""
    end_s = min(times_s[0] + transmit_s, now_s)
    times_s = times_s[times_s <= end_s]
    timed_s = times_s[times_s >= times_s[0] + SETTLING * transmit_s] if len(times_s) else times_s
    if len(timed_s) < 3:
        return len(times_s) * DATAGRAM_BITS / transmit_s
    # Timing from one datagram to another does not round a slow link to whole datagrams.
    # Silence before or after them, beyond their usual gap, counts too.
    gaps, spanned_s = len(timed_s) - 1, timed_s[-1] - timed_s[0]
    window_s = end_s - times_s[0] - SETTLING * transmit_s
    return gaps * DATAGRAM_BITS / max(spanned_s, window_s - 2 * spanned_s / gaps)


class Sender:
    """What the node knows of one UE."""

    def __init__(self, ue: int, settings: EndSettings) -> None:
        self.signer = Signer(settings.keys[ue], ue, FROM_UE)
        self.source: Any = None  # from its latest datagram, so that answers find their way back through NAT
        self.answered_s = 0.0
        most = 100 + int(4 * settings.max_bps * settings.slot_s / DATAGRAM_BITS)
        self.times_s: deque[float] = deque(maxlen=most)
        self.pieces: deque[ArrivedPiece] = deque(maxlen=most)
        # Its latest slot, the bits that it wants to deliver in it, and those that have come.
        self.slot, self.wanted_bits, self.bits = -1, float("inf"), 0
        self.finished_slot, self.finished_s = -1, 0.0

    def count(self, body: bytes, time_s: float) -> None:
        slot, wanted_bits = DATA.unpack_from(body)
        self.times_s.append(time_s)
        if slot > self.slot:
            self.slot, self.wanted_bits, self.bits = slot, wanted_bits, 0
        if slot == self.slot != self.finished_slot:
            self.bits += DATAGRAM_BITS
            if self.bits >= self.wanted_bits:
                self.finished_slot, self.finished_s, self.answered_s = slot, time_s, 0.0

    def most_bits(self, slot: int) -> float:
        """Of a bounded transmission, no more is credited than has come of it."""
        if math.isinf(self.wanted_bits):
            return math.inf
        return self.bits if slot == self.slot else 0.0


class UdpNode(NodeEnd):
    def __init__(self, settings: EndSettings) -> None:
        super().__init__(settings)
        self._socket = _listen(os.environ.get("EDGEBED_ADDRESS") or "127.0.0.1")
        host, port = self._socket.getsockname()[:2]
        self.address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        self._senders = {ue: Sender(ue, settings) for ue in settings.keys}
        self._notes: deque[tuple[int, bytes]] = deque(maxlen=MAX_WAITING_NOTES)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._reader = threading.Thread(target=self._read_until_closed, daemon=True)
        self._reader.start()

    def measure(self, slot: int, start_s: float) -> dict[int, float]:
        transmit_s, max_bps, rates = self.settings.transmit_s, self.settings.max_bps, {}
        with self._lock:
            now_s = time.time()
            self._read()
            for ue, sender in self._senders.items():
                while sender.times_s and sender.times_s[0] < start_s - CLOCK_ERROR_S:
                    sender.times_s.popleft()
                times_s = np.array(sender.times_s)
                if sender.finished_slot == slot:  # the rate at which its bits would have arrived just when they did
                    rates[ue] = sender.wanted_bits / max(sender.finished_s - start_s, sender.wanted_bits / max_bps)
                elif len(times_s) == sender.times_s.maxlen:  # it is asked so late that it has forgotten the slot
                    rates[ue] = np.nan
                elif len(times_s):
                    rates[ue] = min(
                        stream_bps(times_s, transmit_s, now_s), max_bps, sender.most_bits(slot) / transmit_s
                    )
        return rates

    def collect(self) -> list[ArrivedPiece]:
        pieces: list[ArrivedPiece] = []
        with self._lock:
            self._read()
            for sender in self._senders.values():
                pieces += sender.pieces
                sender.pieces.clear()
        return pieces

    def send(self, peer: int, note: bytes) -> None:
        with self._lock:
            self._send(self._senders[peer], Kind.NODE_NOTE, note)

    def receive(self) -> list[tuple[int, bytes]]:
        with self._lock:
            self._read()
            notes = list(self._notes)
            self._notes.clear()
        return notes

    def _send(self, sender: Sender, kind: Kind, body: bytes) -> None:
        if sender.source:
            with suppress(OSError):  # a full queue or a lost route is a loss like any other
                self._socket.sendto(sender.signer.sign(kind, body), sender.source)

    def _read_until_closed(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            # The pause lets datagrams gather, which costs far less than waking for each.
            while not self._closed.wait(0.002):
                if selector.select(0.1):
                    with self._lock:
                        self._read()

    def _read(self) -> None:
        for arrival in arrivals(self._socket, MAX_WAITING_NOTES):
            try:
                self._take(arrival)
            except Refused as cause:
                self.ignored[str(cause)] += 1

    def _take(self, arrival: Arrival) -> None:
        ue = int.from_bytes(arrival.datagram[1:3])
        if ue not in self._senders:
            raise Refused("unsigned datagram")
        sender = self._senders[ue]
        kind, body = sender.signer.open(arrival.datagram)
        sender.source = arrival.source
        if kind == Kind.PIECE:
            sender.pieces.append(ArrivedPiece(ue, body[LABEL_BYTES:], arrival.time_s))
            self._send(sender, Kind.RECEIPT, body[:LABEL_BYTES])
            return
        if kind == Kind.DATA:
            sender.count(body, arrival.time_s)
        elif kind == Kind.UE_NOTE:
            self._notes.append((ue, body))
        if kind != Kind.DATA or arrival.time_s > sender.answered_s + ANSWER_S:
            sender.answered_s = arrival.time_s
            self._send(sender, Kind.ANSWER, sender.finished_slot.to_bytes(8, signed=True))

    def close(self) -> None:
        self._closed.set()
        self._reader.join()
        self._socket.close()


def _listen(address: str) -> socket.socket:
    opened = None
    try:
        host, port = split_address(address)
        family, *_, where = socket.getaddrinfo(host, None, type=socket.SOCK_DGRAM)[0]
        number = ipaddress.ip_address(where[0])
        if number.is_unspecified or number.is_multicast:
            raise BadInput(f"--address must be the one address at which UEs reach this node, not {host}")
        opened = open_socket(family)
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        opened.bind((where[0], port, *where[2:]))
    except (OSError, OverflowError, UnicodeError) as error:
        if opened:
            opened.close()
        raise BadInput(f"cannot take datagrams at {address}: {error}; --address must be one of this host's") from None
    return opened
