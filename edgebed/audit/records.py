"""What each UE received and answered, read back from a run folder."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds

from edgebed.runs.folder import Run
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.wire.messages import Feedback, Scan, Tick

Columns = dict[str, Array]


def read_columns(run: Run, name: str, first_slot: int = 0) -> Columns:
    """A table as arrays. A column of lists gets a second axis."""
    slot, columns = ds.field("slot"), {}
    try:
        table = ds.dataset(run.path / f"{name}.parquet").to_table(
            filter=(slot >= first_slot) & (slot < run.summary["slots"])
        )
        for key, column in zip(table.column_names, table.combine_chunks().columns):
            listed = pa.types.is_list(column.type)
            values = (column.combine_chunks().flatten() if listed else column).to_numpy(zero_copy_only=False)
            columns[key] = values.reshape(len(table), -1 if len(table) else 0) if listed else values
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {name} in {run.path}: {error}") from None
    return columns


class Records:
    def __init__(self, run: Run) -> None:
        self.ticks, self.scans, self.feedback = (
            read_columns(run, f"messages/{name}") for name in ("ticks", "scans", "feedback")
        )
        self._orders = [table["ue"].argsort(kind="stable") for table in (self.ticks, self.scans, self.feedback)]
        self._owners = [
            table["ue"][order] for table, order in zip((self.ticks, self.scans, self.feedback), self._orders)
        ]

    def of(self, ue: int) -> list[Columns]:
        """One UE's ticks, scans and feedback, in the order they came."""
        return [
            {key: values[order[slice(*owners.searchsorted((ue, ue + 1)))]] for key, values in table.items()}
            for table, order, owners in zip((self.ticks, self.scans, self.feedback), self._orders, self._owners)
        ]

    def messages(self, ue: int) -> Iterator[Tick]:
        ticks, scans, feedback = self.of(ue)
        scanned = {
            slot: Scan(node, gain)
            for slot, node, gain in zip(scans["slot"].tolist(), scans["node"], scans["mean_gain"])
        }
        arrived: dict[int, list[Feedback]] = {}
        row: Any = np.zeros(1, np.int64)
        for at, (slot, for_slot) in enumerate(zip(feedback["slot"].tolist(), feedback["for_slot"].tolist())):
            whose: tuple[Any, Any] = (None, None) if for_slot == slot - 1 else (row, feedback["for_slot"][at : at + 1])
            item = Feedback(*whose, feedback["level"][at], feedback["rate_bps"][at], feedback["cycles"][at : at + 1])
            arrived.setdefault(slot, []).append(item)
        for slot, restart in zip(ticks["slot"].tolist(), ticks["restart"].tolist()):
            yield Tick(slot, scanned.get(slot), tuple(arrived.get(slot, ())), restart)
