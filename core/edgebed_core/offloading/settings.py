"""What the client, the server and the controller are told of the scenario. None gets the run's seed."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import Section
from edgebed_core.scenario.offloading import Federated, Offloading
from edgebed_core.streams import derive


class Training(Section):
    federated: Federated
    clients: int
    seed: int  # shared: it splits the data and starts the model
    data_digest: str = ""  # of federated.data_file, by which a client knows that its own shard is not stale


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
    federated, digest = scenario.federated, ""
    if federated.data_file and Path(federated.data_file).is_file():
        with Path(federated.data_file).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    return Training(federated=federated, clients=scenario.offloading.clients, seed=seed, data_digest=digest)
