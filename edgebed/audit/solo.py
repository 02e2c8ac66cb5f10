"""What runs inside a replay: one role, fed the messages that it received."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.messages import Inbox, Message
from edgebed_core.roles import Host


class Rows(NamedTuple):
    """All the messages of one kind, in the order of the steps."""

    step: Array
    message: Any  # a `Message`

    def take(self, rows: Array | slice) -> "Rows":
        return Rows(self.step[rows], self.message.take(rows))


def by_step(kinds: Sequence[Rows], steps: Array) -> Iterator[Inbox]:
    """The messages of each of these steps."""
    bounds = [
        (rows.step.searchsorted(steps).tolist(), rows.step.searchsorted(steps, "right").tolist()) for rows in kinds
    ]
    for at in range(len(steps)):
        yield {
            type(rows.message): rows.message.take(slice(starts[at], ends[at]))
            for rows, (starts, ends) in zip(kinds, bounds)
            if ends[at] > starts[at]
        }


def fingerprint(messages: Iterable[Message]) -> bytes:
    """The same for two outboxes only if the journal would hold the same of them."""
    kinds: dict[str, list[Message]] = {}
    for message in messages:
        if len(message) and not message.for_the_record:
            kinds.setdefault(type(message).__name__, []).append(message)
    digest = hashlib.blake2b(digest_size=8)
    for name, pieces in sorted(kinds.items()):
        digest.update(name.encode())
        message = type(pieces[0]).join(pieces)
        for column, values in zip(message.columns.values(), vars(message).values()):
            if column.dtype == "O":
                digest.update(repr(values.tolist()).encode())
            else:
                digest.update(np.asarray(values, column.dtype).tobytes())
    return digest.digest()


class Script(NamedTuple):
    """All that one role was given. The arrays have an item for each step that it took."""

    description: str  # from `Part.describe`
    entity: int
    step: Array
    now: Array
    restart: Array
    received: list[Rows]

    def first(self, steps: int | None) -> "Script":
        return self._replace(step=self.step[:steps], now=self.now[:steps], restart=self.restart[:steps])

    def given_to(self, other: "Script") -> "Script":
        """The same steps and messages, for another role."""
        received = [
            Rows(step, replace(each, receiver=np.full(len(each), other.entity))) for step, each in self.received
        ]
        return self._replace(description=other.description, entity=other.entity, received=received)


def play(script: Script) -> Iterator[bytes]:
    if len(script.step):
        yield from take_steps(Host.described(script.description), script)


def take_steps(host: Host, script: Script) -> Iterator[bytes]:
    for now, restart, inbox in zip(script.now.tolist(), script.restart.tolist(), by_step(script.received, script.step)):
        yield fingerprint(host.step(now, inbox, restart))
