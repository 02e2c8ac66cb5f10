"""Signed datagrams between one UE and one node.

A datagram is a header, a body, and a keyed BLAKE2b tag over both. Each link of each run has its own key.
"""

import hmac
import socket
import struct
import sys
import time
from collections.abc import Iterator
from enum import IntEnum
from hashlib import blake2b
from typing import Any, NamedTuple

HEADER = struct.Struct("!BHQ")  # kind, the UE's number, sequence number
DATA = struct.Struct("!Id")  # slot, and the bits that the UE wants to deliver in it; filler follows
LABEL_BYTES = 8  # before a piece of an upload; its receipt repeats them
TAG_BYTES = 16
DATAGRAM_BYTES = 1200  # of data; it fits the smallest MTU of IPv6
IP_BYTES = 28  # the IPv4 and UDP headers, which count toward a measured rate
REORDERING = 1024  # datagrams by which one may be overtaken

# The socket module lacks this option's number.
_SO_TIMESTAMP = 29 if sys.platform == "linux" else 0x400
_TIMEVAL = struct.Struct("@ll" if sys.platform == "linux" else "@li")


class Kind(IntEnum):
    """The two directions share no kind, so a datagram that is sent back means nothing."""

    PROBE = 1
    DATA = 2
    UE_NOTE = 3
    ANSWER = 4  # its body is the last slot in which the node had all the bits that the UE wanted to deliver
    NODE_NOTE = 5
    PIECE = 6
    RECEIPT = 7


FROM_UE = frozenset((Kind.PROBE, Kind.DATA, Kind.UE_NOTE, Kind.PIECE))
FROM_NODE = frozenset((Kind.ANSWER, Kind.NODE_NOTE, Kind.RECEIPT))


class Refused(Exception):
    """Its text is the cause under which the datagram is counted."""


class Signer:
    """One end's view of one link: it signs what it sends, and takes each of its peer's datagrams once."""

    def __init__(self, key: str, ue: int, accepts: frozenset[Kind]) -> None:
        self._keyed = blake2b(key=bytes.fromhex(key), digest_size=TAG_BYTES)
        self._ue, self._accepts = ue, accepts
        self._sequence = time.time_ns()  # so that an end that restarts carries on above its old numbers
        self._highest = 0
        self._seen = 0  # bit n is set if the datagram n below the highest has come

    def _tag(self, signed: bytes) -> bytes:
        digest = self._keyed.copy()
        digest.update(signed)
        return digest.digest()

    def sign(self, kind: Kind, body: bytes = b"") -> bytes:
        self._sequence += 1
        signed = HEADER.pack(kind, self._ue, self._sequence) + body
        return signed + self._tag(signed)

    def open(self, datagram: bytes) -> tuple[int, bytes]:
        """The kind and body, or `Refused`."""
        signed, tag = datagram[:-TAG_BYTES], datagram[-TAG_BYTES:]
        if not hmac.compare_digest(tag, self._tag(signed)) or signed[0] not in self._accepts:
            raise Refused("unsigned datagram")
        kind, _, sequence = HEADER.unpack_from(signed)
        if sequence > self._highest:
            self._seen = (self._seen << min(sequence - self._highest, REORDERING)) % (1 << REORDERING)
            self._highest = sequence
        behind = self._highest - sequence
        if behind >= REORDERING or self._seen >> behind & 1:
            raise Refused("repeated datagram")
        self._seen |= 1 << behind
        return kind, signed[HEADER.size :]


class Arrival(NamedTuple):
    datagram: bytes
    source: Any
    time_s: float  # from the kernel, so that a busy process does not bend it


def open_socket(family: int) -> socket.socket:
    opened = socket.socket(family, socket.SOCK_DGRAM)
    opened.setblocking(False)
    opened.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
    return opened


def arrivals(opened: socket.socket, most: int) -> Iterator[Arrival]:
    """What is waiting, up to `most` datagrams, so that a flood cannot hold the reader for ever."""
    for _ in range(most):
        try:
            datagram, stamps, _, source = opened.recvmsg(1 << 14, 64)
        except BlockingIOError:
            return
        seconds, microseconds = _TIMEVAL.unpack_from(stamps[0][2])
        yield Arrival(datagram, source, seconds + microseconds / 1e6)


def split_address(address: str) -> tuple[str, int]:
    """`HOST`, `HOST:PORT` or `[HOST]:PORT`. Port 0 is any that is free."""
    host, _, port = address.rpartition(":")
    if not port.isdigit() or (":" in host and not host.endswith("]")):
        host, port = address, "0"
    return host.strip("[]"), int(port)
