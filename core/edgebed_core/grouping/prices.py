"""What `fair` UEs and `pricing` nodes tell each other, a byte to a number on a logarithmic scale."""

import numpy as np

from edgebed_core.arrays import Array

STEPS = 10  # in a doubling, so a number is within 3.5%
ONE = 128  # the byte that stands for 1; byte 0 stands for 0


def to_bytes(numbers: Array) -> Array:
    """From 2 to the -12.7 up to 2 to the 12.7."""
    with np.errstate(divide="ignore"):
        return np.clip(np.rint(STEPS * np.log2(numbers)) + ONE, 0, 255).astype(np.uint8)


NUMBERS = np.append(0.0, np.exp2((np.arange(1, 256) - ONE) / STEPS))  # that each byte stands for
