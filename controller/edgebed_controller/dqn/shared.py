"""A dueling DQN that every client shares, which learns when a battery is worth spending.

Each client has a cheap action and a dear one, usually offloading and training locally, and
energy for some number of dear rounds. Its reward for a dear round is the delay that this saves
the federation, which the solver works out from the reports. The network gives the later savings
that follow each action. The gap between the two is the price of spending now, and the solver
makes the joint decision at those prices. So the network's size is free of the number of clients.
"""

from collections.abc import Sequence

import numpy as np

from edgebed_controller.dqn.network import QNetwork, Replay
from edgebed_controller.problem import Allocation, Round
from edgebed_controller.solver.priced import PricedChoice
from edgebed_core.arrays import Array
from edgebed_core.scenario.offloading import Offloading

CONTEXT = 4  # rounds after this one; usual load; local time; the others' spare energy
INPUTS = CONTEXT + 3
REPLAYED_ROUNDS = 1000  # older ones describe how the other clients used to behave
UPDATES = 3  # a round
TARGET_EVERY = 50  # updates
LARGEST_SAVING = 10.0  # in units of a client's usual share of the objective


class SharedDqn:
    def __init__(self, settings: Offloading, rng: np.random.Generator) -> None:
        self._settings, self._rng = settings, rng
        self._network = QNetwork(INPUTS, 2, settings.batch_size, rng)
        self._acting = self._network.online_pass(settings.clients)
        self._ahead = self._network.target_pass(2 * settings.batch_size)
        # A row: a client's context, its next context, and what a dear action saved in that next round.
        self._replay = Replay(REPLAYED_ROUNDS * settings.clients, 2 * CONTEXT + 1, rng)
        self._choice = PricedChoice(settings)
        self._uploads = np.zeros((2, settings.clients))  # count, and sum of log times
        self._training = True
        self._before: tuple[int, Array, Array] | None = None

    def decide(self, round: Round) -> Allocation:
        settings, online = self._settings, round.online & (round.upload_s > 0)
        if not online.any():
            return Allocation([0] * settings.clients, [0] * settings.clients)
        if self._training and not round.training:  # an evaluation must not depend on where the model was trained
            self._training, self._uploads = False, np.zeros_like(self._uploads)
        self._uploads += online, np.log(np.where(online, round.upload_s, 1))
        usual_s = np.exp(self._uploads[1] / np.maximum(self._uploads[0], 1)) * online

        # With an even share of everything, a client's delay is its load times the number of clients.
        load_s = usual_s / settings.bandwidth_units + round.server_s / settings.cpu_units
        crowd, later = online.sum(), round.rounds_left - 1
        share_s = min(load_s.sum(), round.local_s[online].mean()) / (crowd if settings.objective == "max" else 1)
        upload_j = settings.power_w * usual_s * min(1, crowd / settings.bandwidth_units)
        dear_local = np.where(round.local_j > upload_j, 1.0, -1.0)
        reserve_j = 2 * round.rounds_left * np.minimum(round.local_j, upload_j)
        spare = np.clip((round.battery_j - reserve_j) // (np.abs(round.local_j - upload_j) + 1e-300), 0, later + 1)
        plenty = spare / round.rounds_left * online
        context = np.stack(
            [
                np.full(settings.clients, later),
                np.log(np.where(online, load_s, 1) / load_s[online].mean()).clip(-2, 2),
                np.log(np.where(online, round.local_s, 1) / load_s.sum()).clip(-2, 2),
                (plenty.sum() - plenty) / max(crowd - 1, 1),
            ],
            1,
        )
        self._fill(self._acting.input, context, spare)
        price_s = np.where(spare > later, 0.0, np.maximum(self._acting()[:, 1], 0) * share_s)
        price_s = np.where(spare > 0, price_s, round.deadline_s / 2) * online
        allocation, worth_s = self._choice.choose(round, dear_local * price_s)

        if round.training:
            if self._before and self._before[0] == round.step - 1:
                saving = (dear_local * worth_s / share_s).clip(-LARGEST_SAVING, LARGEST_SAVING)
                for row in np.column_stack([self._before[1], context, saving * online])[self._before[2]]:
                    self._replay.add(row)
            self._before = round.step, context, online
        return allocation

    def _fill(self, inputs: Array, context: Array, spare: Array) -> None:
        later = context[:, 0]
        inputs[:, 0], inputs[:, 1:CONTEXT] = np.log1p(later) - 2, context[:, 1:]
        inputs[:, CONTEXT] = 4 * spare / (later + 1) - 1
        inputs[:, CONTEXT + 1], inputs[:, CONTEXT + 2] = np.log1p(spare) - 1, spare <= 1

    def learn(self, round: Round, delays_s: Sequence[float | None], batteries_j: Sequence[float | None]) -> None:
        if len(self._replay) >= self._settings.batch_size:
            for _ in range(UPDATES):
                self._update(self._settings.learning_rate * min(1, 2 - 2 * round.episode / self._settings.episodes))

    def _update(self, learning_rate: float) -> None:
        """Both actions' targets from one transition, replayed at a random charge.

        What a dear round saves does not depend on the client's own charge, so every charge can
        learn from it, and nothing needs exploring. Output 0 is Q(cheap) for each round left;
        output 1 is Q(cheap) - Q(dear).
        """
        network, size = self._network, self._settings.batch_size
        rows = self._replay.sample(size)
        context, following, saving = rows[:, :CONTEXT], rows[:, CONTEXT:-1], rows[:, -1]
        later = context[:, 0]
        spare = 1 + np.floor(self._rng.random(size) ** 1.5 * later)
        charges = np.array([spare, spare - 1])  # after the cheap action, and after the dear one
        self._fill(network.batch.input, context, spare)
        self._fill(self._ahead.input, np.concatenate([following, following]), charges.ravel())
        value, gap = self._ahead().T.reshape(2, 2, size)
        # Without charge nothing can be saved, and with charge for every round none is worth keeping.
        gap = np.where(charges >= later, 0, np.where(charges > 0, np.maximum(gap, 0), np.inf))
        gain = np.maximum(saving - gap, 0)
        value_target = value[0] * (later - 1) / later + gain[0] / later
        # Q(cheap) differs between the two next states by the first one's gap.
        gap_target = gap[0] + gain[0] - gain[1]
        network.error[:] = (network.batch() - np.stack([value_target, gap_target], 1)) * (2 / size)
        network.descend(learning_rate)
        if network.updates % TARGET_EVERY == 0:
            network.sync_target()

    def state(self) -> dict[str, Array]:
        return self._network.state() | self._replay.state() | {"uploads": self._uploads}

    def restore(self, arrays: dict[str, Array]) -> None:
        self._network.restore(arrays)
        self._replay.restore(arrays)
        if arrays["uploads"].shape == self._uploads.shape:
            self._uploads = arrays["uploads"].copy()

    def close(self) -> None:
        self._network.close()
