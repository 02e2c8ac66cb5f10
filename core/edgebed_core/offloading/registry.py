"""The built-in policies and their traits, which are known without importing the policies."""

from typing import NamedTuple


class Policy(NamedTuple):
    home: str  # module:Class, as an entry point gives it
    learns: bool = False
    baseline: bool = False  # every run is compared with it
    max_clients: int | None = None
    shaped_by: tuple[str, ...] = ()  # the settings that a checkpoint must share, besides the objective


POLICIES = {
    "dqn": Policy(
        "edgebed_controller.dqn.paper:PaperDqn",
        learns=True,
        max_clients=100,  # it has an output for each pair of clients
        shaped_by=("clients", "bandwidth_units", "cpu_units", "hidden"),
    ),
    "dqn-shared": Policy("edgebed_controller.dqn.shared:SharedDqn", learns=True, shaped_by=("hidden",)),
    "exact": Policy("edgebed_controller.policies:Exact", baseline=True),
    "local-only": Policy("edgebed_controller.policies:LocalOnly", baseline=True),
    "offload-only": Policy("edgebed_controller.policies:OffloadOnly", baseline=True),
    "random": Policy("edgebed_controller.policies:Random", baseline=True),
}

# With federated.over_air, a policy gives each client a place instead of units.
AIR_POLICIES = {
    "dqn": Policy("edgebed_controller.dqn.air:AirDqn", learns=True),
    "greedy": Policy("edgebed_controller.placing:Greedy", baseline=True),
    "local-only": Policy("edgebed_controller.placing:LocalOnly", baseline=True),
    "offload-only": Policy("edgebed_controller.placing:OffloadOnly", baseline=True),
    "random": Policy("edgebed_controller.placing:Random", baseline=True),
}
