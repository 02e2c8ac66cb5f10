"""Messages to bytes and back. Each row is a record of fixed size, so cutting and joining messages is cheap."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np

from edgebed_core.messages import KINDS, Message, objects
from edgebed_core.wire.codec import Malformed
from edgebed_core.wire.frames import Packed

Shapes = tuple[tuple[int, ...], ...]


@lru_cache(256)
def record_type(kind: str, shapes: Shapes) -> np.dtype:
    """A field of bytes or text has its length in the record, and its contents after all the records."""
    columns = zip(KINDS[kind].columns.items(), shapes, strict=True)
    return np.dtype([(name, "<u4" if each.dtype == "O" else each.dtype, shape) for (name, each), shape in columns])


def pack(message: Message, edges: Sequence[int] | None = None) -> list[Packed]:
    """The rows between each two `edges`, or all of them as one. Fields are cast to their types."""
    kind, fields = type(message), vars(message)
    shapes = tuple([values.shape[1:] for values in fields.values()])
    records, contents = np.empty(len(message), record_type(kind.__name__, shapes)), []
    for name, column in kind.columns.items():
        values = fields[name]
        if column.dtype == "O":
            contents.append([text.encode() for text in values] if column.text else list(values))
            values = list(map(len, contents[-1]))
        records[name] = values
    data, size, pieces = records.tobytes(), records.itemsize, []
    for start, end in pairwise(edges or (0, len(records))):
        joined = tuple([b"".join(items[start:end]) for items in contents]) if contents else ()
        pieces.append((kind.__name__, shapes, data[start * size : end * size], joined))
    return pieces


def unpack(pieces: Sequence[Packed]) -> tuple[Message, list[int]]:
    """One message from pieces of one kind and shape, and the number of rows in each piece."""
    name, shapes, _, _ = pieces[0]
    try:
        kind = KINDS[name]
        record = record_type(name, shapes)
        rows = [piece[2] for piece in pieces]
        records, counts = np.frombuffer(b"".join(rows), record), [len(each) // record.itemsize for each in rows]
        if shapes[:2] != ((), ()) or sum(counts) != len(records):
            raise ValueError("a record needs one sender and one receiver, and must be whole")
        fields, position = [], 0
        for field, column in kind.columns.items():
            values = records[field].copy()
            if column.dtype == "O":
                items = _cut([piece[3][position] for piece in pieces], values.tolist(), counts)
                values, position = objects(map(bytes.decode, items) if column.text else items), position + 1
            fields.append(values)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise Malformed("malformed") from error
    return kind(*fields), counts


def _cut(contents: list[bytes], lengths: list[int], counts: list[int]) -> list[bytes]:
    edges = [0, *accumulate(lengths)]
    if [edges[rows] for rows in accumulate(counts)] != list(accumulate(map(len, contents))):
        raise ValueError("the lengths do not add up")
    data = b"".join(contents)
    return [data[start:end] for start, end in pairwise(edges)]
