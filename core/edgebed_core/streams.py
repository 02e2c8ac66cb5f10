"""One random stream for each (seed, purpose, entity), so that no draw depends on any other."""

import hashlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from edgebed_core.arrays import Array


def derive(seed: int, *labels: str | int) -> int:
    """A seed from which `seed` cannot be worked back, other than by guessing it."""
    text = "/".join(map(str, (seed, *labels)))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little") >> 1


def stream(seed: int, *labels: str | int) -> np.random.Generator:
    return np.random.default_rng(derive(seed, *labels))


def ue_streams(seeds: Sequence[int], ues: int, purpose: str) -> list[np.random.Generator]:
    """A stream for each row of a batch. Row `ue * runs + run` is that UE in that run."""
    return [stream(seed, purpose, ue) for ue in range(ues) for seed in seeds]


class Draws:
    """A slot's draws for many entities, as `[entity, *shape]`, fetched a block ahead.

    Each entity reads its own stream in order, so neither the block's length nor the other
    entities change what it gets.
    """

    def __init__(
        self,
        streams: Sequence[np.random.Generator],
        shape: tuple[int, ...],
        law: Callable[..., Array] = np.random.Generator.random,
    ) -> None:
        self._streams, self._law = streams, law
        slots = int(np.clip(1_000_000 // (len(streams) * np.prod(shape, dtype=int)), 1, 256))
        self._shape = (slots, *shape)
        self._block: Iterator[Array] = iter(())

    def block(self) -> Array:
        """The next slots' draws, as `[slot, entity, *shape]`."""
        return np.stack([self._law(each, size=self._shape) for each in self._streams], axis=1)

    def next(self) -> Array:
        drawn = next(self._block, None)
        if drawn is None:
            self._block = iter(self.block())
            return next(self._block)
        return drawn
