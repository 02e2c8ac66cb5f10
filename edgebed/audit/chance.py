"""Control what a role may draw on besides its seed: the system's entropy, the clock and addresses in memory."""

import gc
import os
import random
import time
from itertools import count
from typing import Any

import numpy as np

_CLOCKS = ("time", "monotonic", "perf_counter", "process_time")
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_clutter: list[Any] = []


def stir() -> None:
    """Make this process unlike its siblings, which were forked from the same parent within the same second."""
    shift_s, true_ns = random.SystemRandom().uniform(0, 86_400), time.time_ns
    _patch(time, time=lambda: true_ns() / 1e9 + shift_s, time_ns=lambda: true_ns() + int(shift_s * 1e9))
    _clutter.extend(bytes(size) for size, many in zip(range(2, 480, 16), os.urandom(30)) for _ in range(many))
    _clutter.extend(object() for _ in range(os.urandom(1)[0]))


class HeldChance:
    """Entropy, clocks and generators that give the same in every process. Make it before importing a plug-in."""

    def __init__(self) -> None:
        self._entropy, self._ticks = random.Random(0), count()
        self._generators: list[Any] = []
        seed = random.Random.seed

        def seed_repeatably(generator: random.Random, a: Any = None, version: int = 2) -> None:
            seed(generator, self._entropy.getrandbits(64) if a is None else a, version)

        _patch(random.Random, seed=seed_repeatably)
        _patch(random, _urandom=self._entropy.randbytes)
        _patch(os, urandom=self._entropy.randbytes)
        _patch(time, **dict.fromkeys(_CLOCKS, lambda: self._now_ns() / 1e9))
        _patch(time, **{f"{name}_ns": self._now_ns for name in _CLOCKS})

    def _now_ns(self) -> int:
        return 1_700_000_000 * 10**9 + next(self._ticks) * 1_000_003

    def set_to(self, moment: int) -> None:
        """What is drawn next depends on `moment` alone, so that roles learn nothing by sharing a generator."""
        self._ticks = count(moment * 10_000)
        self._generators += [each for each in gc.get_objects() if issubclass(type(each), _GENERATORS)]
        gc.freeze()  # the next search meets only newer objects
        for each in self._generators:
            if isinstance(each, np.random.Generator):
                each.bit_generator.state = type(each.bit_generator)(moment).state
            else:
                each.seed(moment)


def _patch(owner: Any, **replacements: Any) -> None:
    for name, replacement in replacements.items():
        setattr(owner, name, replacement)
