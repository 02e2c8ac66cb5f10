"""A mobile-edge-computing testbed in which every UE and edge node is its own process."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgebed.api import run as run
    from edgebed.audit.verdicts import audit_run as audit_run
    from edgebed.conformance import check_learner as check_learner
    from edgebed.conformance import check_radio as check_radio
    from edgebed.conformance import check_task_policy as check_task_policy
    from edgebed.runs.folder import Run as Run
    from edgebed.runs.folder import load_run as load_run
    from edgebed.sweeps.challenge.start import challenge as challenge
    from edgebed.sweeps.compare import compare as compare
    from edgebed.sweeps.runner import sweep as sweep
    from edgebed_channel.radios.base import Capabilities as Capabilities
    from edgebed_channel.radios.base import Radio as Radio
    from edgebed_channel.radios.base import Report as Report
    from edgebed_controller.agents import AgentPolicy as AgentPolicy
    from edgebed_controller.problem import Allocation as Allocation
    from edgebed_core.ends.base import Link as Link
    from edgebed_core.ends.base import NodeEnd as NodeEnd
    from edgebed_core.ends.base import RadioEnds as RadioEnds
    from edgebed_core.ends.base import UeEnd as UeEnd
    from edgebed_core.ends.udp import Udp as Udp
    from edgebed_core.errors import BadInput as BadInput
    from edgebed_core.errors import RunFailed as RunFailed
    from edgebed_core.grouping.planner import Planner as Planner
    from edgebed_core.scenario import Scenario as Scenario
    from edgebed_core.streams import Draws as Draws
    from edgebed_core.tasks.model import GROUP as GROUP
    from edgebed_core.tasks.model import LOCAL as LOCAL
    from edgebed_ue.learners import BatchedLearner as BatchedLearner
    from edgebed_ue.learners.agents import GroupingAgent as GroupingAgent
    from edgebed_ue.tasks.encoder import TaskAgent as TaskAgent
    from edgebed_ue.tasks.encoder import TaskEncoder as TaskEncoder

# Names load on first use, so that the command line and each role import only what they need.
_HOMES = {
    "edgebed.api": ("run",),
    "edgebed.audit.verdicts": ("audit_run",),
    "edgebed.conformance": ("check_learner", "check_radio", "check_task_policy"),
    "edgebed.runs.folder": ("Run", "load_run"),
    "edgebed.sweeps.challenge.start": ("challenge",),
    "edgebed.sweeps.compare": ("compare",),
    "edgebed.sweeps.runner": ("sweep",),
    "edgebed_channel.radios.base": ("Capabilities", "Radio", "Report"),
    "edgebed_controller.agents": ("AgentPolicy",),
    "edgebed_controller.problem": ("Allocation",),
    "edgebed_core.ends.base": ("Link", "NodeEnd", "RadioEnds", "UeEnd"),
    "edgebed_core.ends.udp": ("Udp",),
    "edgebed_core.errors": ("BadInput", "RunFailed"),
    "edgebed_core.grouping.planner": ("Planner",),
    "edgebed_core.scenario": ("Scenario",),
    "edgebed_core.tasks.model": ("GROUP", "LOCAL"),
    "edgebed_ue.tasks.encoder": ("TaskAgent", "TaskEncoder"),
    "edgebed_core.streams": ("Draws",),
    "edgebed_ue.learners": ("BatchedLearner",),
    "edgebed_ue.learners.agents": ("GroupingAgent",),
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home), name)
    raise AttributeError(f"module 'edgebed' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
