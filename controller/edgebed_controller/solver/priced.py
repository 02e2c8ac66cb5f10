"""Choose who offloads when training locally has a price, and say what each client's local round is worth."""

import copy

import numpy as np

from edgebed_controller.problem import Allocation, Round
from edgebed_controller.solver import split
from edgebed_controller.solver.menu import Menu, fits_menu
from edgebed_core.arrays import Array
from edgebed_core.scenario.offloading import Offloading

THRESHOLDS = 6  # local times tried as the slowest that may stay local
SHORTLIST = 4  # estimated sets that are then solved exactly


def estimated_s(round: Round, offload: Array) -> Array:
    """The objective of each `offload[set, client]` if units could be divided freely."""
    settings = round.settings
    band_s, cpu_s = round.upload_s / settings.bandwidth_units, round.server_s / settings.cpu_units
    local_s = round.unaided_s * ~offload
    if settings.objective == "sum":
        return (offload * band_s**0.5).sum(1) ** 2 + (offload * cpu_s**0.5).sum(1) ** 2 + local_s.sum(1)
    # All finish together, at the larger eigenvalue of [[band, both], [both, cpu]].
    band, cpu, both = ((offload * each).sum(1) for each in (band_s, cpu_s, (band_s * cpu_s) ** 0.5))
    return np.maximum((band + cpu) / 2 + np.hypot((band - cpu) / 2, both), local_s.max(1))


class PricedChoice:
    """Tries every set of offloaders if there are few, and otherwise a greedy family of them."""

    def __init__(self, settings: Offloading) -> None:
        self._menu = Menu(settings) if fits_menu(settings) else None
        self._room = min(settings.bandwidth_units, settings.cpu_units)

    def choose(self, round: Round, price_s: Array) -> tuple[Allocation, Array]:
        """The allocation with the least objective plus the prices of those that stay local.

        Also returns how much that total falls when each client stays local, its own price aside.
        """
        # A flat battery counts as a price, so that its owner still learns what a local round would have been worth.
        round, price_s = copy.copy(round), np.where(round.local_j > round.battery_j, round.deadline_s, price_s)
        round.unaided_s = np.minimum(round.local_s, round.deadline_s)
        if self._menu:
            offload, objective_s = self._menu.offload, self._menu.objectives_s(round)
        else:
            offload = self._family(round, price_s)
            best = offload[self._priced(round, offload, price_s).argmin()]
            offload = np.concatenate([offload, best ^ np.eye(len(best), dtype=bool)])
            objective_s = self._priced(round, offload, np.zeros_like(price_s))
        charge_s = (price_s * ~offload).sum(1)
        total_s = objective_s + charge_s
        sent_s, kept_s = (np.where(flags, total_s[:, None], np.inf).min(0) for flags in (offload, ~offload))
        worth_s = np.clip(sent_s - kept_s + price_s, -round.deadline_s, round.deadline_s)

        shortlist = total_s.argsort(kind="stable")[: 1 if self._menu or round.training else SHORTLIST]
        allocations = [split(round, offload[at]) for at in shortlist]
        exact_s = [round.objective_s(*each) + charge_s[at] for each, at in zip(allocations, shortlist)]
        return allocations[int(np.argmin(exact_s))], worth_s

    def _priced(self, round: Round, offload: Array, price_s: Array) -> Array:
        crowding_s = round.deadline_s * np.maximum(offload.sum(1) - self._room, 0)
        return estimated_s(round, offload) + crowding_s + (price_s * ~offload).sum(1)

    def _family(self, round: Round, price_s: Array) -> Array:
        """Sets that keep the first k clients local, in order of how cheaply each relieves the band and server."""
        settings = round.settings
        load_s = round.upload_s / settings.bandwidth_units + round.server_s / settings.cpu_units + 1e-300
        if settings.objective == "sum":
            ranks = [((price_s + round.unaided_s) / load_s**0.5).argsort(kind="stable").argsort()]
        else:
            limits_s = np.unique(np.quantile(round.unaided_s, np.linspace(0, 1, THRESHOLDS), method="lower"))
            ranks = [np.lexsort((-load_s, price_s / load_s, round.unaided_s > each)).argsort() for each in limits_s]
        kept = np.arange(len(load_s) + 1)[:, None]
        return np.unique(np.concatenate([rank >= kept for rank in ranks]) & round.online, axis=0)
