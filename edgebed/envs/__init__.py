"""The jobs as environments for standard reinforcement-learning tools."""

from edgebed_core.errors import require

require("gymnasium", "rl")
require("pettingzoo", "rl")

from edgebed.envs.grouping import GroupingEnv, GroupingWorlds  # noqa: E402
from edgebed.envs.offloading import OffloadingEnv  # noqa: E402
from edgebed.envs.tasks import TasksEnv, TasksWorlds  # noqa: E402

__all__ = ["GroupingEnv", "GroupingWorlds", "OffloadingEnv", "TasksEnv", "TasksWorlds"]
