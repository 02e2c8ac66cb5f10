"""Node policies, each plain code for one node.

A policy is built as `Policy(settings, rng)`, and all its methods are optional:

    hear(slot, links)     what the node measured in this slot, as a list of `Heard`
    admit(work)           the share of new `Work` to take, or True or False; all of it by default
    schedule(queue)       the `Work` to compute now, or `{work: weight}` to share the CPU; the oldest by default
    receive(sender, data), send(slot)     notes from and to its neighbours

`schedule` gets the waiting work, oldest first, and is asked again whenever some arrives or is finished.
"""

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf, isfinite
from typing import Any, NamedTuple

import numpy as np

from edgebed_core.plugins import load_plugin
from edgebed_core.scenario.cooperation import NODE_POLICIES, Node


class PolicySettings(Node):
    """What a node's policy is told."""

    capacity_hz: float | None  # None is elastic
    slot_s: float
    bytes_per_slot: float


class Heard(NamedTuple):
    """One link to the node."""

    ue: int
    band: int
    power_w: float  # 0 for a pilot
    quality: float  # SINR for each watt
    bits: float


@dataclass(eq=False, slots=True)
class Work:
    """A policy reads it, and changes nothing in it."""

    ue: int
    bits: float
    cycles: float  # still to compute
    arrival_s: float  # at this node
    deadline_s: float = inf  # the model time at which it is dropped


class Fifo:
    """First in, first out, which is what a node does unless told otherwise."""

    def __init__(self, settings: PolicySettings, rng: np.random.Generator) -> None:
        self.settings = settings


class Shared(Fifo):
    """Equal shares for the UEs with work here, each first in, first out."""

    def schedule(self, queue: Sequence[Work]) -> dict[Work, float]:
        oldest = {work.ue: work for work in reversed(queue)}
        return dict.fromkeys(oldest.values(), 1.0)


class EarliestDeadline(Fifo):
    def schedule(self, queue: Sequence[Work]) -> Work:
        return min(queue, key=lambda work: work.deadline_s)


def policy_class(name: str) -> Any:
    if name in NODE_POLICIES:
        return pkgutil.resolve_name(NODE_POLICIES[name].home)
    return load_plugin(name, "node_policies")


def admitted_share(policy: Any, work: Work) -> float:
    share = policy.admit(work)
    if share is None or not 0 <= share <= 1:
        raise ValueError(f"admit must return True, False or a share from 0 to 1, not {share!r:.100}")
    return float(share)


def cpu_shares(policy: Any, queue: Sequence[Work]) -> dict[Work, float]:
    """The share of the CPU for each work that gets some. They add up to 1, for a CPU never idles while work waits."""
    choice = policy.schedule(list(queue))
    weights = choice if isinstance(choice, Mapping) else {choice: 1.0} if isinstance(choice, Work) else {}
    total = sum(weights.values())
    if not (weights.keys() <= set(queue) and isfinite(total) and total > 0 and min(weights.values()) >= 0):
        raise ValueError(f"schedule must return one work of the queue, or {{work: weight}}, not {choice!r:.200}")
    return {work: weight / total for work, weight in weights.items() if weight}
