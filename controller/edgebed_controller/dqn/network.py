"""The Q-network of both policies, with its target copy, its optimiser and its replay memory.

The backward pass and Adam are written out on preallocated tensors. At this size autograd and
`torch.optim` spend several times longer on bookkeeping than on arithmetic; a test holds these
steps to theirs.
"""

from functools import partial
from itertools import pairwise

import numpy as np
import torch

from edgebed_core.arrays import Array

HIDDEN = (32, 64)
BETAS, EPSILON = (0.9, 0.999), 1e-8
_zeros = partial(torch.zeros, dtype=torch.float32)  # whatever default the caller has set


class Pass:
    """Room for one forward pass. Fill `input`, call it, and read what it returns; all are NumPy views."""

    def __init__(self, layers: list[torch.Tensor], rows: int) -> None:
        # Each layer's input ends in a column of ones, which meets the row of biases.
        self.inputs = [_zeros(rows, len(layer)) + 1 for layer in layers]
        output = _zeros(rows, layers[-1].shape[1])
        self.input, self._output = self.inputs[0].numpy()[:, :-1], output.numpy()
        self._hidden = [
            (before, layer, after[:, :-1], after) for layer, (before, after) in zip(layers, pairwise(self.inputs))
        ]
        self._last = self.inputs[-1], layers[-1], output

    def __call__(self) -> Array:
        for before, layer, units, after in self._hidden:
            torch.mm(before, layer, out=units)
            after.relu_()
        before, layer, output = self._last
        torch.mm(before, layer, out=output)
        return self._output


class QNetwork:
    def __init__(self, inputs: int, outputs: int, batch: int, rng: np.random.Generator) -> None:
        self._threads = torch.get_num_threads()
        torch.set_num_threads(1)  # more are slower here, and would make the last bits depend on the host
        self._sizes = (inputs, *HIDDEN, outputs)
        count = sum((before + 1) * after for before, after in pairwise(self._sizes))
        self.weights, self.target, self._gradient, self._mean, self._square, self._scratch = (
            _zeros(count) for _ in range(6)
        )
        layers = self.layers(self.weights)
        for layer in layers:
            layer.numpy()[:] = rng.uniform(-1, 1, layer.shape) / (len(layer) - 1) ** 0.5
        self.sync_target()
        self.updates = 0
        self.batch = self.online_pass(batch)
        # The loss's gradient in each layer's input, and in its output, which is the next input without the ones.
        entering, last = [torch.zeros_like(value) for value in self.batch.inputs[1:]], _zeros(batch, outputs)
        leaving = [*(each[:, :-1] for each in entering), last]
        self.error = last.numpy()
        self._backward = [
            (error, layer.T, earlier, earlier.numpy(), value.numpy())
            for error, layer, earlier, value in zip(leaving[1:], layers[1:], entering, self.batch.inputs[1:])
        ][::-1]
        self._gradients = list(zip([value.T for value in self.batch.inputs], leaving, self.layers(self._gradient)))

    def layers(self, flat: torch.Tensor) -> list[torch.Tensor]:
        """Each layer as `[input, output]` with a last row of biases, as views of one flat tensor."""
        blocks = flat.split([(before + 1) * after for before, after in pairwise(self._sizes)])
        return [block.view(-1, after) for block, after in zip(blocks, self._sizes[1:])]

    def online_pass(self, rows: int) -> Pass:
        return Pass(self.layers(self.weights), rows)

    def target_pass(self, rows: int) -> Pass:
        return Pass(self.layers(self.target), rows)

    def sync_target(self) -> None:
        self.target.copy_(self.weights)

    def descend(self, learning_rate: float) -> None:
        """One step of Adam. `batch` has been run, and `error` holds the loss's gradient in its outputs."""
        for error, layer, earlier, earlier_view, value_view in self._backward:
            torch.mm(error, layer, out=earlier)
            earlier_view *= value_view > 0
        for value, error, gradient in self._gradients:
            torch.mm(value, error, out=gradient)
        self.updates += 1
        gradient, unbias = self._gradient, (1 - BETAS[1] ** self.updates) ** 0.5
        self._mean.lerp_(gradient, 1 - BETAS[0])
        self._square.lerp_(gradient.mul_(gradient), 1 - BETAS[1])
        torch.sqrt(self._square, out=self._scratch).numpy().__iadd__(EPSILON * unbias)
        self.weights.addcdiv_(self._mean, self._scratch, value=-learning_rate * unbias / (1 - BETAS[0] ** self.updates))
        if self.updates % 100 == 0:  # the moments of idle units decay into denormals, which are slow
            for moment in (self._mean, self._square):
                moment[moment.abs() < 1e-30] = 0

    def _tensors(self) -> dict[str, torch.Tensor]:
        return {"weights": self.weights, "target": self.target, "adam_mean": self._mean, "adam_square": self._square}

    def state(self) -> dict[str, Array]:
        return {name: tensor.numpy() for name, tensor in self._tensors().items()} | {"updates": np.array(self.updates)}

    def restore(self, arrays: dict[str, Array]) -> None:
        for name, tensor in self._tensors().items():
            if arrays[name].shape != tensor.shape or not np.isfinite(arrays[name]).all():
                raise ValueError(f"{name} should be {len(tensor)} finite numbers")
            tensor.numpy()[:] = arrays[name]
        self.updates = int(arrays["updates"])

    def close(self) -> None:
        torch.set_num_threads(self._threads)


class Replay:
    """The latest transitions, one to a row."""

    def __init__(self, capacity: int, width: int, rng: np.random.Generator) -> None:
        self._rows, self._rng = np.zeros((capacity, width), np.float32), rng
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, len(self._rows))

    def add(self, row: Array | list[float]) -> None:
        self._rows[self._added % len(self._rows)] = row
        self._added += 1

    def sample(self, count: int) -> Array:
        return self._rows.take((self._rng.random(count) * len(self)).astype(np.intp), 0)

    def state(self) -> dict[str, Array]:
        return {"replay": self._rows[: len(self)], "replay_added": np.array(self._added)}

    def restore(self, arrays: dict[str, Array]) -> None:
        kept = arrays["replay"][: len(self._rows)]
        self._rows[: len(kept)] = kept
        self._added = int(arrays["replay_added"]) if len(kept) == len(self._rows) else len(kept)
