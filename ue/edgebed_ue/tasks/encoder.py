"""Tasks as a problem of reinforcement learning: an observation, an action and a reward for each task."""

import operator
from math import log2

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.tasks.model import LOCAL, Task, TaskResult
from edgebed_ue.tasks.policies import Placement
from edgebed_ue.tasks.view import PolicySettings, View

LIMIT = 3.0  # of an observation's entries; times are in deadlines


class TaskEncoder:
    """Action 0 is the UE's own CPU, and action i its i-th strongest candidate. Subclass it to change anything."""

    FEATURES = ("usable", "local", "latency", "wait", "rate", "local_work", "local_wait", "radio_wait")
    low, high = 0.0, LIMIT
    uses_group = False  # whether `place` may return GROUP
    miss_cost = 3.0  # in deadlines

    def __init__(self, settings: PolicySettings) -> None:
        self.actions = 1 + settings.candidates
        self.size = self.actions * len(self.FEATURES)

    def observe(self, task: Task, view: View) -> Array:
        """The `FEATURES` of each action, one action after another. A missing candidate has zeros."""
        latency_s, wait_s = view.expected_latency_s(task), view.send_start_s(task)
        per_deadline = 1 / task.deadline_s
        local_work, local_wait = task.cycles / view.settings.cpu_hz * per_deadline, view.local_wait_s * per_deadline
        context = local_work, local_wait, min(wait_s.values(), default=0.0) * per_deadline
        rows = [(1, 1, latency_s[LOCAL] * per_deadline, local_wait, 0.0, *context)]
        for node in view.candidates:
            rate = log2(1 + view.rate_bps[node] * task.deadline_s / task.bits) / 4
            rows.append((1, 0, latency_s[node] * per_deadline, wait_s[node] * per_deadline, rate, *context))
        observation = np.zeros((self.actions, len(self.FEATURES)), np.float32)
        observation[: len(rows)] = np.clip(rows, self.low, self.high)
        return observation.ravel()

    def place(self, action: int, view: View) -> Placement:
        """A candidate that is missing stands for the UE's own CPU."""
        if not 0 <= action < self.actions:
            raise ValueError(f"an action is from 0 to {self.actions - 1}, not {action}")
        nodes = list(view.candidates)
        return nodes[action - 1] if 1 <= action <= len(nodes) else LOCAL

    def reward(self, task: Task, result: TaskResult) -> float:
        return -self.miss_cost if result.latency_s is None else -result.latency_s / task.deadline_s


class TaskAgent:
    """A task policy that sees and acts as an agent of `TasksEnv` does. Subclass it, and implement `act`."""

    Encoder = TaskEncoder
    uses_group = False

    def __init_subclass__(cls) -> None:
        cls.uses_group = cls.Encoder.uses_group

    def __init__(self, settings: PolicySettings, rng: np.random.Generator) -> None:
        self.settings, self.rng, self.encoder = settings, rng, self.Encoder(settings)
        self.observation_size, self.actions = self.encoder.size, self.encoder.actions
        self._choices: dict[int, tuple[Array, int]] = {}

    def act(self, observation: Array) -> int:
        raise NotImplementedError

    def rewarded(self, observation: Array, action: int, reward: float) -> None:
        """Called with each choice once its task is done or missed, unless `tasks.training` is false."""

    def place(self, task: Task, view: View) -> Placement:
        observation = self.encoder.observe(task, view)
        action = operator.index(self.act(observation.copy()))
        self._choices[task.id] = observation, action
        return self.encoder.place(action, view)

    def learn(self, task: Task, result: TaskResult) -> None:
        observation, action = self._choices.pop(task.id)
        if self.settings.training:
            self.rewarded(observation, action, self.encoder.reward(task, result))
