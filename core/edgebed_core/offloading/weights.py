"""A model's weights: as a safetensors file, which is how they travel, and their federated average."""

from collections.abc import Iterable

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

Weights = dict[str, torch.Tensor]


class Unusable(Exception):
    """A client's update is left out of a round. The text says why."""


def to_bytes(weights: Weights) -> bytes:
    # Tied weights share their memory, which safetensors refuses.
    return save({name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in weights.items()})


def read_update(file: bytes, model: Weights) -> Weights:
    """The weights in a client's file, if they are finite and fit `model`."""
    try:
        update = load(file)
    except SafetensorError:
        raise Unusable("unreadable update") from None
    if update.keys() != model.keys() or any(update[name].shape != model[name].shape for name in model):
        raise Unusable("unreadable update")
    if not all(tensor.isfinite().all() for tensor in update.values()):
        raise Unusable("non-finite update")
    return update


def federated_average(updates: Iterable[tuple[Weights, int]], model: Weights) -> Weights | None:
    """The mean of the updates by their sample counts, or None without any. It holds one update at a time."""
    totals = {name: torch.zeros_like(tensor, dtype=torch.float64) for name, tensor in model.items()}
    all_samples = 0
    for update, samples in updates:
        all_samples += samples
        for name, total in totals.items():
            total.add_(update[name], alpha=samples)
    if not all_samples:
        return None
    return {name: (total / all_samples).to(model[name].dtype) for name, total in totals.items()}
