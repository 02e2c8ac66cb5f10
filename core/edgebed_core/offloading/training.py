"""Training on one shard. A client and the server run this same code, so who trains changes no bit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from safetensors.torch import save
from torch import nn

from edgebed_core.errors import BadInput, describe
from edgebed_core.offloading.datasets import Dataset, load_dataset
from edgebed_core.offloading.weights import Weights
from edgebed_core.plugins import load_plugin
from edgebed_core.settings import Training
from edgebed_core.streams import derive


@contextmanager
def repeatable(seed: int | None = None, gradients: bool = True) -> Iterator[None]:
    """Run torch as a fresh process with one thread would, and then put the caller's settings back."""
    threads, state, dtype = torch.get_num_threads(), torch.get_rng_state(), torch.get_default_dtype()
    try:
        torch.set_num_threads(1)
        torch.set_default_dtype(torch.float32)
        if seed is not None:
            torch.default_generator.manual_seed(seed)
        with torch.set_grad_enabled(gradients):
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_rng_state(state)
        torch.set_default_dtype(dtype)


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
            self.weights = Weights(self.model)
        except Exception as error:
            raise BadInput(
                f"federated.model cannot take a sample of shape {sample.shape[1:]}: {describe(error)}"
            ) from error
        if len(shape) != 2 or shape[1] < classes:
            raise BadInput(
                f"federated.model must give a score for each of {classes} classes; its output has shape {shape}"
            )
        self._parameters: list[torch.Tensor] = [each for each in self.model.parameters() if each.requires_grad]
        if not self._parameters:
            raise BadInput("federated.model has no parameter to train")
        self.flops_per_sample = 3 * forward_flops  # the backward pass costs twice the forward

    def _perceptron(self, features: int, classes: int) -> nn.Module:
        hidden = self._settings.hidden
        return nn.Sequential(nn.Flatten(), nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, classes))

    def train(self, weights: bytes, samples: dict[str, torch.Tensor], client: int, step: int) -> bytes:
        """The weights after training from `weights`, which if empty are the initial ones."""
        self.weights.load(weights or self.weights.initial)
        self._descend(samples["x"], samples["y"], derive(self._seed, "train", client, step))
        return self.weights.save()

    def _descend(self, x: torch.Tensor, y: torch.Tensor, seed: int) -> None:
        """Plain SGD."""
        settings, model, parameters = self._settings, self.model, self._parameters
        if not model.training:
            model.train()
        with repeatable(seed):
            for _ in range(settings.epochs):
                for batch in torch.randperm(len(y)).tensor_split(-(-len(y) // settings.batch_size)):
                    loss = nn.functional.cross_entropy(model(x.index_select(0, batch)), y.index_select(0, batch))
                    gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
                    with torch.no_grad():
                        torch._foreach_add_(parameters, gradients, alpha=-settings.learning_rate)

    def accuracy(self, weights: bytes, x: torch.Tensor, y: torch.Tensor) -> float:
        self.weights.load(weights)
        if self.model.training:
            self.model.eval()
        with repeatable(gradients=False):
            guesses = torch.cat([self.model(batch).argmax(1) for batch in x.split(1024)])
        return int((guesses == y).sum()) / len(y)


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
        return self._trainer.train(weights, self._tensors, self._client, step) if self.samples else b""
