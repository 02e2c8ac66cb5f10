"""What a run's layout is like: the figures that every run reports, and the refusal of one that makes no sense."""

from typing import Any

import numpy as np

from edgebed_channel.propagation import Propagation, weakest_gain
from edgebed_channel.world import World
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.scenario import Scenario

MOMENTS = 200  # at which a track is compared with the sites


def survey(scenario: Scenario, seed: int) -> dict[str, Any]:
    """The summary's `layout`. A figure that does not apply is None."""
    world = World(scenario, [seed])
    network, given = scenario.network, world.given
    found: dict[str, Any] = {
        "sites": network.nodes,
        "ues": network.ues,
        "moving": world.moves,
        "unused_sites": given.unused_sites if given else 0,
        "unused_ues": given.unused_ues if given else 0,
        "skipped_rows": given.skipped_rows if given else 0,
        **dict.fromkeys(("width_m", "height_m", "sites_sharing", "macro_only_ues", "late_ues")),
        **dict.fromkeys(("trace_samples", "trace_repeats")),
    }
    if scenario.channel.trace_file and scenario.grouping.enabled:
        from edgebed_core.inputs.traces import Trace

        trace = Trace(scenario)
        return found | {
            "trace_samples": trace.samples,
            "trace_repeats": trace.repeated,
            "skipped_rows": trace.skipped_rows,
        }
    sites_m = world.node_m[0, :-1]
    points_m = given.points_m if given and len(given.points_m) else np.array([world.low_m, world.high_m])
    found["width_m"], found["height_m"] = np.ptp(points_m, axis=0).round(1).tolist()
    _, at_each_position = np.unique(sites_m.round(1), axis=0, return_counts=True)
    found["sites_sharing"] = int(at_each_position[at_each_position > 1].sum())
    if scenario.grouping.enabled:
        in_run = _in_run(scenario, world)
        gain = Propagation(scenario, world).mean_gain(ue_m=_closest_m(scenario, world))[:, :-1]
        found["macro_only_ues"] = int((in_run & (gain < weakest_gain(scenario)[:, None]).all(1)).sum())
        found["late_ues"] = int((~in_run).sum())
    return found


def _last_s(scenario: Scenario) -> float:
    return (scenario.slots - 1) * scenario.grouping.slot_s


def _in_run(scenario: Scenario, world: World) -> Array:
    if world.tracks is None:
        return np.ones(scenario.network.ues, bool)
    return world.tracks.start_s <= _last_s(scenario) + 1e-6


def _closest_m(scenario: Scenario, world: World) -> Array:
    """Where each UE is, or for a track, where it comes closest to a site."""
    tracks = world.tracks
    if tracks is None or not scenario.network.nodes:
        return world.ue_m
    from scipy.spatial import KDTree

    end_s = np.clip(_last_s(scenario), tracks.start_s, tracks.end_s)
    path_m = np.array([tracks.at(time_s)[0] for time_s in np.linspace(tracks.start_s, end_s, MOMENTS)])
    distance_m, _ = KDTree(world.node_m[0, :-1]).query(path_m)
    return path_m[distance_m.argmin(0), np.arange(tracks.ues)]


def check_range(scenario: Scenario) -> None:
    """Refuse files that leave every UE with the macro station alone. Other radios than these have their own range."""
    network = scenario.network
    modelled = scenario.channel.backend in ("emulator", "gnuradio")
    if not (network.has_files and network.nodes and scenario.grouping.enabled and modelled):
        return
    found = survey(scenario, scenario.seed)
    if found["macro_only_ues"] + found["late_ues"] < network.ues:
        return
    world = World(scenario, [scenario.seed])
    nearest_m = np.linalg.norm(_closest_m(scenario, world)[:, None] - world.node_m[0, :-1], axis=2).min()
    if nearest_m < network.speed_mps * _last_s(scenario):
        return  # it may walk into range
    if network.node_file and network.ue_file:
        cure = "check that both files are of one place and have the same origin"
    else:
        cure = "crop the file with network.window, or give both network.node_file and network.ue_file"
    raise BadInput(
        f"no UE has a node in range: the closest comes within {nearest_m:,.0f} m of one, in an area of "
        f"{found['width_m']:,.0f} by {found['height_m']:,.0f} m; {cure}, or lower grouping.sensitivity_dbm"
    )


def in_words(layout: dict[str, Any]) -> str:
    """One line for a summary's `layout`."""
    ues = _some(layout["ues"], "moving UE" if layout["moving"] else "UE")
    line = f"{_some(layout['sites'], 'site')} and {ues}"
    if layout["trace_samples"] is not None:
        line += f" in {_some(layout['trace_samples'], 'sample')}"
    else:
        line += f" over {layout['width_m']:,.0f} by {layout['height_m']:,.0f} m"
        line += f"; sites that share a position: {layout['sites_sharing']:,}"
    if layout["macro_only_ues"] is not None:
        line += f"; UEs with only the macro station: {layout['macro_only_ues']:,}"
    for key, words in (
        ("late_ues", "tracks that start after the run"),
        ("unused_sites", "sites left out"),
        ("unused_ues", "UEs left out"),
        ("skipped_rows", "rows with no position or no node"),
        ("trace_repeats", "samples replaced by a later one of the same time"),
    ):
        if layout[key]:
            line += f"; {words}: {layout[key]:,}"
    return line


def _some(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"
