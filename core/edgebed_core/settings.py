"""Each role's slice of the scenario. No role gets the master seed, from which it could rebuild the channel."""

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


def controller_settings(scenario: Scenario) -> ControllerSettings:
    return ControllerSettings(seed=derive(scenario.seed, "controller"), offloading=scenario.offloading)
