"""Each role's slice of the scenario. No role gets the master seed, from which it could rebuild the channel."""

from collections.abc import Sequence

from edgebed_core.grouping.game import Game
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import Section
from edgebed_core.scenario.offloading import Federated, Offloading
from edgebed_core.streams import derive


class Training(Section):
    federated: Federated
    clients: int
    seed: int  # shared: it splits the data and starts the model


class ClientSettings(Section):
    index: int
    seed: int
    cpu_hz: float
    battery_j: float
    offloading: Offloading
    training: Training | None


class UeSettings(Section):
    index: int
    seeds: list[int]  # one for each run
    game: Game | None
    client: ClientSettings | None


class QueueSettings(Section):
    cycles_per_bit: float
    slot_bits: float | None  # what a node computes in a slot; None is elastic
    max_slots: int


class NodeSettings(Section):
    runs: int
    queue: QueueSettings
    offloading: Offloading | None
    training: Training | None


class ControllerSettings(Section):
    seed: int
    offloading: Offloading


def training_settings(scenario: Scenario) -> Training:
    seed = derive(scenario.seed, "training")
    return Training(federated=scenario.federated, clients=scenario.offloading.clients, seed=seed)


def _training(scenario: Scenario) -> Training | None:
    return training_settings(scenario) if scenario.federated.enabled else None


def _without_controller(offloading: Offloading) -> Offloading:
    return offloading.model_copy(update={"policy": "exact", "checkpoint": None, "options": {}})


def client_settings(scenario: Scenario, index: int) -> ClientSettings | None:
    offloading = scenario.offloading
    if not offloading.enabled or index >= offloading.clients:
        return None
    cpu_hz = offloading.local_cpu_hz[index % len(offloading.local_cpu_hz)]
    battery_j = offloading.battery_j[index % len(offloading.battery_j)]
    own = _without_controller(offloading).model_copy(update={"local_cpu_hz": [cpu_hz], "battery_j": [battery_j]})
    seed = derive(scenario.seed, "client", index)
    return ClientSettings(
        index=index, seed=seed, cpu_hz=cpu_hz, battery_j=battery_j, offloading=own, training=_training(scenario)
    )


def learner_seeds(seeds: Sequence[int], ues: Sequence[int]) -> list[int]:
    return [derive(seed, "ue", ue) for ue in ues for seed in seeds]


def ue_settings(scenario: Scenario, seeds: Sequence[int], index: int) -> UeSettings:
    game = Game.of(scenario, index) if scenario.grouping.enabled else None
    client = client_settings(scenario, index)
    return UeSettings.model_construct(index=index, seeds=learner_seeds(seeds, [index]), game=game, client=client)


def node_settings(scenario: Scenario, runs: int, index: int) -> NodeSettings:
    grouping, feedback = scenario.grouping, scenario.feedback
    slot_bits = feedback.capacity_hz * grouping.slot_s / grouping.cycles_per_bit
    queue = QueueSettings(
        cycles_per_bit=grouping.cycles_per_bit,
        slot_bits=slot_bits if feedback.delay == "capacity" else None,
        max_slots=feedback.max_slots,
    )
    if not (scenario.offloading.enabled and index == scenario.network.nodes):
        return NodeSettings(runs=runs, queue=queue, offloading=None, training=None)
    offloading = _without_controller(scenario.offloading)
    return NodeSettings(runs=runs, queue=queue, offloading=offloading, training=_training(scenario))


def controller_settings(scenario: Scenario) -> ControllerSettings:
    return ControllerSettings(seed=derive(scenario.seed, "controller"), offloading=scenario.offloading)


def settings_for(scenario: Scenario, seeds: Sequence[int], role: str) -> Section:
    kind, _, index = role.partition("-")
    if kind == "ue":
        return ue_settings(scenario, seeds, int(index))
    return node_settings(scenario, len(seeds), int(index)) if kind == "node" else controller_settings(scenario)
