"""Migrate the DQNs' arrays from checkpoints of format 1.

There a network was one flat vector: for each layer, a matrix `[input, output]` and then its biases.
A transition was one row of numbers.
"""

from itertools import pairwise

import numpy as np

from edgebed_core.arrays import Array

HIDDEN = [32, 64]


def migrate(arrays: dict[str, Array], inputs: int, outputs: int, fields: dict[str, int]) -> dict[str, Array]:
    """`fields` gives the width of each field in a row of the replay memory, in order."""
    sizes = [inputs, *HIDDEN, outputs]
    migrated = dict(arrays)
    for name, array in _layers(arrays["weights"], sizes).items():
        migrated[f"online.{name}"] = array
        migrated[f"adam.{name}.step"] = arrays["updates"]
    for old, new in (("target", "target.{}"), ("adam_mean", "adam.{}.exp_avg"), ("adam_square", "adam.{}.exp_avg_sq")):
        migrated |= {new.format(name): array for name, array in _layers(arrays[old], sizes).items()}
    columns = np.split(arrays["replay"], np.cumsum(list(fields.values()))[:-1], axis=1)
    for (name, width), column in zip(fields.items(), columns):
        migrated[f"replay.{name}"] = column[:, 0] if width == 1 else column
    return migrated


def _layers(flat: Array, sizes: list[int]) -> dict[str, Array]:
    ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in pairwise(sizes)])
    layers = {}
    for index, (block, (inputs, outputs)) in enumerate(zip(np.split(flat, ends[:-1]), pairwise(sizes))):
        matrix = block.reshape(inputs + 1, outputs)
        layers[f"layers.{index}.weight"] = np.ascontiguousarray(matrix[:-1].T)
        layers[f"layers.{index}.bias"] = matrix[-1]
    return layers
