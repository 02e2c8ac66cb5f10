"""The offloading paper's DQN (its Algorithm 1)."""

from collections.abc import Sequence

import numpy as np

from edgebed_controller.dqn.network import QNetwork, Replay
from edgebed_controller.moves import FEATURES, Moves, reward
from edgebed_controller.problem import Allocation, Round
from edgebed_core.arrays import Array
from edgebed_core.scenario.offloading import Offloading

CAPACITY = 20_000
WARM_UP = 200  # transitions before the first update
TARGET_EVERY = 100  # updates
EXPLORING = 0.5  # the share of training over which epsilon falls
LEAST_EPSILON = 0.05


class PaperDqn:
    def __init__(self, settings: Offloading, rng: np.random.Generator) -> None:
        self._settings, self._rng, self._moves = settings, rng, Moves(settings)
        self._width = FEATURES * settings.clients
        self._network = QNetwork(self._width, self._moves.count, settings.batch_size, rng)
        self._acting, self._ahead = self._network.online_pass(1), self._network.target_pass(settings.batch_size)
        # A row: state, move, reward, next state, and the next state's options.
        self._replay = Replay(CAPACITY, 2 * self._width + 3 + 3 * settings.clients, rng)
        self._option_columns = 2 * self._width + 2 + self._moves.option_of
        self._first_cells = np.arange(settings.batch_size) * self._moves.count
        self._settled = self._moves.as_array()
        self._episode: tuple[bool, int] | None = None
        self._begun: list[float] = []  # the part of the open transition that is known

    def decide(self, round: Round) -> Allocation:
        moves, episodes = self._moves, self._settings.episodes
        # The last episode of training is greedy. Where it ends is where each evaluation starts.
        exploring = round.training and round.episode < episodes - 1
        if self._episode != (round.training, round.episode):
            self._episode, self._begun = (round.training, round.episode), []
            moves.reset(self._rng if exploring else None)
            if not round.training:
                *moves.units, moves.flags = self._settled.tolist()
        state, options = moves.observe(round), moves.options(round)
        if len(self._begun) > self._width + 1:
            self._replay.add([*self._begun, *state, *options])

        allowed = np.array(options).take(moves.option_of)
        if exploring and self._rng.random() < max(LEAST_EPSILON, 1 - round.episode / (EXPLORING * episodes)):
            choices = allowed.nonzero()[0]
            move = int(choices[int(self._rng.random() * len(choices))])
        else:
            self._acting.input[0] = state
            move = int(np.where(allowed, self._acting()[0], -np.inf).argmax())
        moves.apply(move)
        self._begun = [*state, move]
        return moves.allocation()

    def learn(self, round: Round, delays_s: Sequence[float | None], batteries_j: Sequence[float | None]) -> None:
        self._begun.append(reward(round, delays_s) - 2)  # a constant changes no choice, and keeps Q near 0
        if round.rounds_left == 1:  # truncated, not terminal: the value of the next state still counts
            self._replay.add([*self._begun, *self._moves.observe(round, batteries_j), *self._moves.options(round)])
            self._settled = self._moves.as_array()
        if len(self._replay) >= WARM_UP:
            self._update(round.episode / self._settings.episodes)

    def _update(self, progress: float) -> None:
        """One gradient step on Eq. 15."""
        network, width, settings = self._network, self._width, self._settings
        rows = self._replay.sample(settings.batch_size)
        network.batch.input[:], self._ahead.input[:] = rows[:, :width], rows[:, width + 2 : 2 * width + 2]
        best_next = np.where(rows.take(self._option_columns, 1), self._ahead(), -np.inf).T.copy().max(0)
        cells = self._first_cells + rows[:, width].astype(np.intp)
        network.error.fill(0)
        miss = network.batch().take(cells) - (rows[:, width + 1] + settings.discount * best_next)
        network.error.put(cells, miss * (2 / settings.batch_size))
        network.descend(settings.learning_rate)
        if network.updates % TARGET_EVERY == 0:
            network.sync_target()

    def state(self) -> dict[str, Array]:
        return self._network.state() | self._replay.state() | {"settled": self._settled}

    def restore(self, arrays: dict[str, Array]) -> None:
        self._network.restore(arrays)
        self._replay.restore(arrays)
        self._settled = arrays["settled"].astype(int).reshape(self._settled.shape)

    def close(self) -> None:
        self._network.close()
