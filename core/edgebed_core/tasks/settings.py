"""What a UE is told of a scenario of tasks. It says nothing of the layout, the seed or the nodes' CPUs."""

from typing import Any

from edgebed_core.grouping.game import Game
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import Section
from edgebed_core.scenario.tasks import repeated


class TaskUeSettings(Section):
    game: Game  # the slots and links, and the learner that picks the group
    policy: str
    local_cpu_hz: list[float]  # repeated over the UEs
    capacitance: float
    max_open: int
    training: bool
    options: dict[str, Any]

    @classmethod
    def of(cls, scenario: Scenario, ue: int) -> "TaskUeSettings":
        tasks = scenario.tasks
        return cls.model_construct(
            game=Game.of(scenario, ue),
            policy=repeated(tasks.policies, ue),
            local_cpu_hz=tasks.local_cpu_hz,
            capacitance=tasks.capacitance,
            max_open=tasks.max_open,
            training=tasks.training,
            options=tasks.options,
        )
