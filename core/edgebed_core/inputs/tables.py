"""Read named columns from a table, as people, spreadsheets and loggers save it."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.inputs import formats, numerals
from edgebed_core.inputs.formats import Reading, Rows

MAX_ROWS = 50_000_000
_TOP = 200  # rows among which the header must be
_BATCH = 20_000  # rows held as Python's strings, before Arrow packs them
_TEXT = pd.StringDtype("pyarrow")
_TOTALS = ("total", "totals", "grandtotal", "sum", "average", "mean")

Picker = Callable[[list[str]], Mapping[str, str] | None]


def plain(name: str) -> str:
    """`Gain (dB)` and `gain_db` are both `gaindb`."""
    return re.sub(r"[\W_]", "", name.lower())


def first_known(names: list[str], spellings: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """For each of our columns, the first of its spellings that is among `names`."""
    present = set(names)
    return {ours: name for ours, known in spellings.items() for name in reversed(known) if name in present}


def _is_comment(row: list[str]) -> bool:
    """A site may be named #1."""
    return row[0].startswith("#") and (len(row) == 1 or row[0][1:2] in ("", " ", "#"))


def _is_data(row: list[str]) -> bool:
    return bool(row) and not _is_comment(row) and 2 * sum(map(numerals.is_number, row)) >= min(len(row), 4)


def _pack(rows: Rows, columns: dict[str, int]) -> pd.DataFrame:
    """One flat list holds the cells, since a list for each row would keep the garbage collector busy."""
    numbers, cells = [], []
    for number, row in rows:
        numbers.append(number)
        cells += row
    width = len(cells) // len(numbers) if numbers else 1
    return pd.DataFrame({ours: pd.array(cells[at::width], _TEXT) for ours, at in columns.items()}, np.array(numbers))


