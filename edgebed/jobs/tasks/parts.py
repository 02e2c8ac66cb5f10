"""Who plays which role in the tasks job, and what each is told."""

from collections import defaultdict
from collections.abc import Sequence

from edgebed.jobs.grouping.checks import check_grouping
from edgebed_core.errors import BadInput
from edgebed_core.roles import Part
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.tasks import TASK_POLICIES, repeated
from edgebed_core.tasks.settings import TaskUeSettings
from edgebed_node import policies as node_policies
from edgebed_node.tasks import TaskNode, TaskNodeSettings
from edgebed_ue.tasks.plugin import policy_class
from edgebed_ue.tasks.role import TaskUe


def parts(scenario: Scenario, seeds: Sequence[int]) -> list[Part]:
    return [*ue_parts(scenario), node_part(scenario)]


def ue_parts(scenario: Scenario) -> list[Part]:
    alike = defaultdict(list)
    for ue in range(scenario.network.ues):
        alike[repeated(scenario.tasks.policies, ue), scenario.learner_of(ue), scenario.grouping.budget_of(ue)].append(
            ue
        )
    return [
        Part("ue", TaskUe, TaskUeSettings.of(scenario, ues[0]), ues, imports=_imports(policy))
        for (policy, *_), ues in alike.items()
    ]


def _imports(policy: str) -> list[str]:
    return [TASK_POLICIES[policy].partition(":")[0]] if policy in TASK_POLICIES else []


def node_part(scenario: Scenario) -> Part:
    settings = TaskNodeSettings(
        **scenario.node.told(),
        capacity_hz=None,
        cpu_hz=scenario.tasks.node_cpu_hz,
        slot_s=scenario.grouping.slot_s,
        bytes_per_slot=scenario.messages.bytes_per_slot,
    )
    return Part("node", TaskNode, settings, range(scenario.network.nodes + 1))


def check(scenario: Scenario) -> None:
    check_grouping(scenario)
    node_policies.policy_class(scenario.node.policy)
    for name in dict.fromkeys(scenario.tasks.policies):
        if name not in TASK_POLICIES and not hasattr(policy_class(name), "place"):
            raise BadInput(f"{name} has no method place")
