"""A dueling DQN that every client shares, which learns when a battery is worth spending.

Each client has a cheap action and a dear one, usually offloading and training locally, and
energy for some number of dear rounds. Its reward for a dear round is the delay that this saves
the federation, which the solver works out from the reports. The network gives the later savings
that follow each action. The gap between the two is the price of spending now, and the solver
makes the joint decision at those prices. So the network's size is free of the number of clients.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from edgebed_controller.dqn import format1
from edgebed_controller.problem import Allocation, PolicySettings, Round
from edgebed_controller.solver.priced import PricedChoice
from edgebed_core.arrays import Array
from edgebed_core.dqn.network import QNetwork
from edgebed_core.dqn.replay import Replay

CONTEXT = 4  # see `Outlook`
INPUTS = CONTEXT + 3  # and three views of the client's own spare energy
VALUE, GAP = 0, 1  # the outputs: Q(cheap) for each round left, and Q(cheap) - Q(dear)


class Outlook(NamedTuple):
    """How a round stands for each client."""

    context: Array  # [client, (rounds after this one, usual load, local time, the others' spare energy)]
    spare: Array  # the dear rounds that it can still pay for
    dear_sign: Array  # 1 if training locally is its dear action, -1 if offloading is
    share_s: float  # a client's usual share of the objective, which is the unit of Q


def outlook(round: Round, online: Array, usual_upload_s: Array) -> Outlook:
    settings, crowd, later = round.settings, online.sum(), round.rounds_left - 1
    # With an even share of everything, a client's delay is its load times the number of clients.
    load_s = usual_upload_s / settings.bandwidth_units + round.server_s / settings.cpu_units
    share_s = min(load_s.sum(), round.local_s[online].mean())
    if settings.objective == "max":
        share_s /= crowd

    upload_j = settings.power_w * usual_upload_s * min(1, crowd / settings.bandwidth_units)
    reserve_j = 2 * round.rounds_left * np.minimum(round.local_j, upload_j)
    extra_j = np.abs(round.local_j - upload_j) + 1e-300
    spare = np.clip((round.battery_j - reserve_j) // extra_j, 0, round.rounds_left)
    plenty = np.where(online, spare / round.rounds_left, 0)

    relative_load = np.log(np.where(online, load_s, 1) / load_s[online].mean()).clip(-2, 2)
    relative_local = np.log(np.where(online, round.local_s, 1) / load_s.sum()).clip(-2, 2)
    others_plenty = (plenty.sum() - plenty) / max(crowd - 1, 1)
    context = np.column_stack([np.full(settings.clients, later), relative_load, relative_local, others_plenty])
    return Outlook(context, spare, np.where(round.local_j > upload_j, 1.0, -1.0), share_s)


def features(context: Array, spare: Array) -> Array:
    """The network's inputs, each scaled to lie near 0."""
    later, rest = context[:, 0], context[:, 1:]
    columns = [np.log1p(later) - 2, rest, 4 * spare / (later + 1) - 1, np.log1p(spare) - 1, spare <= 1]
    return np.column_stack(columns).astype(np.float32)


