"""Make torch give one result, whichever process runs it and whatever ran before."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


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
