"""Numbers as they are written in different countries."""

import re

import numpy as np
import pandas as pd

from edgebed_core.arrays import Array

EMPTY = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n")
_NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_LEADING = "[-+\u2212\u2013]?[1-9]\\d{0,2}"  # the digits before a thousands mark
_SPACED_THOUSANDS = "[ '\u2019\u00a0\u202f](\\d{3})\\b"


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(_NUMBER, cell.strip().replace(",", ".")))


def decimal_mark(cells: pd.DataFrame, separator: str) -> str | None:
    """The mark that the table's unambiguous numbers use, if they agree."""
    top = cells.head(5000).select_dtypes(exclude="number")
    texts = {str(cell).strip() for column in top for cell in top[column].tolist()}
    marks = set()
    for text in texts:
        if re.fullmatch(r"\W?[\d.,'\s]*[.,]\d+([eE][+-]?\d+)?", text):
            mark = max(",.", key=text.rfind)
            if not re.fullmatch(rf"{_LEADING}(\{mark}\d{{3}})+", text):
                marks.add(mark)
    if not marks and separator == ";":
        return "," if any("," in text for text in texts) else "."
    return marks.pop() if len(marks) == 1 else None


def ambiguous(text: pd.Series) -> Array:
    """Cells such as 1,250."""
    return text.str.fullmatch(rf"{_LEADING},\d{{3}}").to_numpy(bool)


def parse(text: pd.Series, decimal: str | None) -> Array:
    """NaN for each cell that is no number."""
    text = text.str.replace("[\u2212\u2013]", "-", regex=True).str.replace(_SPACED_THOUSANDS, r"\1", regex=True)
    if decimal == "," or text.str.contains(",", regex=False).any():
        for mark, other in (",.", ".,"):
            thousands = text.str.fullmatch(rf"{_LEADING}(\{mark}\d{{3}})+(\{other}\d+)?")
            if mark == (decimal or "."):
                thousands &= ~text.str.fullmatch(rf"{_LEADING}\{mark}\d{{3}}")
            text = text.mask(thousands, text.str.replace(mark, "", regex=False))
        text = text.str.replace(",", ".", regex=False)
    numbers = text.where(text.str.fullmatch(_NUMBER)).astype("float64[pyarrow]")
    return numbers.to_numpy(float, na_value=np.nan, copy=True)
