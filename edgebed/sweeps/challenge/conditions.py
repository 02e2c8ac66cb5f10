"""What can be challenged, and under which conditions."""

from dataclasses import dataclass
from typing import Any

from edgebed_core.scenario import Scenario

Changes = dict[str, Any]


@dataclass(frozen=True)
class Subject:
    """The algorithm of one job, and the columns by which it is judged."""

    job: str
    key: str  # of the scenario, which names the algorithm
    baseline: str
    score: str
    weakens_by: float  # a loss of score from the first condition
    breaks_by: float
    fallback: str  # is compared with the baseline's where the score is null
    worst: str  # how the unluckiest fare


# A scenario's subject is the first whose job it enables.
SUBJECTS = (
    Subject(
        job="grouping",
        key="grouping.learner",
        baseline="no-regret",
        score="grouping.oracle_share",
        weakens_by=0.03,
        breaks_by=0.10,
        fallback="grouping.sum_utility",
        worst="grouping.worst_ue_utility",
    ),
)

# Where a built-in learner is challenged if no scenario is given: one that has the nodes and messages that it counts on.
HOME_SCENARIOS = {"fair": "cooperative"}

NO_PILOTS = {"feedback.pilots": False}
COARSE = {"feedback.noise_db": 3, "feedback.step_db": 2}
LOSSY = {"feedback.loss": 0.2}
ASYNCHRONOUS = {"grouping.awake": 0.2}
NR = {"channel.link": "nr"}
SHARED_SPECTRUM = {"channel.reuse": 3}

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
    "lost-messages": "Some of the roles' own messages are lost",
    "late-messages": "The roles' own messages are delayed",
    "field": "No pilots; coarse, lossy feedback; asynchronous UEs; NR rates; shared spectrum",
}


def conditions(scenario: Scenario, subject: Subject) -> dict[str, Changes]:
    """What each changes in the scenario. The others are measured against the first."""
    nodes = scenario.network.nodes
    dying = range(0, nodes, 5)[: max(1, round(nodes / 5))]
    deaths = [{"kind": "kill", "role": f"node-{node}", "slot": scenario.slots // 2} for node in dying]
    found: dict[str, Changes] = {
        "paper": {},
        "no-pilots": NO_PILOTS,
        "coarse": COARSE,
        "late": {"feedback.delay": "exponential"} | LOSSY,
        "asynchronous": ASYNCHRONOUS,
        "nr": NR,
        "shared-spectrum": SHARED_SPECTRUM,
        "moving": {"network.speed_mps": 5},
        "crowded": {"network.ues": 2 * scenario.network.ues},
        "failures": {"faults": [*(fault.model_dump(exclude_unset=True) for fault in scenario.faults), *deaths]},
    }
    if subject.job == "grouping":
        found["defectors"] = {"grouping.defector": "fictitious"}
    if scenario.messages.bytes_per_slot:
        found |= {"lost-messages": {"messages.loss": 0.3}, "late-messages": {"messages.delay_slots": 20}}
    return found | {"field": NO_PILOTS | COARSE | LOSSY | ASYNCHRONOUS | NR | SHARED_SPECTRUM}
