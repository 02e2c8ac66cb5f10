"""Who plays which role in the grouping job, and what each is told."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from edgebed.jobs.grouping.checks import check_grouping
from edgebed_core.grouping.game import Game
from edgebed_core.link import LinkModel
from edgebed_core.roles import Part
from edgebed_core.scenario import Scenario
from edgebed_node.grouping import ElasticNode, QueueingNode
from edgebed_node.policies import policy_class
from edgebed_node.stream_policies import NodeSettings
from edgebed_ue.grouping import GroupingUe
from edgebed_ue.learners import module_of


def parts(scenario: Scenario, seeds: Sequence[int]) -> list[Part]:
    return [*ue_parts(scenario, seeds), *node_parts(scenario)]


def ue_parts(scenario: Scenario, seeds: Sequence[int]) -> list[Part]:
    if scenario.privileged:
        from edgebed.jobs.grouping.privileged import privileged_part

        return [privileged_part(scenario, seeds)]
    alike = defaultdict(list)
    for ue in range(scenario.network.ues):
        alike[scenario.learner_of(ue), scenario.grouping.budget_of(ue)].append(ue)
    return [
        Part("ue", GroupingUe, Game.of(scenario, ues[0]), ues, imports=[module_of(learner)])
        for (learner, _), ues in alike.items()
    ]


def slot_bits(scenario: Scenario, node: int) -> float | None:
    """What a node can compute in a slot; None if it is elastic."""
    if not scenario.feedback.queued:
        return None
    return scenario.feedback.capacity_of(node) * scenario.grouping.slot_s / scenario.grouping.cycles_per_bit


def node_parts(scenario: Scenario) -> list[Part]:
    grouping, feedback = scenario.grouping, scenario.feedback
    by_capacity = defaultdict(list)
    for node in range(scenario.network.nodes + 1):
        by_capacity[feedback.capacity_of(node) if feedback.queued else None].append(node)
    settings = partial(
        NodeSettings,
        **scenario.node.told(),
        slot_s=grouping.slot_s,
        bytes_per_slot=scenario.messages.bytes_per_slot,
        cycles_per_bit=grouping.cycles_per_bit,
        max_slots=feedback.max_slots,
        bands=scenario.channel.bands,
        power_levels=grouping.power_levels,
        link=LinkModel.of(scenario.channel),
    )
    role = QueueingNode if feedback.queued else ElasticNode
    return [Part("node", role, settings(capacity_hz=hz), nodes) for hz, nodes in by_capacity.items()]


def check(scenario: Scenario) -> None:
    check_grouping(scenario)
    policy_class(scenario.node.policy)
