"""The policies by name, and those that learn nothing.

A policy is built as `Policy(settings, rng)`. Its `decide(round)` returns an `Allocation`, or a flag
for each client that should offload. One that has `learn(round, delays_s, batteries_j)` is trained.
"""

from pkgutil import resolve_name
from typing import Any

import numpy as np

from edgebed_controller.checkpoint import read_checkpoint
from edgebed_controller.problem import Allocation, Round
from edgebed_controller.solver import solve
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.offloading.registry import POLICIES
from edgebed_core.plugins import load_plugin
from edgebed_core.scenario.offloading import Offloading


class _Fixed:
    def __init__(self, settings: Offloading, rng: np.random.Generator) -> None:
        self.settings, self.rng = settings, rng


class Exact(_Fixed):
    def decide(self, round: Round) -> Allocation:
        return solve(round)


class LocalOnly(_Fixed):
    def decide(self, round: Round) -> Array:
        return np.zeros_like(round.online)


class OffloadOnly(_Fixed):
    def decide(self, round: Round) -> Array:
        return round.online


class Random(_Fixed):
    """A coin for each client, and all the units cut at random among those that offload."""

    def decide(self, round: Round) -> Allocation:
        settings = self.settings
        heads = round.online & (self.rng.random(settings.clients) < 0.5)
        chosen = self.rng.permutation(np.flatnonzero(heads))[: min(settings.bandwidth_units, settings.cpu_units)]
        units = np.zeros((2, settings.clients), int)
        if len(chosen):
            units[0, chosen] = self._cut(settings.bandwidth_units, len(chosen))
            units[1, chosen] = self._cut(settings.cpu_units, len(chosen))
        return Allocation(*units.tolist())

    def _cut(self, total: int, parts: int) -> Array:
        cuts = np.sort(self.rng.permutation(total - 1)[: parts - 1] + 1)
        return np.diff(cuts, prepend=0, append=total)


def policy_class(name: str) -> Any:
    if name not in POLICIES:
        return load_plugin(name, "policies")
    return resolve_name(POLICIES[name].home)


def check_policy(settings: Offloading) -> None:
    """Refuse a policy that cannot run as the scenario asks. This loads a plug-in, but not torch."""
    name = settings.policy
    if name in POLICIES:
        learns = restores = POLICIES[name].learns
    else:
        kind = policy_class(name)
        if not hasattr(kind, "decide"):
            raise BadInput(f"{name} has no method decide")
        learns, restores = hasattr(kind, "learn"), hasattr(kind, "restore")
    if learns and not settings.episodes and not settings.checkpoint:
        raise BadInput(f"with offloading.episodes = 0, {name} would be evaluated untrained; set offloading.checkpoint")
    read_checkpoint(settings)
    if settings.checkpoint and not restores:
        raise BadInput(f"{name} has no method restore, so it cannot use offloading.checkpoint")
