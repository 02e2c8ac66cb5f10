"""Who plays which role in the grouping job, and what each is told."""

from collections import defaultdict
from collections.abc import Sequence

from edgebed.jobs.grouping.checks import check_grouping
from edgebed_core.grouping.game import Game
from edgebed_core.roles import Part
from edgebed_core.scenario import Scenario
from edgebed_node.grouping import ElasticNode, NodeSettings, QueueingNode
from edgebed_ue.grouping import GroupingUe


def parts(scenario: Scenario, seeds: Sequence[int]) -> list[Part]:
    return [*ue_parts(scenario, seeds), *node_parts(scenario)]


def ue_parts(scenario: Scenario, seeds: Sequence[int]) -> list[Part]:
    if scenario.privileged:
        from edgebed.jobs.grouping.privileged import privileged_part

        return [privileged_part(scenario, seeds)]
    by_learner = defaultdict(list)
    for ue in range(scenario.network.ues):
        by_learner[scenario.learner_of(ue)].append(ue)
    return [Part("ue", GroupingUe, Game.of(scenario, ues[0]), ues) for ues in by_learner.values()]


def slot_bits(scenario: Scenario, node: int) -> float | None:
    """What a node can compute in a slot; None if it is elastic."""
    if not scenario.feedback.queued:
        return None
    return scenario.feedback.capacity_of(node) * scenario.grouping.slot_s / scenario.grouping.cycles_per_bit


def node_parts(scenario: Scenario) -> list[Part]:
    by_capacity = defaultdict(list)
    for node in range(scenario.network.nodes + 1):
        by_capacity[slot_bits(scenario, node)].append(node)
    role = QueueingNode if scenario.feedback.queued else ElasticNode
    shared = {"cycles_per_bit": scenario.grouping.cycles_per_bit, "max_slots": scenario.feedback.max_slots}
    return [Part("node", role, NodeSettings(slot_bits=bits, **shared), nodes) for bits, nodes in by_capacity.items()]


def check(scenario: Scenario) -> None:
    check_grouping(scenario)