class SharedDqn:
    def __init__(self, settings: PolicySettings, rng: np.random.Generator) -> None:
        self._settings, self._rng = settings, rng
        self.network = QNetwork(INPUTS, 2, settings.target_every or 50, settings, rng)
        self.replay = Replay(
            (settings.replay_rounds or 1000) * settings.clients,  # older rounds show how the others used to behave
            rng,
            context=(np.float32, CONTEXT),
            next_context=(np.float32, CONTEXT),
            next_saving=np.float32,  # what a dear action saved in the next round
        )
        # A short training must still train.
        self._warm_up = max(1, min(settings.batch_size, settings.episodes * (settings.rounds - 1) // 2))
        self._choice = PricedChoice(settings)
        self._uploads = np.zeros((2, settings.clients))  # their count, and the sum of their log times
        self._training = True
        self._before: tuple[int, Array, Array] | None = None  # the last round's step, contexts and online flags

    def decide(self, round: Round) -> Allocation:
        online = round.online & (round.upload_s > 0)
        if not online.any():
            return Allocation.all_local(self._settings.clients)
        now = outlook(round, online, self._usual_upload_s(round, online))

        price_s = np.maximum(self.network.values(features(now.context, now.spare))[:, GAP], 0).astype(float)
        price_s *= now.share_s
        price_s[now.spare >= round.rounds_left] = 0  # it can pay for every round
        price_s[now.spare == 0] = round.deadline_s / 2
        price_s[~online] = 0
        allocation, worth_s = self._choice.choose(round, now.dear_sign * price_s)

        if round.training:
            largest = self._settings.largest_saving
            saving = np.where(online, now.dear_sign * worth_s / now.share_s, 0).clip(-largest, largest)
            self._remember(round.step, now.context, online, saving)
        return allocation

    def learn(self, round: Round, delays_s: Sequence[float | None], batteries_j: Sequence[float | None]) -> None:
        settings = self._settings
        if self.replay.added >= self._warm_up:
            # The rate falls to 0 over the second half of training.
            self.network.set_learning_rate(settings.learning_rate * min(1, 2 - 2 * round.episode / settings.episodes))
            for _ in range(settings.updates_per_round or 3):
                self.update()

    @torch.enable_grad()
    def update(self) -> None:
        """Both actions' targets from one transition, replayed at a random charge.

        What a dear round saves does not depend on the client's own charge, so every charge can
        learn from it, and nothing needs exploring.
        """
        size = self._settings.batch_size
        batch = self.replay.sample(size)
        later = batch.context[:, 0]
        spare = 1 + np.floor(self._rng.random(size) ** 1.5 * later)

        next_value, gap_if_cheap = self._next_values(batch.next_context, spare, later)
        _, gap_if_dear = self._next_values(batch.next_context, spare - 1, later)
        gain_if_cheap = np.maximum(batch.next_saving - gap_if_cheap, 0)
        gain_if_dear = np.maximum(batch.next_saving - gap_if_dear, 0)
        value_target = (next_value * (later - 1) + gain_if_cheap) / later
        # Q(cheap) differs between the two next states by the first one's gap.
        gap_target = gap_if_cheap + gain_if_cheap - gain_if_dear

        targets = torch.as_tensor(np.column_stack([value_target, gap_target]), dtype=torch.float32)
        outputs = self.network.online(torch.from_numpy(features(batch.context, spare)))
        loss = torch.nn.functional.mse_loss(outputs, targets, reduction="sum") / size
        self.network.descend(loss, outputs[:, VALUE])

    def _next_values(self, context: Array, spare: Array, rounds_left: Array) -> tuple[Array, Array]:
        value, gap = self.network.target_values(features(context, spare)).T
        gap = np.maximum(gap, 0)
        gap[spare == 0] = np.inf  # without charge nothing can be saved
        gap[spare >= rounds_left] = 0  # with charge for every round, none is worth keeping
        return value, gap

    def _usual_upload_s(self, round: Round, online: Array) -> Array:
        """The geometric mean of each client's upload times."""
        if self._training and not round.training:  # an evaluation must not depend on where the model was trained
            self._training, self._uploads = False, np.zeros_like(self._uploads)
        count, log_sum = self._uploads
        count += online
        log_sum += np.log(np.where(online, round.upload_s, 1))
        return np.where(online, np.exp(log_sum / np.maximum(count, 1)), 0)

    def _remember(self, step: int, context: Array, online: Array, saving: Array) -> None:
        if self._before:
            last_step, last_context, was_online = self._before
            for client in np.flatnonzero(was_online & (last_step == step - 1)):
                self.replay.add(context=last_context[client], next_context=context[client], next_saving=saving[client])
        self._before = step, context, online

    def state(self) -> dict[str, Array]:
        return self.network.state() | self.replay.state() | {"uploads": self._uploads}

    def restore(self, arrays: dict[str, Array]) -> None:
        self.network.restore(arrays)
        self.replay.restore(arrays)
        if arrays["uploads"].shape == self._uploads.shape:
            self._uploads = arrays["uploads"].copy()

    def from_format_1(self, arrays: dict[str, Array]) -> dict[str, Array]:
        return format1.migrate(arrays, INPUTS, 2, {"context": CONTEXT, "next_context": CONTEXT, "next_saving": 1})

    def close(self) -> None:
        self.network.close()
