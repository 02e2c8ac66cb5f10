"""Training on one shard. A client and the server run this same code, so who trains changes no bit."""

from collections.abc import Callable, Iterable
from math import ceil
from types import SimpleNamespace
from typing import Any

import torch
from safetensors.torch import load, save
from torch import nn

from edgebed_core.errors import BadInput, describe
from edgebed_core.offloading.datasets import Dataset, load_dataset
from edgebed_core.offloading.repeatable import repeatable
from edgebed_core.offloading.settings import Task, Training
from edgebed_core.offloading.weights import Unusable, Weights, to_bytes
from edgebed_core.plugins import load_plugin
from edgebed_core.streams import derive

MAX_ROUND_BYTES = 2_000_000_000  # the model's size times the clients, as a round holds an update from each


Log = Callable[..., None]


def plugin_settings(training: Training, log: Log) -> SimpleNamespace:
    """The `[federated]` table, as a trainer or an aggregator gets it."""
    return SimpleNamespace(**dict(training.federated), training=True, log=log)


def plugin_class(name: str | None, group: str, method: str) -> Any:
    kind = load_plugin(name, group) if name else None
    if kind and not hasattr(kind, method):
        raise BadInput(f"{name} has no method {method}")
    return kind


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
        self._parameters = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        if not self._parameters:
            raise BadInput("federated.model has no parameter to train")
        size = sum(tensor.nbytes for tensor in self.initial.values())
        if size * training.clients > MAX_ROUND_BYTES:
            raise BadInput(
                f"the federated model has {size:,} bytes and there are {training.clients} clients; "
                f"the limit on their product is {MAX_ROUND_BYTES:,}"
            )
        self._training, self.model_bits = training, 8.0 * size
        self._plugin = plugin_class(self._settings.trainer, "trainers", "step")
        self.flops_per_sample = 3 * forward_flops  # the backward pass costs twice the forward

    def _perceptron(self, features: int, classes: int) -> nn.Module:
        hidden = self._settings.hidden
        return nn.Sequential(nn.Flatten(), nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, classes))

    def weights_from(self, file: bytes) -> Weights:
        """An empty file stands for the initial weights, which every role can work out."""
        return load(file) if file else self.initial

    def train(self, weights: Weights, x: torch.Tensor, y: torch.Tensor, client: int, round: int, log: Log) -> bytes:
        """The weights after training from `weights`. Raises `Unusable` if the model cannot learn from this shard."""
        if not len(y):
            raise Unusable("empty shard")
        settings = self._settings
        self.model.load_state_dict(weights)
        self.model.train()
        with repeatable(derive(self._seed, "train", client, round)):
            # A plug-in starts afresh for each client and round, so that who trains changes no bit.
            step = (
                self._plugin(plugin_settings(self._training, log), self.model).step if self._plugin else self._descend
            )
            for _ in range(settings.epochs):
                for batch in torch.randperm(len(y)).tensor_split(ceil(len(y) / settings.batch_size)):
                    step(x[batch], y[batch])
        return to_bytes(self.model.state_dict())

    def _descend(self, x: torch.Tensor, y: torch.Tensor) -> None:
        """A step of plain SGD. `torch.optim` would add over a second to the start of every client."""
        try:
            scores = self.model(x)
        except ValueError:
            if len(y) == 1:  # batch normalisation needs two
                raise Unusable("the model cannot train on a batch of one sample") from None
            raise
        loss = nn.functional.cross_entropy(scores, y)
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        with torch.no_grad():
            for parameter, gradient in zip(self._parameters, gradients):
                parameter.sub_(gradient, alpha=self._settings.learning_rate)

    def accuracy(self, weights: Weights, x: torch.Tensor, y: torch.Tensor) -> float:
        self.model.load_state_dict(weights)
        self.model.eval()
        with repeatable(derive(self._seed, "test"), gradients=False):
            best = [self.model(batch).max(1) for batch in x.split(1024)]
        scores, guesses = (torch.cat(parts) for parts in zip(*best))
        return int(((guesses == y) & ~scores.isnan()).sum()) / len(y)


class Shard:
    """One client's samples. It keeps no others."""

    def __init__(self, training: Training, trainer: Trainer, data: Dataset, client: int) -> None:
        self._trainer, self._client, own = trainer, client, data.owner == client
        self._x, self._y = torch.from_numpy(data.x[own]), torch.from_numpy(data.y[own])
        self.samples, self.model_bits = len(self._y), trainer.model_bits
        flops = trainer.flops_per_sample * self.samples * training.federated.epochs
        self.task = Task(8.0 * (self._x.nbytes + self._y.nbytes), flops * training.federated.cycles_per_flop)

    def to_bytes(self) -> bytes:
        return save({"x": self._x, "y": self._y})

    def train(self, weights: bytes, round: int, log: Log) -> tuple[bytes, str]:
        """Its new weights, or the reason why it has none."""
        try:
            start = self._trainer.weights_from(weights)
            return self._trainer.train(start, self._x, self._y, self._client, round, log), ""
        except Unusable as reason:
            return b"", str(reason)


def load_shards(training: Training, clients: Iterable[int]) -> dict[int, Shard]:
    data = load_dataset(training)
    trainer = Trainer(training, data)
    return {client: Shard(training, trainer, data, client) for client in clients}
