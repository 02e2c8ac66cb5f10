"""Training on one shard. A client and the server run this same code, so who trains changes no bit."""

from math import ceil
from typing import Any

import torch
from safetensors.torch import load, save
from torch import nn

from edgebed_core.errors import BadInput, describe
from edgebed_core.offloading.datasets import Dataset, load_dataset
from edgebed_core.offloading.repeatable import repeatable
from edgebed_core.offloading.weights import Unusable, Weights, to_bytes
from edgebed_core.plugins import load_plugin
from edgebed_core.settings import Training
from edgebed_core.streams import derive

MAX_ROUND_BYTES = 2_000_000_000  # the model's size times the clients, as a round holds an update from each


def _try_out(model: nn.Module, sample: torch.Tensor) -> tuple[tuple[int, ...], int]:
    """The shape of the output for one sample, and the floating-point operations that it takes.

    Each use of a weight is a multiplication and an addition. Linear and convolution layers use
    theirs once for each position of the output; any other weight counts once.
    """
    uses = sum(weights.numel() for weights in model.parameters())

    def count(layer: Any, _: Any, output: torch.Tensor) -> None:
        nonlocal uses
        uses += (output.numel() // len(layer.weight) - 1) * layer.weight.numel()

    kinds = nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d
    hooks = [layer.register_forward_hook(count) for layer in model.modules() if isinstance(layer, kinds)]
    with torch.no_grad():
        shape = tuple(model.eval()(sample).shape)
    for hook in hooks:
        hook.remove()
    return shape, 2 * uses


class Trainer:
    def __init__(self, training: Training, data: Dataset) -> None:
        self._seed, self._settings = training.seed, training.federated
        classes = int(max(data.y.max(initial=0), data.y_test.max())) + 1
        make = self._settings.model and load_plugin(self._settings.model, "models")
        sample = torch.from_numpy(data.x_test[:1])
        try:
            with repeatable(derive(self._seed, "model")):
                self.model: nn.Module = make() if make else self._perceptron(sample.numel(), classes)
                shape, forward_flops = _try_out(self.model, sample)
            self.initial: Weights = {name: tensor.clone() for name, tensor in self.model.state_dict().items()}
        except Exception as error:
            raise BadInput(
                f"federated.model cannot take a sample of shape {sample.shape[1:]}: {describe(error)}"
            ) from error
        if len(shape) != 2 or shape[1] < classes:
            raise BadInput(
                f"federated.model must give a score for each of {classes} classes; its output has shape {shape}"
            )
        if not any(parameter.requires_grad for parameter in self.model.parameters()):
            raise BadInput("federated.model has no parameter to train")
        size = sum(tensor.nbytes for tensor in self.initial.values())
        if size * training.clients > MAX_ROUND_BYTES:
            raise BadInput(
                f"the federated model has {size:,} bytes and there are {training.clients} clients; "
                f"the limit on their product is {MAX_ROUND_BYTES:,}"
            )
        # Plain SGD has no state, so one optimiser serves every client and round.
        self._optimizer = torch.optim.SGD(self.model.parameters(), self._settings.learning_rate)
        self.flops_per_sample = 3 * forward_flops  # the backward pass costs twice the forward

    def _perceptron(self, features: int, classes: int) -> nn.Module:
        hidden = self._settings.hidden
        return nn.Sequential(nn.Flatten(), nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, classes))

    def train(self, weights: Weights, samples: dict[str, torch.Tensor], client: int, step: int) -> bytes:
        """The weights after training from `weights`. Raises `Unusable` if the model cannot learn from this shard."""
        x, y, settings = samples["x"], samples["y"], self._settings
        self.model.load_state_dict(weights)
        self.model.train()
        with repeatable(derive(self._seed, "train", client, step)):
            for _ in range(settings.epochs):
                for batch in torch.randperm(len(y)).tensor_split(ceil(len(y) / settings.batch_size)):
                    self._descend(x[batch], y[batch])
        return to_bytes(self.model.state_dict())

    def _descend(self, x: torch.Tensor, y: torch.Tensor) -> None:
        try:
            scores = self.model(x)
        except ValueError:
            if len(y) == 1:  # batch normalisation needs two
                raise Unusable("the model cannot train on a batch of one sample") from None
            raise
        self._optimizer.zero_grad()
        nn.functional.cross_entropy(scores, y).backward()
        self._optimizer.step()

    def accuracy(self, weights: Weights, x: torch.Tensor, y: torch.Tensor) -> float:
        self.model.load_state_dict(weights)
        self.model.eval()
        with repeatable(derive(self._seed, "test"), gradients=False):
            best = [self.model(batch).max(1) for batch in x.split(1024)]
        scores, guesses = (torch.cat(parts) for parts in zip(*best))
        return int(((guesses == y) & ~scores.isnan()).sum()) / len(y)


class Shard:
    """One client's samples. It keeps no others."""

    def __init__(self, training: Training, client: int) -> None:
        data = load_dataset(training)
        x, y = data.x[data.owner == client], data.y[data.owner == client]
        self._trainer, self._client = Trainer(training, data), client
        self.samples = len(y)
        self._tensors = {"x": torch.from_numpy(x), "y": torch.from_numpy(y)}
        self.packed = save(self._tensors) if self.samples else b""
        self.bits = 8.0 * (x.nbytes + y.nbytes)
        flops = self._trainer.flops_per_sample * self.samples * training.federated.epochs
        self.cycles = flops * training.federated.cycles_per_flop

    def train(self, weights: bytes, step: int) -> bytes:
        start = load(weights) if weights else self._trainer.initial
        try:
            return self._trainer.train(start, self._tensors, self._client, step) if self.samples else b""
        except Unusable:
            return b""