class Table:
    """`pick` is shown a row's plain names. If it is the header, `pick` maps each of our names to one of them.

    `needs` says in words which columns are wanted. `columns` names the first columns of a file with no header,
    and `columns_key` is the setting that gives them.
    """

    def __init__(self, path: Path, pick: Picker, needs: str, columns: Sequence[str] = (), columns_key: str = ""):
        self.path, self._pick = path, pick
        self.names: Mapping[str, str] = {}
        self.width = 0  # of the whole header
        self._cells = pd.DataFrame()
        self._unit, self._separator = "row", ""
        if columns and not self._find(list(columns)):
            raise BadInput(f"{columns_key} must name {needs}")
        try:
            if formats.is_parquet(path):
                self._read_parquet(needs)
            else:
                self._read_rows(needs, list(columns), columns_key)
        except BadInput:
            raise
        except (OSError, ValueError, csv.Error) as error:
            raise BadInput(f"cannot read {path}: {error}") from None
        if not len(self):
            raise BadInput(f"{path} has no rows below its header")
        self._decimal = numerals.decimal_mark(self._cells, self._separator)

    def __len__(self) -> int:
        return len(self._cells)

    def _find(self, header: list[str]) -> dict[str, int]:
        """Where each of our columns is, if this row is the header."""
        names = list(map(plain, header))
        found = self._pick(names) or {}
        for name in found.values():
            if names.count(name) > 1:
                raise BadInput(f"{self.path} has two columns named {header[names.index(name)].strip()}")
        return {ours: names.index(name) for ours, name in found.items()}

    def _read_parquet(self, needs: str) -> None:
        import pyarrow.dataset

        dataset = pyarrow.dataset.dataset(self.path)
        if dataset.count_rows() > MAX_ROWS:
            raise ValueError(f"the limit is {MAX_ROWS:,} rows")
        header = dataset.schema.names
        if not (found := self._find(header)):
            raise BadInput(f"{self.path} has no header with {needs}; its columns are {', '.join(header[:20])}")
        self.names, self.width = {ours: plain(header[at]) for ours, at in found.items()}, len(header)
        self._cells = pd.DataFrame({ours: dataset.to_table([header[at]])[0].to_pandas() for ours, at in found.items()})
        self._cells.index += 1

    def _read_rows(self, needs: str, columns: list[str], columns_key: str) -> None:
        tops = [(reading, list(islice(reading.rows, _TOP))) for reading in formats.readings(self.path)]
        tables = [(reading, *start) for reading, top in tops if (start := self._start(top, columns))]
        if not tables:
            raise self._no_header(tops, needs, columns_key)
        if len(sheets := [reading.sheet for reading, _, _ in tables if reading.sheet]) > 1:
            raise BadInput(f"{self.path} has {needs} on the sheets {' and '.join(sheets)}; save the one to use alone")
        reading, header, below = tables[0]
        self._unit, self._separator = reading.unit, reading.separator
        found = self._find(header)
        self.names, self.width = {ours: plain(header[at]) for ours, at in found.items()}, len(header)
        rows, batches = self._data(chain(below, reading.rows), header), []
        while len(batch := _pack(islice(rows, _BATCH), found)):
            batches.append(batch)
            if len(batches) * _BATCH > MAX_ROWS:
                raise ValueError(f"the limit is {MAX_ROWS:,} rows")
        if batches:
            self._cells = pd.concat(batches)

    def _start(
        self, top: list[tuple[int, list[str]]], columns: list[str]
    ) -> tuple[list[str], list[tuple[int, list[str]]]] | None:
        """The header, and those of the top rows that are below it."""
        for at, (_, row) in enumerate(top):
            if columns and len(row) >= len(columns) and _is_data(row):
                return columns + [""] * (max(len(row) for _, row in top) - len(columns)), top[at:]
            if not columns and self._find(row):
                return row, top[at + 1 :]
        return None

    def _no_header(self, tops: list[tuple[Reading, list[tuple[int, list[str]]]]], needs: str, key: str) -> BadInput:
        problem = f"{self.path} has no header with {needs}"
        firsts = [(reading, *first) for reading, top in tops for first in [each for each in top if each[1]][:1]]
        if firsts:
            reading, number, row = max(firsts, key=lambda first: len(first[2]))
            if _is_data(row):
                cure = f"add one, or name the columns in {key}" if key else "add one"
                return BadInput(f"{problem}: {reading.unit} {number} holds data; {cure}")
            if len(row) > 1 and "".join(row).isprintable():
                return BadInput(f"{problem}; it begins {', '.join(row)[:200]}")
        return BadInput(f"{problem}; {formats.READ}, and text must be saved as UTF-8")

    def _data(self, rows: Rows, header: list[str]) -> Iterator[tuple[int, list[str]]]:
        """Leave out empty rows, comments and repeats of the header, and make each row as wide as the header."""
        width, last = len(header), (0, [""])
        for number, row in rows:
            if not any(map(str.strip, row)) or _is_comment(row) or row == header:
                continue
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise BadInput(f"{self._place(number)}: it has {len(row)} fields and the header has {width}")
                row = (row + [""] * width)[:width]
            last = number, row
            yield last
        if (label := plain(last[1][0])) in _TOTALS:
            raise BadInput(
                f"{self._place(last[0])}: the last row looks like a spreadsheet's {label}; delete it, or rename it"
            )

    def _place(self, number: int) -> str:
        return f"{self.where} {number}"

    @property
    def where(self) -> str:
        """How a message names a row, but for its number."""
        return f"{self.path}, {self._unit}"

    @property
    def row_numbers(self) -> Array:
        return self._cells.index.to_numpy()

    def keep(self, rows: Array) -> None:
        """Drop the other rows. Messages still name each row as the file has it."""
        if not rows.all():
            self._cells = self._cells[rows]

    def fill(self, column: str, rows: Array, values: pd.Series) -> None:
        self._cells[column] = self.text(column).mask(rows, values)

    def error(self, row: int, problem: str) -> BadInput:
        return BadInput(f"{self._place(self.row_numbers[row])}: {problem}")

    def require(self, good: Array, column: str, should: str) -> None:
        if not good.all():
            row = int(good.argmin())
            raise self.error(row, f"{column} {self.text(column).iloc[row][:40]!r} should be {should}")

    def series(self, column: str) -> pd.Series:
        """The column as it was read: text, unless it is from Parquet."""
        return self._cells[column]

    def text(self, column: str) -> pd.Series:
        return self._cells[column].astype(_TEXT).fillna("").str.strip()

    def empty(self, column: str) -> Array:
        """Which cells hold nothing, or a mark such as N/A."""
        if pd.api.types.is_numeric_dtype(self._cells[column]):
            return self._cells[column].isna().to_numpy()
        return self.text(column).str.lower().isin(numerals.EMPTY).to_numpy(bool)

    def numbers(self, column: str, otherwise: Callable[[str], float] = float) -> Array:
        """The column as numbers, with NaN for an empty cell. `otherwise` reads what is no plain number."""
        if pd.api.types.is_numeric_dtype(self._cells[column]):
            return self._cells[column].to_numpy(float, na_value=np.nan)
        text = self.text(column)
        if self._decimal is None and (unsure := numerals.ambiguous(text)).any():
            row = int(unsure.argmax())
            raise self.error(
                row, f"{text.iloc[row]!r} could hold a decimal comma or a thousands mark; use decimal points"
            )
        numbers = numerals.parse(text, self._decimal)
        rest = np.flatnonzero(np.isnan(numbers))
        for row, cell in zip(rest.tolist(), text.iloc[rest]):
            try:
                numbers[row] = np.nan if cell.lower() in numerals.EMPTY else otherwise(cell)
            except ValueError:
                raise self.error(row, f"{column} {cell[:40]!r} is not a number") from None
        return numbers
