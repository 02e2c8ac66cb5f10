"""Who plays which role in a round, and what is refused before the first."""

from collections.abc import Sequence

from edgebed_controller.policies import check_policy
from edgebed_controller.role import Controller
from edgebed_core.errors import require
from edgebed_core.offloading.settings import ClientSettings, ServerSettings, Task, training_settings
from edgebed_core.roles import Part
from edgebed_core.scenario import Scenario
from edgebed_core.streams import derive
from edgebed_node.server import Server
from edgebed_ue.client import Clients


def client_seed(seed: int, index: int) -> int:
    return derive(seed, "client", index)


def _controller_seed(seed: int, index: int) -> int:
    return derive(seed, "controller")


def parts(
    scenario: Scenario,
    seeds: Sequence[int],
    controller: type[Controller] = Controller,
    timed_tasks: list[Task] | None = None,
) -> list[Part]:
    """With `timed_tasks`, rounds take the time and energy of those tasks, and nobody loads data or trains."""
    settings, server = scenario.offloading, scenario.network.nodes
    training = training_settings(scenario) if scenario.federated.enabled and not timed_tasks else None
    without_policy = settings.model_copy(update={"policy": "exact", "checkpoint": None, "options": {}})
    tasks = timed_tasks or [_stated_task(scenario)]
    clients = ClientSettings(offloading=without_policy, training=training, tasks=tasks, server=server)
    imports = torch_imports(scenario) if training else []
    # The job is centralized by design, and the journal keeps no models from which to replay it.
    return [
        Part("ue", Clients, clients, range(settings.clients), client_seed, decentralized=False, imports=imports),
        Part(
            "node", Server, ServerSettings(offloading=without_policy, training=training), [server], decentralized=False
        ),
        Part("controller", controller, settings, [0], _controller_seed, decentralized=False),
    ]


def _stated_task(scenario: Scenario) -> Task:
    settings = scenario.offloading
    return Task(settings.data_bits, settings.data_bits * settings.cycles_per_bit)


def tasks_of(scenario: Scenario) -> list[Task]:
    """Each client's task. A federated run measures them from its data and its model."""
    clients = range(scenario.offloading.clients)
    if not scenario.federated.enabled:
        return [_stated_task(scenario) for _ in clients]
    from edgebed_core.offloading.training import load_shards

    return [shard.task for shard in load_shards(training_settings(scenario), clients).values()]


def check(scenario: Scenario) -> None:
    """This loads the user's policy, model and data."""
    check_policy(scenario.offloading)
    check_training(scenario)


def torch_imports(scenario: Scenario) -> list[str]:
    return ["edgebed_core.offloading.training", "numpy" if scenario.federated.data_file else "sklearn.datasets"]


def check_training(scenario: Scenario) -> None:
    federated = scenario.federated
    if federated.enabled and not federated.data_file:
        require("sklearn", "digits")
    # The defaults are sound, and torch is slow to load.
    if federated.enabled and federated.model_fields_set != {"enabled"}:
        from edgebed_core.offloading.training import plugin_class

        plugin_class(federated.aggregator, "aggregators", "aggregate")
        tasks_of(scenario)
