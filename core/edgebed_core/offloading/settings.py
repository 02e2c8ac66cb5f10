"""What the client, the server and the controller are told of the scenario. None gets the run's seed."""

from typing import NamedTuple

from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import Section
from edgebed_core.scenario.offloading import Federated, Offloading
from edgebed_core.streams import derive


class Training(Section):
    federated: Federated
    clients: int
    seed: int  # shared: it splits the data and starts the model


class Task(NamedTuple):
    """A client's work in a round."""

    bits: float
    cycles: float


class ServerSettings(Section):
    offloading: Offloading
    training: Training | None


class ClientSettings(ServerSettings):
    server: int  # the node
    tasks: list[Task]  # repeated over the clients; with `training`, a client measures its own


def training_settings(scenario: Scenario) -> Training:
    seed = derive(scenario.seed, "training")
    return Training(federated=scenario.federated, clients=scenario.offloading.clients, seed=seed)
