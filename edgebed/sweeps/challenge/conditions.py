"""What can be challenged, and under which conditions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgebed_core.scenario import Scenario

Changes = dict[str, Any]


@dataclass(frozen=True)
class Subject:
    """The algorithm of one job, and the columns by which it is judged."""

    job: str
    key: str  # of the scenario, which names the algorithm
    baselines: tuple[str, str]  # the default, and the one for a challenge of the default itself
    score: str
    weakens_by: float  # a loss of score from the first condition
    breaks_by: float
    fallback: str  # is compared with the baseline's where the score is null
    worst: str  # how the unluckiest fare
    settings: Changes = field(default_factory=dict)  # for all its runs


# A scenario's subject is the first whose job it enables.
SUBJECTS = (
    Subject(
        job="tasks",
        key="tasks.policy",
        baselines=("greedy", "random"),
        score="tasks.miss_ratio",
        weakens_by=0.03,
        breaks_by=0.10,
        fallback="tasks.mean_latency_s",
        worst="tasks.worst_ue_miss_ratio",
        settings={"tasks.baselines": []},
    ),
    Subject(
        job="grouping",
        key="grouping.learner",
        baselines=("no-regret", "random"),
        score="grouping.oracle_share",
        weakens_by=0.03,
        breaks_by=0.10,
        fallback="grouping.sum_utility",
        worst="grouping.worst_ue_utility",
    ),
)

# Where a built-in learner is challenged if no scenario is given: one that has the nodes and messages that it counts on.
HOME_SCENARIOS = {"fair": "cooperative"}

# They give no numbers, so that they stay true when a user edits the file.
MEANINGS = {
    "paper": "The scenario as given",
    "no-pilots": "Only the links in use are measured",
    "coarse": "Measurements are noisy and rounded",
    "late": "Feedback is delayed, and some is lost",
    "asynchronous": "A UE may act in only some slots",
    "nr": "5G NR's rates in place of Shannon's",
    "shared-spectrum": "Nodes reuse each other's bands",
    "moving": "The UEs move",
    "crowded": "More UEs share the nodes",
    "failures": "Some nodes die during the run",
    "defectors": "Every third UE is selfish",
    "overloaded": "Tasks arrive faster",
    "lost-messages": "Some of the roles' own messages are lost",
    "late-messages": "The roles' own messages are delayed",
    "field": "All of the radio's conditions at once, but for the delay",
}


def conditions(scenario: Scenario, subject: Subject) -> dict[str, Changes]:
    """What each changes in the scenario. The others are measured against the first."""
    nodes = scenario.network.nodes
    dying = range(0, nodes, 5)[: max(1, round(nodes / 5))]
    deaths = [{"kind": "kill", "role": f"node-{node}", "slot": scenario.slots // 2} for node in dying]
    of_the_radio: dict[str, Changes] = {
        "no-pilots": {"feedback.pilots": False},
        "coarse": {"feedback.noise_db": 3, "feedback.step_db": 2},
        "late": {"feedback.delay": "exponential", "feedback.loss": 0.2},
    }
    if subject.job == "grouping":
        of_the_radio["asynchronous"] = {"grouping.awake": 0.2}
    if scenario.channel.link != "fixed":  # whose rate no SINR changes
        of_the_radio |= {"nr": {"channel.link": "nr"}, "shared-spectrum": {"channel.reuse": 3}}

    found: dict[str, Changes] = {"paper": {}, **of_the_radio}
    found["moving"] = {"network.speed_mps": 5}
    found["crowded"] = {"network.ues": 2 * scenario.network.ues}
    found["failures"] = {"faults": [*(fault.model_dump(exclude_unset=True) for fault in scenario.faults), *deaths]}
    if subject.job == "grouping":
        found["defectors"] = {"grouping.defector": "fictitious"}
    if subject.job == "tasks" and not scenario.tasks.file:
        found["overloaded"] = {"tasks.rate_per_s": (np.array(scenario.tasks.rate_per_s) * 5 / 3).tolist()}
    if scenario.messages.bytes_per_slot:
        found |= {"lost-messages": {"messages.loss": 0.3}, "late-messages": {"messages.delay_slots": 20}}
    found["field"] = {key: value for changes in of_the_radio.values() for key, value in changes.items()}
    del found["field"]["feedback.delay"]
    return found
