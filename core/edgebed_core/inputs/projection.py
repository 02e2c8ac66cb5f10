"""Latitude and longitude to metres on a plane. Points are `[point, (east, north)]`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput


def to_degrees(system: str) -> Callable[[Any, Any], tuple[Any, Any]]:
    """From a reference system such as EPSG:27700 to WGS 84's longitude and latitude."""
    import pyproj

    try:
        return pyproj.Transformer.from_crs(system, "EPSG:4326", always_xy=True).transform
    except pyproj.exceptions.ProjError:
        raise BadInput(f"{system!r} is not a known coordinate reference system") from None


def middle(degrees: Array) -> Array:
    """The median point, also of points on both sides of the date line."""
    return _wrapped(degrees[0] + np.median(_wrapped(degrees - degrees[0]), 0))


def _wrapped(degrees: Array) -> Array:
    return (degrees + 180) % 360 - 180


def project(degrees: Array, centre: Array) -> Array:
    """Metres from `centre`, stereographically. Within 100 km of it, lengths are right to 1 part in 10,000."""
    import pyproj

    plane = pyproj.Proj(proj="stere", lon_0=centre[0], lat_0=centre[1], ellps="WGS84")
    return np.stack(plane(degrees[:, 0], degrees[:, 1]), 1)
