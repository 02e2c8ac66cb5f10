"""Federated averaging, and the test of its result."""

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from edgebed_core.offloading.datasets import load_dataset
from edgebed_core.offloading.training import Trainer, one_thread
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
        weights = weights or self._trainer.initial
        model = load(weights)
        total = {name: torch.zeros_like(tensor, dtype=torch.float64) for name, tensor in model.items()}
        samples, rejected = 0, []
        for job in sorted(jobs):  # by client, so that the sum has one order
            update = self._update(job, weights, step, model)
            if isinstance(update, str):
                rejected.append((job.client, update))
                continue
            samples += job.samples
            for name, tensor in update.items():
                total[name].add_(tensor, alpha=job.samples)
        if samples:
            weights = save({name: (total[name] / samples).to(tensor.dtype) for name, tensor in model.items()})
        return weights, self._accuracy(weights), tuple(rejected)

    def _update(
        self, job: Job, weights: bytes, step: int, like: dict[str, torch.Tensor]
    ) -> dict[str, torch.Tensor] | str:
        if not job.samples:
            return "empty shard"
        try:
            update = load(self._trainer.train(weights, job.payload, job.client, step) if job.cpu_units else job.payload)
        except (SafetensorError, KeyError):
            return "unreadable update"
        if update.keys() != like.keys() or any(update[name].shape != like[name].shape for name in like):
            return "update of the wrong shape"
        return update if all(tensor.isfinite().all() for tensor in update.values()) else "non-finite update"

    def _accuracy(self, weights: bytes) -> float:
        model = self._trainer.model
        model.load_state_dict(load(weights))
        model.eval()
        with one_thread(), torch.no_grad():
            guesses = torch.cat([model(batch).argmax(1) for batch in self._x.split(1024)])
        return int((guesses == self._y).sum()) / len(self._y)
