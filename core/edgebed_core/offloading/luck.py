"""The rounds in which a client goes offline or straggles."""

from typing import NamedTuple

import numpy as np

from edgebed_core.scenario.offloading import Offloading
from edgebed_core.streams import stream


class Luck(NamedTuple):
    """An entry for each round of an episode."""

    online: list[bool]
    slowdown: list[float]  # of its own CPU


def draw_luck(settings: Offloading, client_seed: int, phase: str, episode: int) -> Luck:
    offline, straggle = stream(client_seed, phase, episode).random((settings.rounds, 2)).T
    slowdown = np.where(straggle < settings.straggle_probability, settings.straggle_factor, 1.0)
    return Luck((offline >= settings.offline_probability).tolist(), slowdown.tolist())
