"""Nodes that decide, and the messages that roles may send each other."""

from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from edgebed_core.scenario.base import Int, Probability, Real, Section, part_name, setting
from edgebed_core.scenario.lifecycle import CHECKPOINT, SAVE_SLOTS, TRAINING

if TYPE_CHECKING:
    from edgebed_core.scenario.whole import Scenario

SAVED_SLOTS = 100  # of its allowance toward a neighbour that a sender may save up


class BuiltInPolicy(NamedTuple):
    home: str  # module:Class
    needs_queue: bool = False  # it only schedules
    jobs: tuple[str, ...] = ("grouping", "tasks")


NODE_POLICIES = {
    "fifo": BuiltInPolicy("edgebed_node.policies:Fifo"),
    "shared": BuiltInPolicy("edgebed_node.policies:Shared", needs_queue=True),
    "earliest-deadline": BuiltInPolicy("edgebed_node.policies:EarliestDeadline", needs_queue=True, jobs=("tasks",)),
    "pricing": BuiltInPolicy("edgebed_node.pricing:Pricing", jobs=("grouping",)),
}


class Node(Section):
    policy: Annotated[str, part_name(tuple(NODE_POLICIES), "node_policies")] = setting(
        "fifo", f"{', '.join(NODE_POLICIES)} or a plug-in"
    )
    training: bool = TRAINING
    checkpoint: str | None = CHECKPOINT
    save_slots: Int | None = SAVE_SLOTS
    options: dict[str, Any] = setting({}, "handed to a plug-in policy")

    def told(self) -> dict[str, Any]:
        """What a node is told of these settings. It is handed its own state, and not the file of everyone's."""
        return dict(self) | {"checkpoint": None}

    def check(self, scenario: "Scenario") -> None:
        if self.policy == Node.model_fields["policy"].default:
            return
        if not scenario.grouping.enabled:
            raise ValueError("node.policy decides in slots, and grouping.enabled is false")
        built_in, job = NODE_POLICIES.get(self.policy), scenario.jobs[0]
        if built_in and job not in built_in.jobs and not scenario.federated.over_air:
            raise ValueError(f"node.policy {self.policy} is for {' and '.join(built_in.jobs)}, and this run has {job}")
        if built_in and built_in.needs_queue and job == "grouping" and not scenario.feedback.queued:
            raise ValueError(f'node.policy {self.policy} orders a queue, so it needs feedback.delay = "capacity"')


class Messages(Section):
    bytes_per_slot: Real = setting(0.0, "that a role may send toward each neighbour", ge=0, le=1e6)
    neighbour_range_m: Real = setting(0.0, "within which two UEs, or two nodes, are neighbours", ge=0, le=1e7)
    loss: Probability = setting(0.0, "chance that a message never arrives")
    delay_slots: Int = setting(0, "after the next slot, in which it would otherwise arrive", ge=0, le=1000)
