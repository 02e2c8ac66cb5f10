"""A shard or a model as numbered pieces, each of which fits a datagram."""

import struct
from math import ceil
from typing import NamedTuple, Self

from edgebed_core.ends.base import MAX_PIECE_BYTES

_HEADER = struct.Struct("!II?")
DATA_BYTES = MAX_PIECE_BYTES - _HEADER.size


class Piece(NamedTuple):
    opened: int  # the slot in which its round opened, which tells one parcel from the next
    number: int
    private: bool  # it is of a shard, and stays at the node that it reaches
    data: bytes

    def to_bytes(self) -> bytes:
        return _HEADER.pack(self.opened, self.number, self.private) + self.data

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        """Raises `struct.error` for what is too short."""
        opened, number, private = _HEADER.unpack_from(packed)
        return cls(opened, number, private, packed[_HEADER.size :])


def piece_count(size_bytes: float) -> int:
    return max(1, ceil(size_bytes / DATA_BYTES))


def cut(payload: bytes, opened: int, private: bool) -> list[Piece]:
    starts = [number * DATA_BYTES for number in range(piece_count(len(payload)))]
    return [Piece(opened, number, private, payload[start : start + DATA_BYTES]) for number, start in enumerate(starts)]


def join(data: dict[int, bytes]) -> bytes:
    """The payload, from its pieces' data by number."""
    return b"".join(data[number] for number in sorted(data))
