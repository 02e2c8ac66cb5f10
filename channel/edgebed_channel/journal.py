"""Everything that a job's roles received and sent, as tables from which any of them can be replayed."""

import json
from collections import defaultdict
from collections.abc import Sequence
from math import prod

import numpy as np
import pyarrow as pa

from edgebed_channel.steps import Sent, Step
from edgebed_core.arrays import Array
from edgebed_core.messages import Column, Message

_INDICES = pa.list_(pa.int64())


class Journal:
    """`clock` names the column that holds each step's `now`: "slot" or "round"."""

    def __init__(self, clock: str) -> None:
        self._clock = clock
        self._steps: list[tuple[Step, Sent]] = []
        self._received: list[tuple[int, int, Message]] = []
        self._taken = 0

    def add(self, step: Step, sent: Sent) -> None:
        self._steps.append((step, sent))

    def add_received(self, now: int, steps_ago: int, messages: Sequence[Message]) -> None:
        """What a role says that it got over its own radio, in the last step or an earlier one."""
        number = self._taken + len(self._steps) - 1 - steps_ago
        self._received += [(now, number, message) for message in messages]

    def take(self) -> dict[str, pa.Table]:
        """What is new since the last call: `steps`, `received/KIND` and `sent/KIND`, which share the column `step`."""
        steps, self._steps = self._steps, []
        if not steps:
            return {}
        numbers, self._taken = range(self._taken, self._taken + len(steps)), self._taken + len(steps)
        entries = defaultdict(list)
        for number, (step, sent) in zip(numbers, steps):
            for kind, message in step.inbox.items():
                entries["received", kind].append((step.now, number, message))
            for kind, message in sent.messages.items():
                entries["sent", kind].append((step.now, number, message))
        for entry in self._received:
            entries["received", type(entry[2])].append(entry)
        self._received = []
        tables = {
            f"{way}/{kind.__name__}": self._table(kind, each)
            for (way, kind), each in entries.items()
            if kind.journalled
        }
        tables["steps"] = pa.table(
            {
                self._clock: [step.now for step, _ in steps],
                "step": np.array(numbers),
                "kind": [step.kind for step, _ in steps],
                "only_addressed": [step.only_addressed for step, _ in steps],
                "asleep": pa.array([[*step.asleep, *sent.unreached] for step, sent in steps], _INDICES),
                "restarted": pa.array([step.restarted for step, _ in steps], _INDICES),
                "unanswered": pa.array([sent.unanswered for _, sent in steps], _INDICES),
            }
        )
        return tables

    def _table(self, kind: type[Message], entries: list[tuple[int, int, Message]]) -> pa.Table:
        nows, numbers, messages = zip(*entries)
        sizes, message = [len(each) for each in messages], kind.join(messages)
        columns = {self._clock: np.repeat(nows, sizes), "step": np.repeat(numbers, sizes)}
        columns |= {name: _column(values, kind.columns[name]) for name, values in vars(message).items()}
        shapes = {name: values.shape[1:] for name, values in vars(message).items()}
        return pa.table(columns, metadata={"shapes": json.dumps(shapes)})


def _column(values: Array, column: Column) -> pa.Array:
    if not column.journalled:
        return pa.array(list(map(len, values)), pa.int64())
    if column.dtype == "O":
        return pa.array(values, pa.string() if column.text else pa.binary())
    flat = pa.array(values.astype(column.dtype, copy=False).ravel())
    return flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, prod(values.shape[1:]))


def read_message(kind: type[Message], table: pa.Table) -> Message:
    """The rows of a journal's table as a message. A payload comes back as its size."""
    shapes, fields = json.loads(table.schema.metadata[b"shapes"]), []
    for name in kind.columns:
        column = table[name].combine_chunks()
        values = (column.flatten() if shapes[name] else column).to_numpy(zero_copy_only=False)
        fields.append(values.reshape(len(table), *shapes[name]))
    return kind(*fields)
