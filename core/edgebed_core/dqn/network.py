"""A Q-network, with its target copy and its optimiser."""

import copy
from collections.abc import Sequence
from itertools import pairwise
from math import isfinite
from typing import Any

import numpy as np
import torch
from torch import nn

from edgebed_core.arrays import Array
from edgebed_core.errors import RunFailed
from edgebed_core.offloading.repeatable import repeatable

OPTIMIZERS = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}


class Perceptron(nn.Module):
    """Q(s, a, w) of Chen et al., Eq. 13, for every action at once."""

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(inputs, outputs) for inputs, outputs in pairwise(sizes))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            x = layer(x).relu()
        return last(x)


class QNetwork:
    """`settings` gives `hidden`, `optimizer`, `learning_rate`, `log_every` and `log`. A user sets them in `table`."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        target_every: int,
        settings: Any,
        rng: np.random.Generator,
        table: str = "offloading",
    ) -> None:
        self._settings, self._target_every, self._table = settings, target_every, table
        self._threads = torch.get_num_threads()
        torch.set_num_threads(1)  # more are slower here, and would make the last bits depend on the host
        with repeatable(int(rng.integers(2**63))):
            self.online = Perceptron([inputs, *settings.hidden, outputs])
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self.optimizer = OPTIMIZERS[settings.optimizer](self.online.parameters(), settings.learning_rate, fused=True)
        self.updates = 0

    @torch.no_grad()
    def values(self, states: Array) -> Array:
        return self.online(torch.as_tensor(states, dtype=torch.float32)).numpy()

    def target_values(self, states: Array) -> Array:
        return self.target(torch.as_tensor(states, dtype=torch.float32)).numpy()

    def descend(self, loss: torch.Tensor, q_values: torch.Tensor) -> None:
        """One step of the optimiser on a loss that was computed from `q_values`."""
        if not isfinite(loss.item()):
            raise RunFailed(f"the DQN diverged after {self.updates} updates; lower {self._table}.learning_rate")
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        if self.updates % self._settings.log_every == 0:
            self._settings.log(loss=loss.item(), q_value=q_values.mean().item())
        self.updates += 1
        if self.updates % self._target_every == 0:
            self.target.load_state_dict(self.online.state_dict())

    def set_learning_rate(self, rate: float) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = rate

    def state(self) -> dict[str, Array]:
        """Arrays named like `online.layers.0.weight` and `adam.layers.0.weight.exp_avg`."""
        tensors = self.online.state_dict(prefix="online.") | self.target.state_dict(prefix="target.")
        for name, parameter in self.online.named_parameters():
            for key, tensor in self.optimizer.state[parameter].items():
                tensors[f"{self._settings.optimizer}.{name}.{key}"] = tensor
        return {name: tensor.numpy() for name, tensor in tensors.items()} | {"updates": np.array(self.updates)}

    def restore(self, arrays: dict[str, Array]) -> None:
        """If the checkpoint was trained with another optimiser, this one starts afresh."""
        self.online.load_state_dict(_tensors(arrays, "online."))
        self.target.load_state_dict(_tensors(arrays, "target."))
        for name, parameter in self.online.named_parameters():
            moments = _tensors(arrays, f"{self._settings.optimizer}.{name}.")
            # A fused optimiser does not check the shapes of its state.
            if any(key != "step" and moment.shape != parameter.shape for key, moment in moments.items()):
                raise ValueError(f"the optimiser's state for {name} has the wrong shape")
            self.optimizer.state[parameter] = moments
        self.updates = int(arrays["updates"])

    def close(self) -> None:
        torch.set_num_threads(self._threads)


def _tensors(arrays: dict[str, Array], prefix: str) -> dict[str, torch.Tensor]:
    found = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
    for name, array in found.items():
        if not np.isfinite(array).all():
            raise ValueError(f"{prefix}{name} is not finite")
    return {name: torch.tensor(array, dtype=torch.float32) for name, array in found.items()}
