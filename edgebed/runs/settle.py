"""Settle what a scenario leaves to its files or its seed."""

from typing import Any

from edgebed.runs.folder import input_files
from edgebed_core.errors import BadInput
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import MAX_ENTITIES


def settle(scenario: Scenario) -> Scenario:
    """The scenario with its numbers of UEs, nodes, clients and slots made final. It runs no plug-in."""
    for path in input_files(scenario):
        if not path.exists():
            raise BadInput(f"{path} does not exist")
    network = scenario.network
    found: dict[str, Any] = {}
    if network.node_file or network.ue_file:
        found |= _counts_in_position_files(scenario)
    if scenario.channel.trace_file and scenario.grouping.enabled:
        found = _counts_in_trace(scenario) | found
    if network.counts == "poisson":
        from edgebed_core.streams import stream

        least = scenario.offloading.clients if scenario.offloading.enabled else 1
        ues, nodes = stream(scenario.seed, "counts").poisson([network.ues, network.nodes]).tolist()
        found = {"network.counts": "exact", "network.ues": max(least, ues), "network.nodes": nodes}
    ues = found.get("network.ues", network.ues)
    if scenario.offloading.clients > ues and "clients" not in scenario.offloading.model_fields_set:
        found["offloading.clients"] = ues
    scenario = scenario.replace(found) if found else scenario
    scenario.check_counts()
    return scenario


def _count(scenario: Scenario, key: str, available: int, path: str | None) -> dict[str, Any]:
    """What the file offers, unless the user asks for fewer."""
    wanted = getattr(scenario.network, key) if key in scenario.network.model_fields_set else available
    if wanted > available:
        raise BadInput(f"network.{key} is {wanted}, and {path} has only {available}")
    if wanted > MAX_ENTITIES:
        raise BadInput(
            f"{path} has {available} {key}, and the limit is {MAX_ENTITIES}; set network.{key} to use the first ones"
        )
    return {f"network.{key}": wanted}


def _counts_in_position_files(scenario: Scenario) -> dict[str, Any]:
    from edgebed_core.inputs.positions import read_positions

    paths = scenario.network.node_file, scenario.network.ue_file
    found: dict[str, Any] = {}
    for key, path, points in zip(("nodes", "ues"), paths, read_positions(*paths)):
        found |= {} if points is None else _count(scenario, key, len(points), path)
    return found


def _counts_in_trace(scenario: Scenario) -> dict[str, Any]:
    from edgebed_core.inputs.traces import Trace

    trace, path = Trace(scenario), scenario.channel.trace_file
    found = _count(scenario, "ues", trace.ues, path)
    # A node that no UE ever hears has no rows, so the scenario may have more than the trace shows.
    nodes = max(trace.nodes, scenario.network.nodes) if trace.replay else trace.nodes
    found |= {} if "nodes" in scenario.network.model_fields_set else _count(scenario, "nodes", nodes, path)
    if "bands" not in scenario.channel.model_fields_set:
        found["channel.bands"] = trace.bands
    if trace.slots and "slots" not in scenario.model_fields_set:
        found["slots"] = trace.slots
    elif trace.longest_run and scenario.slots > trace.longest_run:
        raise BadInput(
            f"slots is {scenario.slots}, and {path} covers only {trace.slots} of {scenario.grouping.slot_s:g} s"
        )
    return found
