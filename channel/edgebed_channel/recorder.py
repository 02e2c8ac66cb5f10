"""Write a run's tables as folders of Parquet parts. A part appears whole or not at all."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from edgebed_core.arrays import Array
from edgebed_core.files import replacing


def schema(ints: str, reals: str = "", **others: pa.DataType) -> pa.Schema:
    """Columns of whole numbers and of reals, named between spaces, and then any others."""
    return pa.schema(dict.fromkeys(ints.split(), pa.int64()) | dict.fromkeys(reals.split(), pa.float64()) | others)


def grid(keep: Array | None = None, **columns: Array | float) -> dict[str, Array]:
    """Flat columns from arrays that broadcast against each other, at the places where `keep` holds."""
    grids = dict(zip(columns, np.broadcast_arrays(*columns.values())))
    return {name: (values if keep is None else values[keep]).ravel() for name, values in grids.items()}


def table_of(columns: Mapping[str, Any], types: pa.Schema) -> pa.Table:
    """NaN becomes null."""
    return pa.table([pa.array(columns[field.name], field.type, from_pandas=True) for field in types], schema=types)


class Recorder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parts: Counter[str] = Counter()

    def create(self, name: str, types: pa.Schema) -> None:
        """Give a table an empty part, so that it opens whenever the run stops."""
        self._write(name, types.empty_table())

    def append(self, name: str, table: pa.Table) -> None:
        if len(table):
            self._write(name, table)
            self._parts[name] += 1

    def _write(self, name: str, table: pa.Table) -> None:
        # Measured values hardly repeat, and looking for repeats is most of the cost of writing them.
        repeating = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
        path = self._folder / f"{name}.parquet" / f"{self._parts[name]:08d}.parquet"
        with replacing(path) as draft:
            pq.write_table(table, draft, use_dictionary=repeating, write_statistics=table.column_names[:1])
