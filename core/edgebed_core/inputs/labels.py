"""The names that a table gives to its UEs and nodes."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd

from edgebed_core.arrays import Array
from edgebed_core.inputs.tables import Table


class Labels(NamedTuple):
    """`names` are in natural order, so car9 comes before car10. Each row has the name `names[place[row]]`."""

    names: list[str]
    place: Array


def read_labels(table: Table, column: str, numbers: bool = False) -> Labels:
    """Letter case and Unicode form do not tell names apart. With `numbers`, nor does 7 against 07 or 7.0."""
    if column not in table.names:
        return Labels(["0"], np.zeros(len(table), np.int64))
    row_cell, cells = pd.factorize(table.series(column), use_na_sentinel=False)
    names = [unicodedata.normalize("NFKC", str(cell)).strip().rstrip(".\0").casefold() for cell in cells]
    given = np.array([name not in ("", "nan", "none", "<na>", "n/a", "#n/a") for name in names])
    table.require(given[row_cell], column, "a number or a name")
    if numbers:
        names = [re.sub(r"^0*(\d+)([.,]0*)?$", r"\1", name) for name in names]
    place = {name: at for at, name in enumerate(sorted(set(names), key=_natural))}
    return Labels(list(place), np.array([place[name] for name in names])[row_cell])


def _natural(name: str) -> tuple[list[tuple[float, str]], str]:
    parts = [(float(part), "") if part.isdecimal() else (-1, part) for part in re.findall(r"\d+|\D+", name)]
    return parts, name
