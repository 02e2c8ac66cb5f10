"""The federation's model: its averaging, and its test."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load

from edgebed_core.offloading.datasets import load_dataset
from edgebed_core.offloading.settings import Training
from edgebed_core.offloading.training import Trainer
from edgebed_core.offloading.weights import Unusable, Weights, federated_average, read_update, to_bytes


class Federation:
    def __init__(self, training: Training) -> None:
        data = load_dataset(training)
        self._trainer = Trainer(training, data)
        self._x, self._y = torch.from_numpy(data.x_test), torch.from_numpy(data.y_test)
        self.model = self._trainer.initial

    def resume(self, weights: bytes) -> None:
        self.model = self._trainer.weights_from(weights)

    def average(self, deliveries: Sequence[Any], round: int) -> dict[int, str]:
        """Make the model the mean of the usable rows of `Delivery`. Returns who was left out, and why."""
        left_out = {}

        def usable() -> Iterator[tuple[Weights, int]]:
            for delivery in deliveries:  # they come in the clients' order, so the sum has one result
                try:
                    yield self._update(delivery, round), delivery.samples
                except Unusable as reason:
                    left_out[delivery.sender] = str(reason)

        self.model = federated_average(usable(), self.model) or self.model
        return left_out

    def accuracy(self) -> float:
        return self._trainer.accuracy(self.model, self._x, self._y)

    def to_bytes(self) -> bytes:
        return to_bytes(self.model)

    def _update(self, delivery: Any, round: int) -> Weights:
        """A client's update, training for it if it offloaded."""
        if delivery.problem:
            raise Unusable(delivery.problem)
        if not delivery.cpu_units:
            return read_update(delivery.payload, self.model)
        try:
            shard = load(delivery.payload)
            x, y = shard["x"], shard["y"]
        except (SafetensorError, KeyError):
            raise Unusable("unreadable shard") from None
        return read_update(self._trainer.train(self.model, x, y, delivery.sender, round), self.model)
