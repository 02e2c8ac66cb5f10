"""Federated averaging, and the test of its result."""

from collections.abc import Iterator

import torch
from safetensors import SafetensorError
from safetensors.torch import load

from edgebed_core.offloading.datasets import load_dataset
from edgebed_core.offloading.training import Trainer
from edgebed_core.offloading.weights import Unusable, Weights, federated_average, read_update, to_bytes
from edgebed_core.settings import Training
from edgebed_core.wire.messages import Job


class Federation:
    def __init__(self, training: Training) -> None:
        data = load_dataset(training)
        self._trainer = Trainer(training, data)
        self._x, self._y = torch.from_numpy(data.x_test), torch.from_numpy(data.y_test)

    def next_model(
        self, weights: bytes, jobs: list[Job], step: int
    ) -> tuple[bytes, float, tuple[tuple[int, str], ...]]:
        """The mean of the usable updates by sample count, its test accuracy, and who was left out and why."""
        model = load(weights) if weights else self._trainer.initial
        rejected = []

        def usable() -> Iterator[tuple[Weights, int]]:
            for job in sorted(jobs):  # by client, so that the sum has one order
                try:
                    yield self._update(job, model, step), job.samples
                except Unusable as reason:
                    rejected.append((job.client, str(reason)))

        model = federated_average(usable(), model) or model
        return to_bytes(model), self._trainer.accuracy(model, self._x, self._y), tuple(rejected)

    def _update(self, job: Job, model: Weights, step: int) -> Weights:
        """A client's update, training for it if it offloaded."""
        if not job.samples:
            raise Unusable("empty shard")
        if not job.cpu_units:
            return read_update(job.payload, model)
        try:
            return read_update(self._trainer.train(model, load(job.payload), job.client, step), model)
        except (SafetensorError, KeyError):
            raise Unusable("unreadable shard") from None
