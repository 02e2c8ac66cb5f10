"""Settle what a scenario leaves to its files or its seed."""

from pathlib import Path
from typing import Any

from edgebed.runs.folder import input_files
from edgebed_core.errors import BadInput
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import MAX_ENTITIES
from edgebed_core.scenario.lifecycle import SECTIONS, checkpoint_in
from edgebed_core.scenario.tasks import largest

MAX_SLOTS = 100_000_000
LONGEST_WAIT_S = 600  # after a table's last task, when it decides how long the run is
MAX_EMPTY_S = 3600  # between tracks, when they decide how long the run is


def settle(scenario: Scenario) -> Scenario:
    """The scenario with its numbers of UEs, nodes, clients and slots made final. It runs no plug-in."""
    for path in input_files(scenario):
        if not path.exists():
            raise BadInput(f"{path} does not exist")
    if checkpoints := _checkpoints_in_folders(scenario):
        scenario = scenario.replace(checkpoints)
    network = scenario.network
    found: dict[str, Any] = {}
    if network.has_files:
        found |= _counts_in_position_files(scenario)
    if scenario.channel.trace_file and scenario.grouping.enabled:
        found |= _counts_in_trace(scenario.replace(found))
    if network.counts == "poisson":
        from edgebed_core.streams import stream

        least = scenario.offloading.clients if scenario.offloading.enabled else 1
        ues, nodes = stream(scenario.seed, "counts").poisson([network.ues, network.nodes]).tolist()
        found = {"network.counts": "exact", "network.ues": max(least, ues), "network.nodes": nodes}
    if scenario.tasks.enabled and scenario.tasks.file:
        found |= _counts_in_tasks(scenario.replace(found))
    if scenario.channel.backend == "udp":
        found |= defaults_for_ends(scenario, power_control=False)
    ues = found.get("network.ues", network.ues)
    if scenario.offloading.clients > ues and "clients" not in scenario.offloading.model_fields_set:
        found["offloading.clients"] = ues
    scenario = scenario.replace(found) if found else scenario
    scenario.check_counts()
    if network.has_files:
        from edgebed.runs.layout import check_range

        check_range(scenario)
    return scenario


def _checkpoints_in_folders(scenario: Scenario) -> dict[str, str]:
    """A run's folder, or its `checkpoints`, stands for the one file in it. Only that travels with the new run."""
    found = {}
    for section in SECTIONS:
        if (given := getattr(scenario, section).checkpoint) and Path(given).is_dir():
            files = [checkpoint_in(folder, section) for folder in (Path(given), Path(given).parent)]
            if not (file := next((each for each in files if each.is_file() and each.is_relative_to(given)), None)):
                raise BadInput(
                    f"{section}.checkpoint: there is no {files[0]}; a run writes it for a class with state and restore"
                )
            found[f"{section}.checkpoint"] = str(file)
    return found


def defaults_for_ends(scenario: Scenario, power_control: bool) -> dict[str, Any]:
    """A radio in two ends has no pilots, and other defaults suit it."""
    channel, grouping = scenario.channel, scenario.grouping
    found: dict[str, Any] = {"feedback.pilots": False}
    if "bandwidth_hz" not in channel.model_fields_set:
        found["channel.bandwidth_hz"] = channel.max_bps / 10  # so max_bps stands for an SINR of 30 dB
    if not (power_control or channel.power_hook or "power_levels" in grouping.model_fields_set):
        found["grouping.power_levels"] = grouping.sizes[-1]
    return found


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


def _length(scenario: Scenario, slots: int, path: str | None) -> int:
    """A logger whose clock is not yet set starts in 1970."""
    if slots > MAX_SLOTS:
        days = slots * scenario.grouping.slot_s / 86400
        raise BadInput(f"{path} spans {days:,.1f} days, over {MAX_SLOTS:,} slots; check its first time, or set slots")
    return slots


def _counts_in_position_files(scenario: Scenario) -> dict[str, Any]:
    from edgebed_core.inputs.layout import read_layout

    layout, found = read_layout(scenario), {}
    if layout.node_m is not None:
        found["network.nodes"] = len(layout.node_m)
    if layout.ue_m is not None:
        found["network.ues"] = len(layout.ue_m)
    if tracks := layout.tracks:
        found["network.ues"] = tracks.ues
        if "slots" not in scenario.model_fields_set:
            if tracks.longest_empty_s() > MAX_EMPTY_S:
                raise BadInput(
                    f"{scenario.network.ue_file} has {tracks.longest_empty_s() / 3600:,.1f} hours between its tracks; "
                    "set network.align_tracks = true to start them together, or set slots"
                )
            slots = int((tracks.end_s.max() + 1e-6) / scenario.grouping.slot_s) + 1
            found["slots"] = _length(scenario, slots, scenario.network.ue_file)
    return found


def _counts_in_tasks(scenario: Scenario) -> dict[str, Any]:
    """Unless they are set, enough UEs for the table, and enough slots for every task to be done or missed."""
    from edgebed_core.inputs.tasks import read_tasks

    table, path = read_tasks(scenario), scenario.tasks.file
    needed, ues = int(table.ue.max()) + 1, scenario.network.ues
    if table.by_name and scenario.network.ue_file and needed != ues:
        raise BadInput(
            f"{path} names {needed} of the {ues} UEs of network.ue_file; give their numbers, from 0, instead"
        )
    found: dict[str, Any] = {}
    if "ues" not in scenario.network.model_fields_set:
        found |= _count(scenario, "ues", needed, path)
    elif needed > ues:
        raise BadInput(f"{path} has tasks for UE {needed - 1}, counting from 0, and the run has only {ues} UEs")
    if "slots" not in scenario.model_fields_set:
        due_s = table.arrival_s + table.sizes.get("deadline_s", largest(scenario.tasks.deadline_s))
        end_s = min(due_s.max(), table.arrival_s[-1] + LONGEST_WAIT_S)
        found["slots"] = _length(scenario, int(end_s / scenario.grouping.slot_s) + 1, path)
    return found


def _counts_in_trace(scenario: Scenario) -> dict[str, Any]:
    from edgebed_core.inputs.traces import Trace

    trace, path = Trace(scenario), scenario.channel.trace_file
    network, given = scenario.network, scenario.network.model_fields_set
    if trace.replay and scenario.channel.reuse:
        raise BadInput(f"{path} has no gains to the nodes that a UE disturbs, so it cannot replay under channel.reuse")
    # A run's links have no rows for a node that nobody heard, nor for a UE while it was absent.
    absences = trace.replay and bool(network.visits or network.mean_present_slots or network.ue_file)
    found = _count(scenario, "ues", max(trace.ues, network.ues) if absences else trace.ues, path)
    if "nodes" not in given:
        found |= _count(scenario, "nodes", max(trace.nodes, network.nodes) if trace.replay else trace.nodes, path)
    if "bands" not in scenario.channel.model_fields_set:
        found["channel.bands"] = trace.bands
    if trace.slots and "slots" not in scenario.model_fields_set:
        found["slots"] = _length(scenario, trace.slots, path)
    elif trace.longest_run and scenario.slots > trace.longest_run and not absences:
        raise BadInput(
            f"slots is {scenario.slots}, and {path} covers only {trace.slots} of {scenario.grouping.slot_s:g} s"
        )
    return found
