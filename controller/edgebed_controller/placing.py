"""The controller in rounds over the air: it gives each client a place.

A policy is built as `Policy(settings, rng)`. Its `place(round)` returns for each client "skip", "local" or
one of `round.nodes`. One that has `learn(round, delays_s)` is trained.
"""

from pkgutil import resolve_name
from typing import Any

import numpy as np

from edgebed_controller.role import Controller, known
from edgebed_core.arrays import Array
from edgebed_core.messages import Inbox, Outbox
from edgebed_core.offloading.air import AT_HOME, SKIPPED, Capacity, Place, Placement, Readiness
from edgebed_core.offloading.messages import Begin, Outcome
from edgebed_core.offloading.registry import AIR_POLICIES
from edgebed_core.plugins import load_plugin
from edgebed_core.scenario.offloading import Offloading

LOCAL, SKIP = "local", "skip"


class AirRound:
    """Built from reports alone. Arrays are `[client]` or `[client, node]`, and 0 for a client that is not `online`."""

    def __init__(self, clients: int, trusted: list[int], inbox: Inbox) -> None:
        opening, reports = inbox[Place], inbox.get(Readiness) or Readiness.empty()
        self.training, self.step = opening.phase.item() == "train", opening.round.item()
        self.episode, self.progress, self.deadline_s = 0, opening.progress.item(), opening.deadline_s.item()
        capacity = inbox.get(Capacity) or Capacity.empty()
        self.nodes: list[int] = capacity.sender.tolist()  # the trusted nodes that have reported
        self.node_cpu_hz = capacity.cpu_hz

        def for_all(values: Array) -> Array:
            spread = np.zeros((clients, *values.shape[1:]))
            spread[reports.sender] = values
            return spread

        self.online = for_all(np.ones(len(reports))) > 0
        self.samples, self.cycles = for_all(reports.samples), for_all(reports.cycles)
        self.local_s = for_all(reports.local_s)
        self.shard_bits, self.model_bits = for_all(reports.shard_bits), for_all(reports.model_bits)
        self.group_rate_bps = for_all(reports.group_rate_bps)
        rates_bps = for_all(reports.node_rate_bps.reshape(-1, len(trusted)))
        self.node_rate_bps = rates_bps[:, [trusted.index(node) for node in self.nodes]]

    def expected_s(self, client: int, sharing: Array) -> Array:
        """Its delay at home and then at each node, if `sharing[node]` others take equal turns there."""
        home_s = self.local_s[client] + self.model_bits[client] / max(self.group_rate_bps[client], 1e-9)
        upload_s = self.shard_bits[client] / np.maximum(self.node_rate_bps[client], 1e-9)
        return np.array([home_s, *((upload_s + self.cycles[client] / self.node_cpu_hz) * (1 + sharing))])

    def slowest_first(self) -> list[int]:
        return [client for client in np.argsort(-self.local_s, kind="stable").tolist() if self.online[client]]


class _Fixed:
    def __init__(self, settings: Offloading, rng: np.random.Generator) -> None:
        self.rng = rng


class LocalOnly(_Fixed):
    def place(self, round: AirRound) -> list[Any]:
        return [LOCAL for _ in round.online]


class Random(_Fixed):
    """At home or at any trusted node, all equally likely."""

    def place(self, round: AirRound) -> list[Any]:
        places = [LOCAL, *round.nodes]
        return [places[each] for each in self.rng.integers(len(places), size=len(round.online))]


class Greedy(_Fixed):
    """Each client, slowest first, goes where the reported rates say that it will finish soonest."""

    may_stay = True

    def place(self, round: AirRound) -> list[Any]:
        places: list[Any] = [LOCAL for _ in round.online]
        sharing = np.zeros(len(round.nodes))
        for client in round.slowest_first() if round.nodes else ():
            home_s, *nodes_s = round.expected_s(client, sharing)
            best = int(np.argmin(nodes_s))
            if nodes_s[best] < home_s or not self.may_stay:
                places[client] = round.nodes[best]
                sharing[best] += 1
        return places


class OffloadOnly(Greedy):
    may_stay = False


def air_policy_class(name: str) -> Any:
    return resolve_name(AIR_POLICIES[name].home) if name in AIR_POLICIES else load_plugin(name, "policies")


class AirControllerSettings(Offloading):
    trusted: list[int]


class AirController(Controller):
    Settings = AirControllerSettings

    def __init__(self, settings: AirControllerSettings, members: Any) -> None:
        super().__init__(settings, members)
        self._trusted = settings.trusted

    def make_policy(self, rng: np.random.Generator) -> Any:
        return air_policy_class(self.settings.policy)(self.settings, rng)

    def _answer(self, inbox: Inbox) -> Outbox:
        if Begin in inbox or self._policy is None:
            return super()._answer(inbox)
        if Outcome in inbox and self._round:
            self._policy.learn(self._round, known(inbox[Outcome].delay_s[0]))
        if Place not in inbox:
            return super()._answer({kind: each for kind, each in inbox.items() if kind is not Outcome})
        clients = self.settings.clients
        self._round = round = AirRound(clients, self._trusted, inbox)
        places = list(self._policy.place(round))
        numbers = {LOCAL: AT_HOME, SKIP: SKIPPED} | {node: node for node in round.nodes}
        if len(places) != clients or any(place not in numbers for place in places):
            raise ValueError(f"place must return one of {list(numbers)} for each of {clients} clients, not {places}")
        return [Placement(np.zeros(clients, np.int64), np.arange(clients), np.array([numbers[p] for p in places]))]
