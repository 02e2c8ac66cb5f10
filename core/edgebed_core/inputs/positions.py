"""Tables of positions, in metres or in latitude and longitude."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.inputs.tables import Table

_OWNERS = ("", "site", "node", "ue", "user", "gps", "pos", "position", "coord")


def _spellings(words: Iterable[str], units: Iterable[str]) -> list[str]:
    return [owner + word + unit for owner in _OWNERS for word in words for unit in units]


_DEGREES = ("", "deg", "degree", "degrees", "dd", "wgs84", "n", "e")
_LENGTHS = ("", "m", "metres", "meters", "km")
_COLUMNS = (
    {
        "latitude": _spellings(("latitude", "lat"), _DEGREES),
        "longitude": _spellings(("longitude", "lon", "lng", "long"), _DEGREES),
    },
    {
        axis: _spellings((axis, f"{axis}pos", f"{axis}coord", f"{axis}coordinate", word, f"{word}ing"), _LENGTHS)
        for axis, word in (("x", "east"), ("y", "north"))
    },
)


def _pick(names: list[str]) -> dict[str, str] | None:
    for columns in _COLUMNS:
        found = {ours: name for ours, known in columns.items() for name in reversed(known) if name in names}
        if len(found) == 2:
            return found
    return None


def _degrees(text: str, letters: str) -> float:
    """Decimal degrees, signed or with the hemisphere's letter."""
    number = text.strip(letters)
    if number != text and number.startswith("-"):
        raise ValueError(text)
    return -float(number) if letters[1] in (text[0], text[-1]) else float(number)


def _read(path: str) -> tuple[Array, bool]:
    """`[row, (east, north)]`, and whether they are degrees."""
    table = Table(Path(path), _pick, "x and y, or latitude and longitude")
    columns = []
    if degrees := "latitude" in table.names:
        for name, letters, limit in (("longitude", "ew", 360), ("latitude", "ns", 90)):
            columns.append(table.numbers(name, partial(_degrees, letters=letters)))
            table.require(np.abs(columns[-1]) <= limit, name, f"a number of degrees within {limit}")
    else:
        for name in "xy":
            columns.append(table.numbers(name) * (1000 if table.names[name].endswith("km") else 1))
            table.require(np.abs(columns[-1]) < 1e9, name, "a number of metres")
    return np.stack(columns, 1), degrees


def read_positions(*paths: str | None) -> list[Array | None]:
    """Each file's positions in metres east and north. Degrees are projected about one shared origin."""
    read = {path: _read(path) for path in paths if path}
    if len({degrees for _, degrees in read.values()}) > 1:
        raise BadInput(f"{' and '.join(read)} must both be in metres, or both in latitude and longitude")
    points = {path: values for path, (values, _) in read.items()}
    if any(degrees for _, degrees in read.values()):
        everyone = np.concatenate(list(points.values()))
        first, middle = everyone[0], np.radians((everyone[:, 1].min() + everyone[:, 1].max()) / 2)
        # WGS 84's radii of curvature at the middle latitude
        flattened = 1 - 0.00669438 * np.sin(middle) ** 2
        radii_m = 6378137 * np.array([np.cos(middle) / flattened**0.5, (1 - 0.00669438) / flattened**1.5])
        points = {path: np.radians((each - first + 180) % 360 - 180) * radii_m for path, each in points.items()}
        corner = np.concatenate(list(points.values())).min(0)
        points = {path: each - corner for path, each in points.items()}
    return [points[path] if path else None for path in paths]
