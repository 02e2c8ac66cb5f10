"""A state of Python's, NumPy's and torch's global generators for each user of them.

Ordinary code draws from these for dropout, sampling and initial weights. With a state of its own, a
plug-in gets the same draws whether or not others share its process:

    with callers_generators_kept():
        for plugin, generators in zip(plugins, own_generators):
            with generators:
                plugin.act()
"""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, ClassVar

import numpy as np
import wrapt
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from edgebed_core.streams import derive

_IN_USE = threading.RLock()  # the generators are one for all threads


class OwnGenerators:
    """Inside `with`, the global generators go on from where this owner left them."""

    torch: ClassVar[Any] = None  # torch's CPU generator, once someone has imported torch
    current: ClassVar["OwnGenerators | None"] = None

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._numpy = np.random.MT19937(derive(seed, "numpy"))
        self._torch_state = None
        self._keep_python(random.Random(derive(seed, "python")))

    def __enter__(self) -> None:
        OwnGenerators.current = self
        random.setstate(self._python_state)
        set_bit_generator(self._numpy)
        if self.torch is not None:
            self.load_torch()

    def __exit__(self, *_: object) -> None:
        OwnGenerators.current = None
        if self._python_was_used():
            self._keep_python(random)
        if self.torch is not None:
            self._torch_state = self.torch.get_state()

    def load_torch(self) -> None:
        if self._torch_state is None:
            self.torch.manual_seed(derive(self._seed, "torch"))
        else:
            self.torch.set_state(self._torch_state)

    def _keep_python(self, generator: Any) -> None:
        self._python_state = generator.getstate()
        self._next_bits = generator.getrandbits(64)

    def _python_was_used(self) -> bool:
        """Copying the state out takes longer than a small plug-in does, so it is done only after a draw."""
        _version, _words, spare_gaussian = self._python_state  # `gauss` can take the spare without drawing
        return spare_gaussian is not None or random.getrandbits(64) != self._next_bits


@contextmanager
def callers_generators_kept() -> Iterator[None]:
    """Put the global generators back as they were."""
    with _IN_USE:
        owner, python_state = OwnGenerators.current, random.getstate()
        numpy, numpy_state = get_bit_generator(), np.random.get_state(legacy=False)
        torch_state = None if OwnGenerators.torch is None else OwnGenerators.torch.get_state()
        try:
            yield
        finally:
            OwnGenerators.current = owner
            random.setstate(python_state)
            set_bit_generator(numpy)
            if numpy_state["has_gauss"]:  # changing the bit generator drops the spare Gaussian
                np.random.set_state(numpy_state)
            if torch_state is not None:
                OwnGenerators.torch.set_state(torch_state)
            elif owner is not None and OwnGenerators.torch is not None:
                owner.load_torch()


@wrapt.when_imported("torch")
def _take_up_torch(torch: ModuleType) -> None:
    """A plug-in may import torch in the middle of a call, and draw from it in the next line."""
    OwnGenerators.torch = torch.default_generator
    if OwnGenerators.current is not None:
        OwnGenerators.current.load_torch()
