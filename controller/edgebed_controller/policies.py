"""The policies by name, and those that learn nothing.

A policy is built as `Policy(settings, rng)`. Its `decide(round)` returns an `Allocation`, or a flag
for each client that should offload. One that has `learn(round, delays_s, batteries_j)` is trained.
"""

from importlib import import_module
from typing import Any

import numpy as np

from edgebed_controller.problem import Allocation, Round
from edgebed_controller.solver import solve
from edgebed_core.arrays import Array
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
        totals = self.settings.bandwidth_units, self.settings.cpu_units
        chosen = self.rng.permutation(np.flatnonzero(round.online & (self.rng.random(len(round.online)) < 0.5)))
        chosen, units = chosen[: min(totals)], np.zeros((2, len(round.online)), int)
        for given, total in zip(units, totals) if len(chosen) else ():
            cuts = np.sort(self.rng.permutation(total - 1)[: len(chosen) - 1] + 1)
            given[chosen] = np.diff(cuts, prepend=0, append=total)
        return Allocation(*units.tolist())


_FIXED = {"exact": Exact, "local-only": LocalOnly, "offload-only": OffloadOnly, "random": Random}
NETWORKS = {"dqn": ("paper", "PaperDqn"), "dqn-shared": ("shared", "SharedDqn")}


def policy_class(name: str) -> Any:
    if name in NETWORKS:
        module, kind = NETWORKS[name]
        return getattr(import_module(f"edgebed_controller.dqn.{module}"), kind)
    return _FIXED.get(name) or load_plugin(name, "policies")
