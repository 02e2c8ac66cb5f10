"""A double DQN for each UE. One small network scores every place from that place's features.

A transition runs from one task to the UE's next, and waits for the first task's result.
"""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import torch

from edgebed_core.arrays import Array
from edgebed_core.dqn.network import QNetwork
from edgebed_core.dqn.replay import Replay
from edgebed_core.offloading.repeatable import repeatable
from edgebed_core.scenario.tasks import DqnOptions
from edgebed_core.tasks.model import Task, TaskResult
from edgebed_ue.tasks.encoder import TaskEncoder
from edgebed_ue.tasks.policies import Placement
from edgebed_ue.tasks.view import PolicySettings, View

USABLE = TaskEncoder.FEATURES.index("usable")


@dataclass(slots=True)
class Pending:
    chosen: Array  # the features of the place
    reward: float | None = None
    next_places: Array | None = None


class Dqn:
    uses_group = False

    def __init__(self, settings: PolicySettings, rng: np.random.Generator) -> None:
        self._training, self._rng = settings.training, rng
        self.options = options = DqnOptions.of(settings.options)
        self.encoder = TaskEncoder(settings)
        self.encoder.miss_cost = options.miss_cost
        features = len(TaskEncoder.FEATURES)
        own = SimpleNamespace(**dict(options), log=settings.log)  # type: ignore[attr-defined]
        with repeatable():
            self.network = QNetwork(features, 1, options.target_every, own, rng, "tasks.options")
        self.replay = Replay(
            options.memory,
            rng,
            chosen=(np.float32, features),
            reward=np.float32,
            next_places=(np.float32, (self.encoder.actions, features)),
        )
        self._pending: dict[int, Pending] = {}
        self._latest: int | None = None
        self._placed = 0  # tasks in all its training

    def place(self, task: Task, view: View) -> Placement:
        places = self.encoder.observe(task, view).reshape(self.encoder.actions, -1)
        usable = 1 + len(view.candidates)
        if self._training and self._rng.random() < self.epsilon:
            action = int(self._rng.integers(usable))
        else:
            with repeatable():
                action = int(self.network.values(places[:usable]).argmax())
        if self._training:
            if self._latest is not None:
                self._pending[self._latest].next_places = places
                self._remember(self._latest)
            self._pending[task.id], self._latest = Pending(places[action]), task.id
            self._placed += 1
        return self.encoder.place(action, view)

    @property
    def epsilon(self) -> float:
        return max(self.options.least_epsilon, 0.5 ** (self._placed / self.options.epsilon_half_life))

    def learn(self, task: Task, result: TaskResult) -> None:
        if task.id in self._pending:
            self._pending[task.id].reward = self.encoder.reward(task, result)
            self._remember(task.id)

    def _remember(self, task: int) -> None:
        pending = self._pending[task]
        if pending.reward is None or pending.next_places is None:
            return
        del self._pending[task]
        self.replay.add(chosen=pending.chosen, reward=pending.reward, next_places=pending.next_places)
        if self.replay.added % self.options.train_every == 0:
            with repeatable():
                self._update()

    def _update(self) -> None:
        network, options = self.network, self.options
        batch = self.replay.sample(options.batch)
        next_values = np.where(batch.next_places[..., USABLE], network.values(batch.next_places)[..., 0], -np.inf)
        best = batch.next_places[np.arange(options.batch), next_values.argmax(1)]
        target = batch.reward + options.discount * network.target_values(best)[:, 0]
        q_values = network.online(torch.from_numpy(batch.chosen))[:, 0]
        loss = torch.nn.functional.mse_loss(q_values, torch.from_numpy(target))
        network.set_learning_rate(options.learning_rate / (1 + network.updates / options.learning_half_life))
        network.descend(loss, q_values)

    def state(self) -> dict[str, Array]:
        """Without the replay memory, whose shape depends on the number of candidates."""
        return self.network.state() | {"placed": np.array(self._placed)}

    def restore(self, arrays: dict[str, Array]) -> None:
        self.network.restore(arrays)
        self._placed = int(arrays["placed"])
