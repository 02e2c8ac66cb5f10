"""Federated averaging, and the test of its result."""

from math import isfinite

import torch
from safetensors import SafetensorError
from safetensors.torch import load

from edgebed_core.offloading.datasets import load_dataset
from edgebed_core.offloading.training import Trainer
from edgebed_core.settings import Training
from edgebed_core.wire.messages import Job


class Federation:
    def __init__(self, training: Training) -> None:
        data = load_dataset(training)
        self._trainer = Trainer(training, data)
        self._totals = [torch.zeros_like(run, dtype=torch.float64) for run in self._trainer.weights.runs]
        self._x, self._y = torch.from_numpy(data.x_test), torch.from_numpy(data.y_test)

    def next_model(
        self, weights: bytes, jobs: list[Job], step: int
    ) -> tuple[bytes, float, tuple[tuple[int, str], ...]]:
        """The mean of the usable updates by sample count, its test accuracy, and who was left out and why."""
        files = self._trainer.weights
        weights = weights or files.initial
        totals = [total.zero_() for total in self._totals]
        samples, rejected = 0, []
        for job in sorted(jobs):  # by client, so that the sum has one order
            if problem := self._stage(job, weights, step):
                rejected.append((job.client, problem))
                continue
            samples += job.samples
            for total, run in zip(totals, files.runs):
                total.add_(run, alpha=job.samples)
        if samples:
            for total, run in zip(totals, files.runs):
                run.copy_(total.div_(samples))
            weights = files.staged()
        return weights, self._trainer.accuracy(weights, self._x, self._y), tuple(rejected)

    def _stage(self, job: Job, weights: bytes, step: int) -> str | None:
        """Stage a client's update, training for it if it offloaded. Returns what is wrong, if anything."""
        if not job.samples:
            return "empty shard"
        files = self._trainer.weights
        try:
            update = self._trainer.train(weights, load(job.payload), job.client, step) if job.cpu_units else job.payload
        except (SafetensorError, KeyError):
            return "unreadable shard"
        if not files.fits(update):
            return "unreadable update"
        files.stage(update)
        return None if all(isfinite(run.sum(dtype=torch.float64).item()) for run in files.runs) else "non-finite update"
