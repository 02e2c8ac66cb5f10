"""Notes: the bytes that neighbouring UEs and nodes send each other, and a role's mailbox for them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import ceil
from typing import Any, ClassVar

import numpy as np

from edgebed_core.errors import RunFailed
from edgebed_core.messages import Bytes, Inbox, Message, Outbox, RoleKind, Texts, objects
from edgebed_core.roles import Role
from edgebed_core.scenario.cooperation import SAVED_SLOTS

Letter = tuple[int, str, bytes]  # a row of a batch, the other role's name, and the data


class Note(Message):
    by: ClassVar[RoleKind]
    to: ClassVar[RoleKind]
    data: Bytes


class UeToUe(Note):
    by, to = "ue", "ue"


class UeToNode(Note):
    by, to = "ue", "node"


class NodeToUe(Note):
    by, to = "node", "ue"


class NodeToNode(Note):
    by, to = "node", "node"


class Neighbours(Message):
    """A role's neighbours, when they change."""

    over_air = False
    names: Texts  # between spaces


class UeNeighbours(Neighbours):
    to = "ue"


class NodeNeighbours(Neighbours):
    to = "node"


NOTES: dict[tuple[str, str], type[Note]] = {(k.by, k.to): k for k in (UeToUe, UeToNode, NodeToUe, NodeToNode)}
NEIGHBOURS: dict[str, type[Neighbours]] = {"ue": UeNeighbours, "node": NodeNeighbours}
_NAME = re.compile(r"(ue|node)-(0|[1-9]\d{0,8})")


def period(size: int, bytes_per_slot: float) -> int | None:
    """The fewest slots between two notes of this size that the allowance pays for; None if it never does."""
    slots = ceil(size / bytes_per_slot - 1e-9) if bytes_per_slot else None
    return slots if slots and slots <= SAVED_SLOTS else None


@lru_cache(8192)
def _address(name: str) -> tuple[str, int] | None:
    """The kind and number of the role that has this name."""
    found = _NAME.fullmatch(name)
    return (found[1], int(found[2])) if found else None


def letters_of(row: int, returned: Any) -> list[Letter]:
    """What a plug-in's `send` returned."""
    if returned is None:
        return []
    if not isinstance(returned, Mapping) or not all(isinstance(each, bytes | bytearray) for each in returned.values()):
        raise TypeError(f'send must return bytes for each neighbour, like {{"node-3": b"hi"}}, not {returned!r:.200}')
    return [(row, name, bytes(data)) for name, data in returned.items()]


class Mailbox:
    """Turns a role's notes into letters and back. It keeps `neighbours[row]`, a list of names, up to date in place."""

    def __init__(self, role: Role, neighbours: list[list[str]] | None = None) -> None:
        self._role, self._kind, self._runs = role, role.members.kind, role.members.runs
        self.neighbours: list[list[str]] = [[] for _ in role.entities] if neighbours is None else neighbours
        self._incoming = [note for note in NOTES.values() if note.to == self._kind]

    def open(self, inbox: Inbox) -> list[Letter]:
        """The letters that have come, each with its sender."""
        if news := inbox.get(NEIGHBOURS[self._kind]):
            for row, names in zip(self._role.rows(news).tolist(), news.names):
                self.neighbours[row][:] = names.split()
        letters: list[Letter] = []
        for kind in self._incoming:
            if notes := inbox.get(kind):
                senders = (f"{kind.by}-{index}" for index in (notes.sender // self._runs).tolist())
                letters += zip(self._role.rows(notes).tolist(), senders, notes.data)
        return letters

    def seal(self, slot: int, letters: Iterable[Letter]) -> Outbox:
        """The notes that carry these letters, each to the role that it names."""
        by_kind = defaultdict(list)
        for row, name, data in letters:
            if not (address := _address(str(name))):
                problem = f'it wrote to {name!r:.50}, which is no name of a neighbour, like "node-3" or "ue-0"'
                raise RunFailed(f"{self._role.name(row)}, slot {slot}: {problem}")
            by_kind[address[0]].append((row, address[1], data))
        outbox: Outbox = []
        for kind, addressed in by_kind.items():
            rows, indices, contents = zip(*addressed)
            sender = self._role.entities.take(rows)
            receiver = np.array(indices) * self._runs + sender % self._runs
            outbox.append(NOTES[self._kind, kind](sender, receiver, objects(contents)))
        return outbox
