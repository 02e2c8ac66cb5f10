"""Placing tasks as environments: many worlds as arrays, or one for PettingZoo.

In a step, every UE that has a new task places one. So a slot takes as many steps as any UE has new tasks in it.
"""

from collections import defaultdict, deque
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from edgebed.engines.inline import InlineEngine
from edgebed.envs.worlds import Infos, OneWorld, Worlds
from edgebed.jobs.base import Setup
from edgebed.jobs.tasks.job import TasksJob
from edgebed.jobs.tasks.parts import node_part, ue_parts
from edgebed.runs.prepare import as_scenario
from edgebed.runs.settle import settle
from edgebed_channel.radios.base import Radio
from edgebed_channel.steps import Replies, Step, resume
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.messages import Inbox, Outbox
from edgebed_core.scenario import Scenario
from edgebed_core.tasks.model import Task, TaskResult
from edgebed_core.tasks.settings import TaskUeSettings
from edgebed_ue.tasks.encoder import TaskEncoder
from edgebed_ue.tasks.role import TaskUe, policy_settings
from edgebed_ue.tasks.view import PolicySettings, View

_AGENTS_ONLY = {
    "tasks.enabled": True,
    "tasks.policy": "local-only",
    "tasks.checkpoint": None,
    "tasks.training": True,
    "offloading.enabled": False,
    "federated.enabled": False,
}


def _agents_role(encoder: type[TaskEncoder]) -> type[TaskUe]:
    class Tally:
        """Sits where a policy would, and adds up its rewards."""

        uses_group = encoder.uses_group

        def __init__(self, settings: PolicySettings, rng: np.random.Generator) -> None:
            self.encoder, self.reward = encoder(settings), 0.0

        def learn(self, task: Task, result: TaskResult) -> None:
            self.reward += self.encoder.reward(task, result)

    class Agents(TaskUe):
        def policy_class(self) -> Any:
            return Tally

        def step(self, now: int, inbox: Inbox) -> Outbox:
            """Only as far as the UEs' choices."""
            self.listen(now, inbox)
            self.teach(now)
            return []

    return Agents


class TasksWorlds(Worlds):
    """`encoder` gives the observations, the meaning of the actions and the rewards."""

    def __init__(
        self,
        scenario: Scenario | str | Path | None = "tasks",
        overrides: dict[str, Any] | None = None,
        worlds: int = 64,
        encoder: type[TaskEncoder] = TaskEncoder,
    ) -> None:
        super().__init__(settle(as_scenario(scenario, (overrides or {}) | _AGENTS_ONLY)), worlds)
        if len(ue_parts(self.scenario)) > 1:
            raise BadInput("an environment's agents share one game, so give one grouping.learner and max_power_w")
        self._encoder = encoder
        sample = encoder(policy_settings(TaskUeSettings.of(self.scenario, 0), 0))
        self.observation_space = spaces.Box(sample.low, sample.high, (sample.size,))
        self.action_space = spaces.Discrete(sample.actions)
        self._size = sample.size

    def summaries(self) -> list[dict[str, Any]]:
        """Each world's figures so far, as under `tasks` in a run's summary."""
        self._job.analyse(final=False)
        return [result.summary["tasks"] | {"policy": "agents"} for result in self._job.results()]

    def _begin(self, radio: Radio) -> tuple[Array, Infos]:
        agents = ue_parts(radio.scenario)[0]._replace(role=_agents_role(self._encoder))
        self._job = job = TasksJob(Setup(radio), [agents, node_part(radio.scenario)])
        self._engine = InlineEngine([job])
        self._ues: TaskUe = self._engine.hosts[job.name, "ue"][0].role  # type: ignore[assignment]
        self._tallies = self._ues.policies.instances
        self._open_slot()
        observations, _, infos = self._next_choices()
        return observations, infos

    def _advance(self, actions: Array) -> tuple[Array, Array, bool, Infos]:
        for row, (task, view) in self._choices.items():
            self._ues.place(self._job.slot, row, task, self._tallies[row].encoder.place(actions.item(row), view))
        observations, rewards, infos = self._next_choices()
        return observations, rewards, not self._choices, infos

    def _next_choices(self) -> tuple[Array, Array, Infos]:
        """Play on until some UE has a task to place, or the run is over."""
        self._choices = self._oldest_new_tasks()
        while not self._choices and self._job.slot < self.scenario.slots:
            self._close_slot()
            if self._job.slot < self.scenario.slots:
                self._open_slot()
                self._choices = self._oldest_new_tasks()
        observations, has_task = (
            np.zeros((len(self._tallies), self._size), np.float32),
            np.zeros(len(self._tallies), bool),
        )
        for row, (task, view) in self._choices.items():
            observations[row], has_task[row] = self._tallies[row].encoder.observe(task, view), True
        rewards = np.array([tally.reward for tally in self._tallies])
        for tally in self._tallies:
            tally.reward = 0.0
        return observations, rewards, {"has_task": has_task}

    def _oldest_new_tasks(self) -> dict[int, tuple[Task, View]]:
        choices = {}
        for row, tasks in self._new.items():
            if tasks and (view := self._ues.view(self._job.slot, row, task := tasks.popleft())):
                choices[row] = task, view
        return choices

    def _open_slot(self) -> None:
        job = self._job
        self._play = job.play_slot(job.slot, job.begin_slot(job.slot))
        step = next(self._play)
        self._engine.carry_out(job, step)
        self._inbox = step.inbox
        self._new: dict[int, deque[Task]] = defaultdict(deque)
        for row, task in self._ues.new_tasks(step.inbox):
            self._new[row].append(task)

    def _close_slot(self) -> None:
        job = self._job
        self._new.clear()  # any that are left found no room
        replies = Replies(self._ues.work(job.slot, self._inbox) + self._ues.take_logged())
        while isinstance(step := resume(self._play, replies), Step):
            replies = self._engine.carry_out(job, step)
        job.slot += 1
        job.router.take_logged()
        if job.full:
            job.analyse(final=False)


class TasksEnv(OneWorld):
    metadata: ClassVar = {"name": "edgebed_tasks_v0", "render_modes": []}

    def __init__(
        self,
        scenario: Scenario | str | Path | None = "tasks",
        overrides: dict[str, Any] | None = None,
        encoder: type[TaskEncoder] = TaskEncoder,
    ) -> None:
        self._tasks = TasksWorlds(scenario, overrides, 1, encoder)
        super().__init__(self._tasks)

    def summary(self) -> dict[str, Any]:
        """The figures so far, as under `tasks` in a run's summary."""
        return self._tasks.summaries()[0]
