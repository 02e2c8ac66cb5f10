"""A Q-network that places the clients one by one, slowest first. It scores each place, so any number will do.

Rounds do not affect each other, so a placement's target is its reward: how soon its client and its round ended.
A client that is skipped counts as missing the deadline, as the model goes without its data.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from edgebed_controller.placing import LOCAL, SKIP, AirRound
from edgebed_controller.problem import PolicySettings
from edgebed_core.arrays import Array
from edgebed_core.dqn.network import QNetwork
from edgebed_core.dqn.replay import Replay

FEATURES = 7
ROUND_WEIGHT = 0.25  # of the round's delay in a reward, beside the client's own


def features(round: AirRound, client: int, sharing: Array) -> Array:
    """`[place, feature]` for skipping, staying at home, and each node. Times are logarithms, in deadlines."""
    expected_s = [round.deadline_s, *round.expected_s(client, sharing)]
    alone_s = [round.deadline_s, *round.expected_s(client, np.zeros_like(sharing))]
    times = np.log(np.clip(np.array([expected_s, alone_s]) / round.deadline_s, 1e-3, 2)) + 2
    place = np.arange(len(expected_s))
    offloading = np.full(len(place), sharing.sum() / len(round.online))
    return np.column_stack([*times, place == 0, place == 1, place > 1, [0, 0, *sharing], offloading])


class AirDqn:
    def __init__(self, settings: PolicySettings, rng: np.random.Generator) -> None:
        self._settings, self._rng = settings, rng
        self.network = QNetwork(FEATURES, 1, settings.target_every or 100, settings, rng)
        capacity = (settings.replay_rounds or 100) * settings.clients
        self.replay = Replay(capacity, rng, choice=(np.float32, FEATURES), reward=np.float32)
        self._chosen: dict[int, Array] = {}

    def place(self, round: AirRound) -> list[Any]:
        epsilon = max(self._settings.least_epsilon, 1 - round.progress / self._settings.exploring_share)
        places: list[Any] = [SKIP for _ in round.online]
        options, sharing, self._chosen = [SKIP, LOCAL, *round.nodes], np.zeros(len(round.nodes)), {}
        for client in round.slowest_first():
            choices = features(round, client, sharing)
            if round.training and self._rng.random() < epsilon:
                action = int(self._rng.integers(len(options)))
            else:
                action = int(self.network.values(choices).argmax())
            places[client], self._chosen[client] = options[action], choices[action]
            if action > 1:
                sharing[action - 2] += 1
        return places

    def learn(self, round: AirRound, delays_s: Sequence[float | None]) -> None:
        round_s = max((delay_s for delay_s in delays_s if delay_s is not None), default=round.deadline_s)
        for client, choice in self._chosen.items():
            own_s = delays_s[client]
            both_s = np.array([own_s, round_s] if own_s is not None else [round.deadline_s, round.deadline_s])
            own, whole = -np.log(np.maximum(both_s / round.deadline_s, 1e-3))
            self.replay.add(choice=choice, reward=(1 - ROUND_WEIGHT) * own + ROUND_WEIGHT * whole - 1)
        for _ in range(self._settings.updates_per_round or 8) if len(self.replay) else ():
            self.update()

    @torch.enable_grad()
    def update(self) -> None:
        batch = self.replay.sample(self._settings.batch_size)
        q_values = self.network.online(torch.from_numpy(batch.choice))[:, 0]
        self.network.descend(torch.nn.functional.mse_loss(q_values, torch.from_numpy(batch.reward)), q_values)

    def state(self) -> dict[str, Array]:
        return self.network.state() | self.replay.state()

    def restore(self, arrays: dict[str, Array]) -> None:
        self.network.restore(arrays)
        self.replay.restore(arrays)

    def close(self) -> None:
        self.network.close()
