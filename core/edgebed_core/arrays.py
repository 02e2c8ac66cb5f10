"""Array types, and sums whose last bits do not depend on how a job is batched."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = slice | Array
ALL = slice(None)


def running_sum(terms: Array) -> Array:
    """Turn `terms` into its cumulative sum over the first axis, in place.

    Terms are added strictly in order, which `sum` and `@` do not promise. The two branches give
    the same bits; NumPy's own loop is slow on wide rows.
    """
    if terms[0].size < 256:
        return np.add.accumulate(terms, 0, None, terms)
    for before, row in zip(terms, terms[1:]):
        row += before
    return terms
