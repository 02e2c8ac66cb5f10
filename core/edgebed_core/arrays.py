"""Array types, and sums whose last bits do not depend on how a job is batched."""

from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = slice | Array
ALL = slice(None)
# In a slot's small operations, converting a Python number costs as much as the arithmetic.
ZERO, ONE = np.array(0.0), np.array(1.0)


def running_sum(terms: Array) -> Array:
    """Turn `terms` into its cumulative sum over the first axis, in place.

    Terms are added strictly in order, which `sum` and `@` do not promise. The two branches give
    the same bits; NumPy's own loop is slow on wide rows.
    """
    if terms.size < 256 * len(terms):
        return np.add.accumulate(terms, 0, None, terms)
    for before, row in pairwise(terms):
        row += before
    return terms
