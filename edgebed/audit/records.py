"""What each role received and sent, read back from a run folder."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from edgebed.audit.solo import Rows, Script, by_step, fingerprint
from edgebed.runs.folder import Run
from edgebed_channel.journal import read_message
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.messages import KINDS, Message, RoleKind

Columns = dict[str, Array]


def read_table(run: Run, name: str) -> pa.Table:
    """Without any rows that a killed run wrote past its last whole slot."""
    try:
        table = ds.dataset(run.path / f"{name}.parquet")
        return table.to_table(filter=ds.field("slot") < run.summary["slots"] if "slot" in table.schema.names else None)
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {name} in {run.path}: {error}") from None


def read_columns(run: Run, name: str) -> Columns:
    """A table as arrays. A column of lists gets a second axis."""
    table, columns = read_table(run, name), {}
    for key in table.column_names:
        column = table[key].combine_chunks()
        if pa.types.is_list(column.type):
            columns[key] = column.flatten().to_numpy(zero_copy_only=False).reshape(len(table), -1 if len(table) else 0)
        else:
            columns[key] = column.to_numpy(zero_copy_only=False)
    return columns


def journal_tables(run: Run, job: str, way: str) -> dict[type[Message], str]:
    """The name of the table of each kind of message that a job's roles "received" or "sent"."""
    names = sorted(path.stem for path in (run.path / "messages" / job / way).glob("*.parquet"))
    if unknown := [name for name in names if name not in KINDS]:
        raise BadInput(f"{run.path} holds messages of a kind that this edgebed lacks, {unknown[0]}; upgrade edgebed")
    return {KINDS[name]: f"messages/{job}/{way}/{name}" for name in names}


def read_journal(run: Run, job: str) -> "Records":
    """The journal of a job that is played in slots."""
    steps = read_table(run, f"messages/{job}/steps")

    def rows_of(way: str) -> dict[type[Message], Rows]:
        found = {}
        for kind, name in journal_tables(run, job, way).items():
            table = read_table(run, name).sort_by("step")
            step = table["step"].to_numpy()
            if len(step) and not 0 <= step[0] <= step[-1] < len(steps):
                raise ValueError(f"{name} does not fit the steps")
            if len(step):
                found[kind] = Rows(step, read_message(kind, table))
        return found

    try:
        listed = {
            state: (pc.list_parent_indices(steps[state]).to_numpy(), pc.list_flatten(steps[state]).to_numpy())
            for state in ("asleep", "restarted", "unanswered")
        }
        now, kind, only_addressed = (steps[name].to_numpy() for name in ("slot", "kind", "only_addressed"))
        return Records(now, kind.astype(str), only_addressed, listed, rows_of("received"), rows_of("sent"))
    except BadInput:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise BadInput(f"the messages in {run.path} are damaged: {error!r}") from None


@dataclass
class Records:
    """A job's journal. The run has one seed, so an entity is an index."""

    now: Array  # of each step, as are the next two
    kind: Array  # of the roles that took it
    only_addressed: Array
    states: dict[str, tuple[Array, Array]]  # the steps and indices of those "asleep", "restarted" and "unanswered"
    received: dict[type[Message], Rows]
    sent: dict[type[Message], Rows]

    @cached_property
    def _by_role(self) -> dict[tuple[str, str, int], list[Rows]]:
        """The rows of each kind of message, by direction, kind of role and index."""
        found: dict[tuple[str, str, int], list[Rows]] = {}
        for way, end in (("received", "receiver"), ("sent", "sender")):
            for rows in getattr(self, way).values():
                for kind in np.unique(self.kind).tolist():
                    mine = np.flatnonzero((self.kind == kind)[rows.step])
                    owner = getattr(rows.message, end)[mine]
                    order = owner.argsort(kind="stable")
                    indices, starts = np.unique(owner[order], return_index=True)
                    for index, own in zip(indices.tolist(), np.split(mine[order], starts[1:])):
                        found.setdefault((way, kind, index), []).append(rows.take(own))
        return found

    def of(self, way: str, kind: RoleKind, index: int) -> list[Rows]:
        """What one role "received" or "sent"."""
        return self._by_role.get((way, kind, index), [])

    def listed(self, state: str, index: int) -> Array:
        """In which steps the role of this index was "asleep", "restarted" or "unanswered"."""
        step, indices = self.states[state]
        flags = np.zeros(len(self.now), bool)
        flags[step[indices == index]] = True
        return flags

    def script(self, kind: RoleKind, index: int, description: str) -> tuple[Script, list[bytes | None]]:
        """What a role was given up to its last answer, and each answer's fingerprint: None where none came."""
        received, restarted = self.of("received", kind, index), self.listed("restarted", index)
        called = ~self.only_addressed | restarted
        for rows in received:
            called[rows.step] = True
        step = np.flatnonzero(called & (self.kind == kind) & ~self.listed("asleep", index))
        answered = ~self.listed("unanswered", index)
        step = step[step <= step[answered[step]].max(initial=-1)]
        outboxes = by_step(self.of("sent", kind, index), step)
        answers = [fingerprint(sent.values()) if came else None for sent, came in zip(outboxes, answered[step])]
        return Script(description, index, step, self.now[step], restarted[step], received), answers

    def everyones_answers(self) -> list[tuple[str, int, bytes]]:
        """Each step's kind of role, its slot, and the fingerprint of all that was sent in it."""
        outboxes = by_step(list(self.sent.values()), np.arange(len(self.now)))
        return list(zip(self.kind.tolist(), self.now.tolist(), (fingerprint(sent.values()) for sent in outboxes)))
