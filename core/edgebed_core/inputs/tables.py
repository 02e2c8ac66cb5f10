"""Read named columns from CSV as people and spreadsheets save it, or from Parquet."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput

MAX_CSV_BYTES = 500_000_000
MAX_PARQUET_ROWS = 50_000_000
_SEPARATORS = ",;\t| "
_EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
_NOISE = str.maketrans({"\u2212": "-", "\u2013": "-"} | dict.fromkeys(" \u00a0\u202f'\u00b0"))

Picker = Callable[[list[str]], Mapping[str, str] | None]


def plain(name: str) -> str:
    """`Gain (dB)` and `gain_db` are both `gaindb`."""
    return re.sub(r"[\W_]", "", name.lower())


def _is_comment(row: list[str]) -> bool:
    """A site may be named #1."""
    return row[0].startswith("#") and (len(row) == 1 or row[0][1:2] in ("", " ", "#"))


class Table:
    """`pick` is shown a row's plain names. If it is the header, `pick` maps each of our names to one of them."""

    def __init__(self, path: Path, pick: Picker, needs: str) -> None:
        self.path = path
        self.names: Mapping[str, str] = {}
        self._cells: dict[str, Any] = {}
        self._lines: list[int] | None = None
        self._separator = ","
        try:
            if path.is_dir() or path.suffix.lower() in (".parquet", ".pq"):
                self._read_parquet(pick)
            else:
                self._read_csv(pick)
        except BadInput:
            raise
        except (OSError, ValueError, csv.Error) as error:
            raise BadInput(f"cannot read {path}: {error}") from None
        if not self.names:
            raise BadInput(f"{path} has no header with {needs}; it should be Parquet, or CSV saved as UTF-8")
        if not len(next(iter(self._cells.values()))):
            raise BadInput(f"{path} has no rows below its header")

    def _columns(self, header: list[str], pick: Picker) -> dict[str, int]:
        names = list(map(plain, header))
        self.names = pick(names) or {}
        for name in self.names.values():
            if names.count(name) > 1:
                raise BadInput(f"{self.path} has two columns named {header[names.index(name)].strip()}")
        return {ours: names.index(name) for ours, name in self.names.items()}

    def _read_parquet(self, pick: Picker) -> None:
        import pyarrow.dataset

        dataset = pyarrow.dataset.dataset(self.path)
        if dataset.count_rows() > MAX_PARQUET_ROWS:
            raise ValueError(f"the limit is {MAX_PARQUET_ROWS:,} rows")
        for ours, at in self._columns(dataset.schema.names, pick).items():
            self._cells[ours] = dataset.to_table([dataset.schema.names[at]])[0].to_numpy()

    def _read_csv(self, pick: Picker) -> None:
        if self.path.stat().st_size > MAX_CSV_BYTES:
            raise ValueError(f"the limit for CSV is {MAX_CSV_BYTES:,} bytes; Parquet can hold more")
        # Only numbers and labels are read, so a stray byte in a site's name does no harm.
        with self.path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(islice(file, 200), 1):
                for separator in _SEPARATORS:
                    header = next(csv.reader([line.rstrip()], delimiter=separator, skipinitialspace=True), [])
                    if columns := self._columns(header, pick):
                        self._separator = separator
                        return self._read_rows(file, number, header, columns)

    def _read_rows(self, file: Iterator[str], above: int, header: list[str], columns: dict[str, int]) -> None:
        reader = csv.reader(file, delimiter=self._separator, skipinitialspace=True)
        self._cells, self._lines = {ours: [] for ours in columns}, []
        width, last = len(header), ""
        for row in reader:
            if not "".join(row).strip() or _is_comment(row) or row == header:
                continue
            self._lines.append(above + reader.line_num)
            if "".join(row[width:]).strip():
                raise self.error(-1, f"it has {len(row)} fields and the header has {width}")
            row += [""] * (width - len(row))
            for ours, at in columns.items():
                self._cells[ours].append(row[at].strip())
            last = row[0]
        if (label := plain(last)) in ("total", "totals", "grandtotal", "sum", "average", "mean"):
            raise self.error(-1, f"the last row looks like a spreadsheet's {label}; delete it, or rename it")

    def error(self, row: int, problem: str) -> BadInput:
        place = f"row {row + 1}" if self._lines is None else f"line {self._lines[row]}"
        return BadInput(f"{self.path}, {place}: {problem}")

    def require(self, good: Array, column: str, should: str) -> None:
        if not good.all():
            row = int(good.argmin())
            raise self.error(row, f"{column} {str(self._cells[column][row])[:40]!r} should be {should}")

    def cells(self, column: str) -> Array:
        return np.asarray(self._cells[column])

    def numbers(self, column: str, convert: Callable[[str], float] = float) -> Array:
        """The column as numbers, with NaN for an empty cell. `convert` gets text with a decimal point."""
        cells = self._cells[column]
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "iuf":
            return cells.astype(float)
        decimal = self._decimal_mark()
        numbers = np.empty(len(cells))
        for row, cell in enumerate(cells):
            text = str(cell).translate(_NOISE).lower()
            try:
                numbers[row] = np.nan if text in _EMPTY else convert(self._with_point(text, decimal, row))
            except BadInput:
                raise
            except ValueError:
                raise self.error(row, f"{column} {str(cell)[:40]!r} is not a number") from None
        return numbers

    def _decimal_mark(self) -> str | None:
        """The mark that the file's unambiguous numbers use, if they agree."""
        marks = set()
        for cells in self._cells.values():
            for cell in islice(cells, 5000):
                text = str(cell).translate(_NOISE)
                if re.fullmatch(r"[+-]?[\d.,]*[.,]\d+([eE][+-]?\d+)?", text):
                    mark = max(",.", key=text.rfind)
                    marks |= set() if _GROUPED[mark].fullmatch(text) else {mark}
        if not marks and self._separator == ";":
            commas = any("," in str(cell) for cells in self._cells.values() for cell in cells)
            return "," if commas else "."
        return marks.pop() if len(marks) == 1 else None

    def _with_point(self, text: str, decimal: str | None, row: int) -> str:
        if "," not in text and decimal != ",":
            return text
        mark = max(",.", key=text.rfind)
        if _GROUPED[mark].fullmatch(text) and mark != decimal:
            if decimal is None and text.count(mark) == 1:
                raise self.error(row, f"{text!r} could hold a decimal comma or a thousands mark; use decimal points")
            return text.replace(mark, "")
        whole, _, fraction = text.rpartition(mark)
        other = ",.".replace(mark, "")
        if _GROUPED[other].fullmatch(whole):
            return f"{whole.replace(other, '')}.{fraction}"
        return text.replace(",", ".")
