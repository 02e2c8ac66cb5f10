"""The sites, UEs and tracks that a scenario's files give: cropped, projected and checked."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.inputs.formats import File
from edgebed_core.inputs.positions import Points, read_points
from edgebed_core.inputs.projection import middle, project
from edgebed_core.inputs.tracks import Tracks
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import MAX_ENTITIES
from edgebed_core.scenario.network import Network, Window

MAX_EXTENT_M = 1e6
# A point is far from the rest beyond both this distance from their middle and this multiple of their median distance.
FAR_M, FAR_TRACK_M, FAR_RATIO = 5e3, 50e3, 20
TOP_SPEED_MPS = 300  # a long leg that is faster than this is a wrong fix


class Layout(NamedTuple):
    """In metres. What no file gives is None, and UEs have either `ue_m` or `tracks`."""

    node_m: Array | None
    ue_m: Array | None
    tracks: Tracks | None
    points_m: Array  # every position in use
    unused_sites: int
    unused_ues: int
    skipped_rows: int


class _Chosen(NamedTuple):
    points: Points
    unused: int  # sites or UEs
    leaves: Array | None = None  # for tracks: the points after which one goes out of the window


def read_layout(scenario: Scenario) -> Layout:
    """The parts of a run all ask for it, and the files are parsed only once."""
    network = scenario.network
    node_file, ue_file = (File.at(path) if path else None for path in (network.node_file, network.ue_file))
    return _layout(node_file, ue_file, network.model_dump_json(exclude_unset=True), scenario.grouping.slot_s)


@lru_cache(maxsize=1)
def _layout(node_file: File | None, ue_file: File | None, network_json: str, slot_s: float) -> Layout:
    network, chosen = Network.model_validate_json(network_json), {}
    for kind, file, columns in (("node", node_file, network.node_columns), ("ue", ue_file, network.ue_columns)):
        if file:
            points = read_points(file, kind, tuple(columns), network.coordinates, slot_s)
            chosen[kind] = _choose(points, network, f"{kind}s")
    files = [each.points for each in chosen.values()]
    metres = dict(zip(chosen, _on_one_plane(files)))
    if not network.window:
        for points, xy_m in zip(files, metres.values()):
            _refuse_strays(points, xy_m)
    points_m = np.concatenate(list(metres.values()))
    if len(points_m) and (extent_m := np.ptp(points_m, axis=0).max()) > MAX_EXTENT_M:
        raise BadInput(
            f"the positions in {' and '.join(each.path for each in files)} span {extent_m / 1000:,.0f} km, and the "
            f"limit is {MAX_EXTENT_M / 1000:,.0f} km; check the order of the coordinates, or {_crop(files[0])}"
        )
    tracks = None
    if "ue" in chosen and chosen["ue"].leaves is not None:
        tracks = _tracks(chosen["ue"], metres.pop("ue"), network)
    unused = {kind: each.unused for kind, each in chosen.items()}
    skipped = sum(points.skipped_rows for points in files)
    return Layout(
        metres.get("node"), metres.get("ue"), tracks, points_m, unused.get("node", 0), unused.get("ue", 0), skipped
    )


def _choose(points: Points, network: Network, key: str) -> _Chosen:
    """The rows in use: those in the window, and of these the first `network.nodes` or `network.ues`."""
    if points.track is None or points.time_s is None:
        inside = points.take(_inside(points, network.window))
        used = inside.take(slice(_count(inside, len(inside.xy), network, key)))
        if np.isnan(used.xy).any():
            point, axis = np.argwhere(np.isnan(used.xy))[0]
            raise used.error(point, f"{('longitude', 'latitude')[axis] if used.degrees else 'xy'[axis]} is missing")
        return _Chosen(used, len(points.xy) - len(used.xy))
    points = points.take(np.lexsort((points.time_s, points.track)))
    assert points.track is not None
    keep = _inside(points, network.window)
    leaves = np.append(~keep[1:], True)
    seen = np.flatnonzero(np.bincount(points.track[keep]))
    count = _count(points, len(seen), network, key)
    keep &= points.track <= seen[count - 1]
    used = replace(points.take(keep), track=seen.searchsorted(points.track[keep]))
    return _Chosen(used, int(points.track[-1]) + 1 - count, leaves[keep])


def _inside(points: Points, window: Window | None) -> Array:
    if window is None:
        return np.ones(len(points.xy), bool)
    if points.degrees != (window.latitude is not None):
        wanted = "latitude and longitude" if points.degrees else "x and y"
        raise BadInput(f"network.window needs {wanted}, as {points.path} has")
    if points.degrees:
        offset_m = project(points.xy, np.array([window.longitude, window.latitude]))
    else:
        offset_m = points.xy - [window.x, window.y]
    inside = np.abs(offset_m).max(1) <= window.side_m / 2
    if not inside.any():
        raise BadInput(f"network.window holds nothing of {points.path}; {_crop(points)}")
    return inside


def _count(points: Points, available: int, network: Network, key: str) -> int:
    """What the file offers, unless the user asks for fewer."""
    wanted = getattr(network, key) if key in network.model_fields_set else available
    has = f"{points.path} has {'only ' if wanted > available else ''}{available:,}"
    within = " in network.window" if network.window else ""
    if wanted > available:
        raise BadInput(f"network.{key} is {wanted}, and {has}{within}")
    if wanted > MAX_ENTITIES:
        raise BadInput(
            f"{has} {key}{within}, and the limit is {MAX_ENTITIES:,}; "
            f"set network.{key} to use the first ones, or {_crop(points)}"
        )
    return wanted


def _crop(points: Points) -> str:
    """The advice to set a window, about a point in the midst of the others."""
    xy = points.xy[np.isfinite(points.xy).all(1)]
    if not len(xy):
        return "give its rows positions"
    east, north = xy[np.abs(xy - np.median(xy, 0)).sum(1).argmin()]
    centre = f"latitude = {north:.4f}, longitude = {east:.4f}" if points.degrees else f"x = {east:.0f}, y = {north:.0f}"
    return f"crop it with network.window = {{{centre}, side_m = 2000}}"


def _on_one_plane(files: list[Points]) -> list[Array]:
    """Degrees become metres from the south-west corner of all the points."""
    if len({points.degrees for points in files}) > 1:
        raise BadInput(
            f"{' and '.join(points.path for points in files)} must both be in metres, or both in latitude and "
            'longitude; network.coordinates can name the system of x and y, such as "EPSG:32755"'
        )
    everyone = np.concatenate([points.xy for points in files])
    if files[0].degrees and len(everyone):
        everyone = project(everyone, middle(everyone)).clip(-1e9, 1e9)  # the antipode is infinitely far
        everyone -= everyone.min(0)
    return np.split(everyone, [len(files[0].xy)])[: len(files)]


def _refuse_strays(points: Points, xy_m: Array) -> None:
    """A few wrong rows would stretch the area, and with it everything that is placed at random."""
    candidates, least_m = np.arange(len(xy_m)), FAR_M
    if points.track is not None and points.time_s is not None:
        same_track, leg_s = np.diff(points.track) == 0, np.diff(points.time_s)
        leg_m = np.hypot(*np.diff(xy_m, axis=0).T)
        if (jumps := same_track & (leg_s > 0) & (leg_m > np.maximum(FAR_M, TOP_SPEED_MPS * leg_s))).any():
            leg = int(jumps.argmax())
            raise points.error(
                leg + 1,
                f"the track jumps {leg_m[leg] / 1000:,.0f} km in {leg_s[leg]:g} s; "
                f"delete the wrong point, or {_crop(points)}",
            )
        candidates, least_m = np.flatnonzero(np.append(True, ~same_track)), FAR_TRACK_M
    if len(candidates) < 3:
        return
    distance_m = np.hypot(*(xy_m[candidates] - np.median(xy_m[candidates], 0)).T)
    far = distance_m > max(least_m, FAR_RATIO * np.median(distance_m))
    if far.any():
        others = f", and {far.sum() - 1:,} more are far from them too" if far.sum() > 1 else ""
        raise points.error(
            candidates[far.argmax()],
            f"it lies about {distance_m[far.argmax()] / 1000:,.0f} km from the rest{others}; "
            f"delete what is wrong in the file, or {_crop(points)}",
        )


def _tracks(chosen: _Chosen, xy_m: Array, network: Network) -> Tracks:
    points = chosen.points
    assert points.track is not None and points.time_s is not None and chosen.leaves is not None
    if network.speed_mps:
        raise BadInput(f"{points.path} holds tracks, which set each UE's speed; leave network.speed_mps at 0")
    # A logger may repeat a timestamp now and then. Rows that keep leaping from place to place are several UEs.
    within_reach_m = 5 + TOP_SPEED_MPS * np.diff(points.time_s)
    apart = (np.diff(points.track) == 0) & (np.hypot(*np.diff(xy_m, axis=0).T) > within_reach_m)
    if apart.sum() > len(xy_m) / 4:
        raise points.error(
            apart.argmax() + 1, "one UE is in two places at once; name the column that tells UEs apart id"
        )
    start_s = points.time_s.min()
    if network.align_tracks:
        start_s = points.time_s[points.track.searchsorted(points.track)]
    return Tracks(points.track, points.time_s - start_s, xy_m, chosen.leaves)
