"""Who plays which role in rounds over the air, and what is refused before the first."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from edgebed.jobs.grouping.checks import check_grouping
from edgebed.jobs.offloading.parts import check_training, torch_imports
from edgebed_controller.checkpoint import read_checkpoint
from edgebed_controller.placing import AirController, AirControllerSettings, air_policy_class
from edgebed_core.errors import BadInput
from edgebed_core.grouping.game import Game
from edgebed_core.offloading.registry import AIR_POLICIES
from edgebed_core.offloading.settings import training_settings
from edgebed_core.roles import Part
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import Section
from edgebed_node.trusted import Relay, TrustedNode, TrustedSettings
from edgebed_ue.air_client import AirClients, AirClientSettings
from edgebed_ue.grouping import GroupingUe


def trusted_nodes(scenario: Scenario) -> list[int]:
    """The macro station is the last."""
    return sorted({*scenario.federated.trusted_nodes, scenario.network.nodes})


def parts(scenario: Scenario, seeds: Sequence[int]) -> list[Part]:
    settings, trusted = scenario.offloading, trusted_nodes(scenario)
    without_policy = settings.model_copy(update={"policy": "exact", "checkpoint": None, "options": {}})
    shared: dict[str, Any] = {"offloading": without_policy, "training": training_settings(scenario)}
    alike = defaultdict(list)
    for ue in range(scenario.network.ues):
        alike[ue < settings.clients, scenario.learner_of(ue), scenario.grouping.budget_of(ue)].append(ue)
    cast = []
    for (is_client, *_), ues in alike.items():
        game = Game.of(scenario, ues[0])
        if is_client:
            own = AirClientSettings(**shared, game=game, trusted=trusted)
            cast.append(Part("ue", AirClients, own, ues, imports=torch_imports(scenario)))
        else:
            cast.append(Part("ue", GroupingUe, game, ues))
    for node in trusted:
        cast.append(Part("node", TrustedNode, TrustedSettings(**shared, slot_s=scenario.grouping.slot_s), [node]))
    if relays := [node for node in range(scenario.network.nodes) if node not in trusted]:
        cast.append(Part("node", Relay, Section(), relays))
    cast.append(Part("controller", AirController, AirControllerSettings(**dict(settings), trusted=trusted), [0]))
    # The journal keeps no models from which to replay the job.
    return [part._replace(decentralized=False) for part in cast]


def check(scenario: Scenario) -> None:
    settings, name = scenario.offloading, scenario.offloading.policy
    if beyond := [node for node in scenario.federated.trusted_nodes if node > scenario.network.nodes]:
        raise BadInput(f"federated.trusted_nodes has {beyond[0]}, and there are only {scenario.network.nodes} nodes")
    if scenario.federated.train_slots >= scenario.slots:
        raise BadInput(f"federated.train_slots leaves none of the {scenario.slots} slots for the evaluation")
    if name in AIR_POLICIES:
        learns = AIR_POLICIES[name].learns
    else:
        kind = air_policy_class(name)
        if not hasattr(kind, "place"):
            raise BadInput(f"{name} has no method place, which federated.over_air needs")
        learns = hasattr(kind, "learn")
    if learns and not (settings.checkpoint or (scenario.federated.train_slots and settings.episodes)):
        raise BadInput(f"{name} would be evaluated untrained; set federated.train_slots or offloading.checkpoint")
    read_checkpoint(settings)
    check_grouping(scenario)
    check_training(scenario)
