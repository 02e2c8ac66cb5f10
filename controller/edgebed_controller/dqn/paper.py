"""The offloading paper's DQN (its Algorithm 1)."""

from collections.abc import Sequence

import numpy as np
import torch

from edgebed_controller.dqn import format1
from edgebed_controller.moves import FEATURES, Moves, paper_reward, scaled_reward
from edgebed_controller.problem import Allocation, PolicySettings, Round
from edgebed_core.arrays import Array
from edgebed_core.dqn.network import QNetwork
from edgebed_core.dqn.replay import Replay


def td_target(reward: Array, next_q_values: Array, next_allowed: Array, discount: float) -> Array:
    """y = r + gamma max Q(s', a', w') of Algorithm 1, over the moves that are allowed in s'."""
    return reward + discount * np.where(next_allowed, next_q_values, -np.inf).max(axis=1)


def td_loss(q_values: torch.Tensor, targets: Array) -> torch.Tensor:
    """Eq. 15."""
    return torch.nn.functional.mse_loss(q_values, torch.from_numpy(targets))


class PaperDqn:
    def __init__(self, settings: PolicySettings, rng: np.random.Generator) -> None:
        self._settings, self._rng, self._moves = settings, rng, Moves(settings)
        self._inputs = FEATURES * settings.clients
        self.network = QNetwork(self._inputs, self._moves.count, settings.target_every or 100, settings, rng)
        self.replay = Replay(
            settings.replay_rounds or 20_000,
            rng,
            state=(np.float32, self._inputs),
            move=np.int64,
            reward=np.float32,
            next_state=(np.float32, self._inputs),
            next_options=(bool, self._moves.option_count),
        )
        # A short training must still train.
        self._warm_up = max(1, min(settings.warm_up, settings.episodes * settings.rounds // 2))
        self._settled = self._moves.as_array()
        self._episode: tuple[bool, int] | None = None
        # The transition that waits for its next state.
        self._state: list[float] = []
        self._move = 0
        self._reward: float | None = None

    def decide(self, round: Round) -> Allocation:
        # The last episode of training is greedy. Where it ends is where each evaluation starts.
        exploring = round.training and round.episode < self._settings.episodes - 1
        if self._episode != (round.training, round.episode):
            self._begin_episode(round, exploring)
        state, options = self._moves.observe(round), self._moves.options(round)
        self._remember(state, options)

        allowed = self._moves.allowed(np.array(options))
        if exploring and self._rng.random() < self._epsilon(round.episode):
            choices = np.flatnonzero(allowed)
            move = choices[self._rng.integers(len(choices))]
        else:
            move = np.where(allowed, self.network.values(np.array(state)), -np.inf).argmax()
        self._state, self._move = state, int(move)
        self._moves.apply(self._move)
        return self._moves.allocation()

    def learn(self, round: Round, delays_s: Sequence[float | None], batteries_j: Sequence[float | None]) -> None:
        if self._settings.scaled_reward:
            self._reward = scaled_reward(round, delays_s) - 2  # a constant changes no choice, and keeps Q near 0
        else:
            self._reward = paper_reward(round, delays_s)
        if round.rounds_left == 1:  # truncated, not terminal: the value of the next state still counts
            self._remember(self._moves.observe(round, batteries_j), self._moves.options(round))
            self._settled = self._moves.as_array()
            self._train()

    def while_clients_work(self, round: Round) -> None:
        """A transition enters the replay with the next state, so only an episode's last update needs the outcome."""
        if round.rounds_left > 1:
            self._train()

    def _train(self) -> None:
        if self.replay.added >= self._warm_up:
            for _ in range(self._settings.updates_per_round or 1):
                self.update()

    @torch.enable_grad()
    def update(self) -> None:
        batch = self.replay.sample(self._settings.batch_size)
        next_q_values = self.network.target_values(batch.next_state)
        next_allowed = self._moves.allowed(batch.next_options)
        targets = td_target(batch.reward, next_q_values, next_allowed, self._settings.discount)
        moves = torch.from_numpy(batch.move[:, None])
        q_values = self.network.online(torch.from_numpy(batch.state)).gather(1, moves)
        self.network.descend(td_loss(q_values, targets[:, None]), q_values)

    def _epsilon(self, episode: int) -> float:
        settings = self._settings
        return max(settings.least_epsilon, 1 - episode / (settings.exploring_share * settings.episodes))

    def _begin_episode(self, round: Round, exploring: bool) -> None:
        self._episode, self._reward = (round.training, round.episode), None
        if not round.training:
            self._moves.restore(self._settled)
        elif exploring and self._settings.random_starts:
            self._moves.scatter(self._rng)
        else:
            self._moves.reset()

    def _remember(self, next_state: list[float], next_options: list[bool]) -> None:
        if self._reward is not None:
            self.replay.add(
                state=self._state,
                move=self._move,
                reward=self._reward,
                next_state=next_state,
                next_options=next_options,
            )
            self._reward = None

    def state(self) -> dict[str, Array]:
        return self.network.state() | self.replay.state() | {"settled": self._settled}

    def restore(self, arrays: dict[str, Array]) -> None:
        self.network.restore(arrays)
        self.replay.restore(arrays)
        self._settled = arrays["settled"].astype(int).reshape(self._settled.shape)

    def from_format_1(self, arrays: dict[str, Array]) -> dict[str, Array]:
        inputs, options = self._inputs, self._moves.option_count
        fields = {"state": inputs, "move": 1, "reward": 1, "next_state": inputs, "next_options": options}
        return format1.migrate(arrays, inputs, self._moves.count, fields)

    def close(self) -> None:
        self.network.close()
