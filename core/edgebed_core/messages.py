"""The one type of message, which every job and both engines use.

A message is a small table: each field is an array with a row for each sender and receiver. So one
message can hold what a single UE says, or what all UEs say in all the runs of a batch.

A row's `sender` and `receiver` are entities. Entity `index * runs + run` is UE or node `index` in
that run of the batch. The channel has no number, so its end of a row repeats the role's.
Nobody changes an array after sending or receiving it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, dataclass_transform, get_type_hints

import numpy as np

from edgebed_core.arrays import Array

RoleKind = Literal["ue", "node", "controller"]


class Column(NamedTuple):
    dtype: str  # "O" holds bytes, or text
    amount: bool = False  # one number in each row, which is finite and not negative
    text: bool = False
    journalled: bool = True  # if not, the journal keeps only the size


Ints = Annotated[Array, Column("<i8")]
Levels = Annotated[Array, Column("u1")]
Flags = Annotated[Array, Column("?")]
Floats = Annotated[Array, Column("<f8")]  # NaN is unknown
Amounts = Annotated[Array, Column("<f8", amount=True)]
Texts = Annotated[Array, Column("O", text=True)]
Bytes = Annotated[Array, Column("O")]
Payloads = Annotated[Array, Column("O", journalled=False)]  # models, shards and checkpoints

KINDS: dict[str, type["Message"]] = {}


def objects(items: Iterable[bytes | str]) -> Array:
    """A column of `Texts`, `Bytes` or `Payloads`."""
    return np.fromiter(items, object)


@dataclass_transform(eq_default=False)
class _Table:
    columns: ClassVar[dict[str, Column]]
    amounts: ClassVar[list[str]]

    def __init_subclass__(cls) -> None:
        dataclass(eq=False)(cls)
        hints = get_type_hints(cls, include_extras=True).items()
        cls.columns = {name: hint.__metadata__[0] for name, hint in hints if hasattr(hint, "__metadata__")}
        cls.amounts = [name for name, column in cls.columns.items() if column.amount]


class Message(_Table):
    """A new kind of message is a subclass that says whom it goes `to`, and lists its fields."""

    to: ClassVar[RoleKind | Literal["channel"]]
    # False for what a role learns from its own instruments, or tells the record. No cut-off stops that.
    over_air: ClassVar[bool] = True
    journalled: ClassVar[bool] = True  # False for what no role sees or says, and so no replay needs
    for_the_record: ClassVar[bool] = False  # any role may send it, and it is none of the role's actions

    sender: Ints
    receiver: Ints

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if KINDS.setdefault(cls.__name__, cls).__module__ != cls.__module__:
            raise TypeError(f"there is already a kind of message named {cls.__name__}")

    def __len__(self) -> int:
        return len(self.sender)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(*[column[rows] for column in vars(self).values()])

    def where(self, keep: Array) -> Self:
        """The rows for which `keep` holds."""
        return self if np.count_nonzero(keep) == len(keep) else self.take(keep)

    def sorted_by(self, key: Array) -> Self:
        """Rows with the same key keep their order."""
        return self.take(key.argsort(kind="stable")) if np.count_nonzero(key[1:] < key[:-1]) else self

    @classmethod
    def join(cls, messages: Sequence[Self]) -> Self:
        if len(messages) == 1:
            return messages[0]
        return cls(*map(np.concatenate, zip(*[vars(message).values() for message in messages])))

    @classmethod
    def empty(cls) -> Self:
        return cls(*[np.empty(0, column.dtype) for column in cls.columns.values()])


Inbox = dict[type[Message], Any]  # at most one message of each kind
Outbox = list[Message]


class Scan(Message):
    """A UE's candidates, when they change: `[row, candidate]`. A node keeps its column while it stays one."""

    to = "ue"
    over_air = False
    node: Ints  # -1 where there is none
    mean_gain: Floats


class Logged(Message):
    """Values for `metrics.parquet`."""

    to = "channel"
    over_air = False
    for_the_record = True
    name: Texts
    value: Floats
