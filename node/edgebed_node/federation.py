"""The federation's model: its averaging, and its test."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load

from edgebed_core.offloading.datasets import load_dataset
from edgebed_core.offloading.repeatable import repeatable
from edgebed_core.offloading.settings import Training
from edgebed_core.offloading.training import Log, Trainer, plugin_class, plugin_settings
from edgebed_core.offloading.weights import Unusable, Weights, federated_average, read_update, to_bytes
from edgebed_core.streams import derive


class Federation:
    def __init__(self, training: Training, log: Log = lambda **values: None) -> None:
        data = load_dataset(training)
        self._trainer = Trainer(training, data)
        self._x, self._y = torch.from_numpy(data.x_test), torch.from_numpy(data.y_test)
        self.model, self._log, self._seed = self._trainer.initial, log, training.seed
        aggregator = plugin_class(training.federated.aggregator, "aggregators", "aggregate")
        with repeatable(derive(self._seed, "aggregator")):
            self._aggregator = aggregator(plugin_settings(training, log)) if aggregator else None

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

        if self._aggregator is None:
            self.model = federated_average(usable(), self.model) or self.model
        elif updates := list(usable()):
            with repeatable(derive(self._seed, "aggregator", round), gradients=False):
                merged = self._aggregator.aggregate(self.model, updates)
            try:
                self.model = read_update(to_bytes(merged), self.model)
            except Unusable:
                raise ValueError(
                    "the aggregator must return finite weights with the model's names and shapes"
                ) from None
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
        return read_update(self._train(delivery.sender, delivery.payload, self.model, round), self.model)

    def train_for(self, client: int, shard: bytes, weights: bytes, round: int) -> tuple[bytes, str]:
        """A client's new weights, or the reason why it has none."""
        try:
            return self._train(client, shard, self._trainer.weights_from(weights), round), ""
        except Unusable as reason:
            return b"", str(reason)

    def _train(self, client: int, file: bytes, weights: Weights, round: int) -> bytes:
        try:
            shard = load(file)
            x, y = shard["x"], shard["y"]
        except (SafetensorError, KeyError):
            raise Unusable("unreadable shard") from None
        return self._trainer.train(weights, x, y, client, round, self._log)
