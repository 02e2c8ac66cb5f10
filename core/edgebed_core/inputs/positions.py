"""The points in one file of sites, UEs or tracks, in metres or in degrees."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.inputs import formats
from edgebed_core.inputs.formats import File
from edgebed_core.inputs.labels import read_labels
from edgebed_core.inputs.projection import to_degrees
from edgebed_core.inputs.tables import Table, first_known
from edgebed_core.inputs.times import seconds, time_columns

_OWNERS = ("", "site", "node", "ue", "user", "gps", "pos", "position", "coord", "location", "vehicle", "person")
_DEGREES = ("", "deg", "degree", "degrees", "dd", "dec", "decimal", "wgs84", "n", "e")
_LENGTHS = ("", "m", "metres", "meters", "km")
_MOVERS = ("ue", "vehicle", "veh", "car", "taxi", "bus", "user", "person", "device", "agent", "node", "track", "trip")


def _spellings(words: Iterable[str], units: Iterable[str]) -> list[str]:
    return [owner + word + unit for owner in _OWNERS for word in words for unit in units]


_GEOGRAPHIC = {
    "latitude": _spellings(("latitude", "lat"), _DEGREES),
    "longitude": _spellings(("longitude", "lon", "lng", "long"), _DEGREES),
}
_PLANE = {
    axis: _spellings((axis, f"{axis}pos", f"{axis}coord", f"{axis}coordinate", word, f"{word}ing"), _LENGTHS)
    for axis, word in (("x", "east"), ("y", "north"))
}
_OTHERS = {
    "id": [*(mover + end for mover in _MOVERS for end in ("id", "", "name", "no")), "trackfid", "id", "name"],
    "step": ["step", "frame", "frameid", "tick"],
    "minutes": _spellings(("latitude", "lat"), ("minutes",)),
}
# In a drive test a node is the serving one, and in a GPS log a track is a heading.
_MEANS_OTHERWISE_BESIDE = {"node": "cellid", "nodeid": "cellid", "track": "speed"}
# SUMO's CSV gives people columns of their own.
_PEOPLE = {"person id": ["personid"], "person x": ["personx"], "person y": ["persony"]}
# OpenCelliD's files for single countries have no header.
_OPENCELLID = ("radio", "mcc", "net", "area", "cell", "unit", "lon", "lat")


@dataclass(frozen=True)
class Points:
    """`xy[point]` is metres east and north, or longitude and latitude. It is NaN for a row with no position."""

    path: str
    where: str  # how a message names a row, but for its number
    number: Array
    xy: Array
    degrees: bool
    time_s: Array | None = None  # only tracks have times
    track: Array | None = None
    skipped_rows: int = 0  # of tracks, with no position

    def take(self, rows: Array | slice) -> "Points":
        taken = replace(self, number=self.number[rows], xy=self.xy[rows])
        if self.time_s is None or self.track is None:
            return taken
        return replace(taken, time_s=self.time_s[rows], track=self.track[rows])

    def error(self, point: int, problem: str) -> BadInput:
        return BadInput(f"{self.where} {self.number[point]}: {problem}")


def _pick(names: list[str]) -> dict[str, str] | None:
    for spellings in (_GEOGRAPHIC, _PLANE):
        if len(found := first_known(names, spellings)) == 2:
            people = first_known(names, _PEOPLE) if found.get("x") == "vehiclex" else {}
            others = [name for name in names if _MEANS_OTHERWISE_BESIDE.get(name) not in names]
            return found | time_columns(names) | first_known(others, _OTHERS) | people
    return None


@lru_cache(maxsize=2)
def read_points(file: File, kind: str, columns: tuple[str, ...], coordinates: str | None, slot_s: float) -> Points:
    """`kind` is node or ue. The other arguments are the settings of those names."""
    if not columns and re.match(r"(GSM|UMTS|LTE|NR|CDMA)(,-?[\d.]*){13}\s", formats.beginning(file.path)):
        columns = _OPENCELLID
    table = Table(file.path, _pick, "x and y, or latitude and longitude", columns, f"network.{kind}_columns")
    if "minutes" in table.names:
        raise BadInput(f"{file.path} has degrees and minutes in separate columns; join them as decimal degrees")
    if _PEOPLE.keys() <= table.names.keys():
        walking = table.empty("id") & ~table.empty("person id")
        table.fill("id", walking, "person " + table.text("person id"))
        for axis in "xy":
            table.fill(axis, walking, table.text(f"person {axis}"))
    timed = "time" in table.names and not table.empty("time").all()
    xy, degrees = _coordinates(table, coordinates)
    points = Points(str(file.path), table.where, table.row_numbers, xy, degrees)
    if kind == "node":
        if timed and "id" in table.names and _ids_move(table, xy) and table.names["id"] != "name":
            raise BadInput(f"{file.path} holds tracks, and nodes do not move; give it as network.ue_file")
        return points
    if timed:
        return _as_tracks(table, points, slot_s)
    if "step" in table.names or (table.names.get("id", "name") != "name" and _ids_move(table, xy)):
        raise BadInput(f"{file.path} looks like tracks, and has no times; tracks need a column named time, in seconds")
    return points


def _ids_move(table: Table, xy: Array) -> bool:
    """Whether the rows are a few ids, each in many places."""
    if table.empty("id").any():
        return False
    ids = table.series("id").nunique()
    return 3 * ids <= len(xy) and 3 * ids <= len(np.unique(xy[:, 0] + 1j * xy[:, 1]))


def _as_tracks(table: Table, points: Points, slot_s: float) -> Points:
    """Rows with no position are left out: SUMO writes them for an empty road, and a logger while it has no fix."""
    fixed = np.isfinite(points.xy.sum(1))
    if points.degrees:
        fixed &= points.xy.any(1)
    if not fixed.any():
        raise BadInput(f"{table.path} holds no positions")
    skipped = ~fixed & ~table.empty("id") if "id" in table.names else ~fixed
    table.keep(fixed)
    points, time_s, labels = points.take(fixed), seconds(table, slot_s), read_labels(table, "id")
    if not time_s.any() and len(labels.names) in (1, len(time_s)):
        return points  # a snapshot
    if len(labels.names) == len(time_s):
        raise BadInput(
            f"{table.path} has times, and one row for each {table.names['id']}; "
            "remove that column if the rows are one track, or the time if they are UEs at rest"
        )
    return replace(points, time_s=time_s, track=labels.place, skipped_rows=int(skipped.sum()))


def _coordinates(table: Table, coordinates: str | None) -> tuple[Array, bool]:
    """`[row, (east, north)]`, and whether they are degrees."""
    if "latitude" in table.names:
        return _degrees(table, "longitude", "latitude"), True
    if coordinates == "degrees":
        return _degrees(table, "x", "y"), True
    columns = []
    for axis in "xy":
        columns.append(table.numbers(axis) * (1000 if table.names[axis].endswith("km") else 1))
        table.require(~(np.abs(columns[-1]) >= 1e9), axis, "a number of metres")
    xy = np.stack(columns, 1)
    if coordinates not in (None, "metres"):
        degrees = np.stack(to_degrees(coordinates)(*columns), 1)
        table.require(np.isfinite(degrees).all(1) | np.isnan(xy).any(1), "x", f"a coordinate in {coordinates}")
        return degrees, True
    has_unit, known = table.names["x"].endswith(_LENGTHS[1:]), xy[np.isfinite(xy).all(1)]
    if coordinates or has_unit or not _look_like_degrees(known, "time" in table.names):
        return xy, False
    extent = np.ptp(known, axis=0).max()
    # Under --fcd-output.geo, SUMO keeps its names and writes six decimals instead of two.
    if table.names["x"] in ("vehiclex", "personx") and extent < 5 and _finer_than_cm(known):
        return xy, True
    raise BadInput(
        f"{table.path}: x and y look like degrees, since as metres all lie within "
        f'{extent:.2g} m; set network.coordinates to "degrees" or "metres"'
    )


def _look_like_degrees(xy: Array, tracks: bool) -> bool:
    """Metres would put them in a tiny patch, or in a small one that is crowded or far from the origin."""
    if not len(xy) or np.abs(xy).max() > 180 or np.abs(xy).max(0).min() > 90:
        return False
    extent = np.ptp(xy, axis=0).max()
    crowded = not tracks and len(xy) > max(20, extent**2 / 4)
    return bool(0 < extent < 1 or (_finer_than_cm(xy) and (crowded or np.abs(xy).max() > 2 * extent)))


def _finer_than_cm(xy: Array) -> bool:
    return bool((np.abs(xy - xy.round(2)) > 2e-5).any())  # beyond the rounding of 32-bit floats


def _degrees(table: Table, east: str, north: str) -> Array:
    columns = []
    for name, letters, limit in ((east, "ew", 360), (north, "ns", 90)):
        columns.append(table.numbers(name, partial(_angle, letters=letters)))
        table.require(~(np.abs(columns[-1]) > limit), name, f"a number of degrees within {limit}")
    return np.stack(columns, 1)


def _angle(text: str, letters: str) -> float:
    """Degrees, perhaps with minutes and seconds, and with a sign or the hemisphere's letter: 37°48'54.6"S."""
    text = unicodedata.normalize("NFKC", text.replace("\u00ba", " ")).lower().replace(",", ".")
    text = re.sub("[\u2212\u2013]", "-", text)
    parts, hemisphere = [float(part) for part in re.findall(r"[\d.]+", text)], re.findall(r"[a-z]", text)
    signs = len(hemisphere) + text.count("-")
    if not 1 <= len(parts) <= 3 or signs > 1 or not set(hemisphere) <= set(letters) or re.search(r".-|[(%]", text):
        raise ValueError(text)
    if any(part >= 60 for part in parts[1:]) or any(part % 1 for part in parts[:-1]):
        raise ValueError(text)
    degrees = sum(part / 60**place for place, part in enumerate(parts))
    return -degrees if text.startswith("-") or letters[1] in hemisphere else degrees
