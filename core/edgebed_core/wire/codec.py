"""Frames to bytes and back: the msgpack array `[version, kind, [field, ...]]`."""

from collections.abc import Callable
from functools import cache
from typing import Any

import msgpack
from pydantic import TypeAdapter

from edgebed_core.wire import frames

VERSION = 2
MAX_FRAME_BYTES = 1 << 20
MAX_MESSAGE_BYTES = 1 << 30
MAX_ITEMS = 256
KINDS: dict[str, Any] = {
    name: kind for name, kind in vars(frames).items() if isinstance(kind, type) and hasattr(kind, "_fields")
}


class Malformed(ValueError):
    """Bytes that are no message of this protocol. The text is the name under which they are counted."""


def encode(message: tuple[Any, ...]) -> bytes:
    return msgpack.packb((VERSION, type(message).__name__, message))


def decode(data: bytes) -> Any:
    try:
        version, kind, fields = msgpack.unpackb(
            data, use_list=False, max_array_len=MAX_ITEMS, max_map_len=0, max_ext_len=0
        )
        if version == VERSION:
            return validator(kind)(fields)
    except (ValueError, TypeError, KeyError, msgpack.UnpackException) as error:
        raise Malformed("malformed") from error
    raise Malformed("wrong version")


@cache
def validator(kind: str) -> Callable[[Any], Any]:
    return TypeAdapter(KINDS[kind]).validator.validate_python


def pieces(message: tuple[Any, ...]) -> list[bytes]:
    """The frame encoded whole, or in pieces if it is too long."""
    data = encode(message)
    if len(data) <= MAX_FRAME_BYTES:
        return [data]
    size = MAX_FRAME_BYTES - 64
    return [encode(frames.Piece(data[at : at + size], at + size >= len(data))) for at in range(0, len(data), size)]


class Assembler:
    """Joins one sender's pieces."""

    def __init__(self, limit: int = MAX_MESSAGE_BYTES) -> None:
        self._limit = limit
        self._size = 0
        self._pieces: list[bytes] = []

    def add(self, part: frames.Piece) -> Any:
        """The whole message once its last part is in, else None."""
        self._size += len(part.data)
        fits = self._size <= self._limit
        if fits and part.data:
            self._pieces.append(part.data)
        if not part.last:
            return None
        pieces, self._pieces, self._size = self._pieces, [], 0
        if not fits:
            raise Malformed("oversized")
        return decode(b"".join(pieces))
