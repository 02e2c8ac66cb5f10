"""Tell a file's format, and turn it into rows of text."""

import csv
import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

import defusedxml.ElementTree
import pyarrow as pa

from edgebed_core.errors import BadInput

MAX_STREAMED_BYTES = 2_000_000_000  # CSV and XML
MAX_LOADED_BYTES = 500_000_000  # GeoJSON and workbooks, which their libraries hold whole
READ = "edgebed reads CSV, Parquet, Excel workbooks, GeoJSON, GPX and SUMO's floating-car XML"

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_NOT_READ = {
    ".shp": "a shapefile",
    ".dbf": "a dBASE table",
    ".gpkg": "a GeoPackage",
    ".kml": "KML",
    ".kmz": "KMZ",
    ".pbf": "OpenStreetMap data",
    ".fit": "a FIT recording",
    ".nmea": "an NMEA log",
    ".mat": "a MATLAB file",
    ".npy": "a NumPy array",
    ".npz": "a NumPy archive",
    ".h5": "HDF5",
    ".pkl": "a pickle",
    ".pdf": "a PDF",
    ".db": "a database",
    ".sqlite": "a database",
    ".zip": "a ZIP archive, to be unpacked first",
    ".xz": "an xz archive, to be unpacked first",
    ".7z": "a 7z archive, to be unpacked first",
}

Rows = Iterator[tuple[int, list[str]]]  # each with the number by which a message names it


class Reading(NamedTuple):
    """One way to find a table in a file: a separator, or a sheet."""

    rows: Rows
    unit: str  # what the rows' numbers count
    separator: str = ""
    sheet: str = ""


class File(NamedTuple):
    """A path with a digest of its contents, so that what was read from it can be cached."""

    path: Path
    digest: bytes

    @classmethod
    def at(cls, name: str) -> "File":
        path, digest = Path(name), hashlib.sha256()
        try:
            if not is_parquet(path):
                _check_size(path, path.stat().st_size, MAX_STREAMED_BYTES)
            for part in sorted(path.rglob("*")) if path.is_dir() else [path]:
                if part.is_file():
                    with part.open("rb") as file:
                        digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise BadInput(f"cannot read {path}: {error.strerror}") from None
        return cls(path, digest.digest())


def is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".parquet", ".pq")


def beginning(path: Path) -> str:
    """Enough of a file's text to tell its kind."""
    if is_parquet(path):
        return ""
    try:
        with _text(path) as file:
            return file.read(1000).lstrip()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error}") from None


def readings(path: Path) -> list[Reading]:
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise BadInput(f"{path} is {_NOT_READ[suffix]}; {READ}")
    if suffix in _WORKBOOKS:
        return _sheets(path)
    size = _unpacked_size(path)
    _check_size(path, size, MAX_STREAMED_BYTES)
    start = beginning(path)
    if "\0" in start[:4]:
        raise BadInput(f"{path} is not UTF-8 text; save it again in that encoding")
    if suffix in (".json", ".geojson") or re.match(r'\{\s*["}]|\[\s*[\[\]{"]', start):
        _check_size(path, size, MAX_LOADED_BYTES)
        return [Reading(_geojson(path), "feature")]
    if re.match(r"<[?!\w]", start):
        return [Reading(_xml(path), "point")]
    return [Reading(_csv(path, separator), "line", separator) for separator in ",;\t| "]


def _bytes(path: Path) -> IO[bytes]:
    """Arrow unpacks a file whose name ends in .gz, .bz2 or .zst."""
    return pa.input_stream(path)


def _text(path: Path) -> IO[str]:
    # Only numbers and labels are read, so a stray byte in a site's name does no harm.
    return io.TextIOWrapper(_bytes(path), encoding="utf-8-sig", errors="replace")


def _unpacked_size(path: Path) -> int:
    """It stops counting at the limit."""
    with _bytes(path) as file:
        if file.seekable():
            return path.stat().st_size
        size = 0
        while size <= MAX_STREAMED_BYTES and (block := file.read(1 << 22)):
            size += len(block)
        return size


def _check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise BadInput(f"{path} holds over {limit:,} bytes, the limit for its format; cut it, or save it as Parquet")


def _csv(path: Path, separator: str) -> Rows:
    with _text(path) as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        for row in reader:
            yield reader.line_num, row


def _sheets(path: Path) -> list[Reading]:
    from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

    _check_size(path, path.stat().st_size, MAX_LOADED_BYTES)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(part.file_size for part in archive.infolist()), MAX_LOADED_BYTES)

    def rows(sheet: CalamineSheet) -> Rows:
        for number, row in enumerate(sheet.to_python(skip_empty_area=False), 1):
            # A workbook keeps whole numbers as floats, and the label 7 should not become 7.0.
            yield number, [f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in row]

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
    except CalamineError as error:
        raise BadInput(f"cannot read {path} as a workbook: {error}") from None
    return [Reading(rows(sheet), f"sheet {name}, row", sheet=name) for name, sheet in sheets.items()]


def _geojson(path: Path) -> Rows:
    """A row for each point, with its feature's properties."""
    try:
        with _text(path) as file:
            document = json.load(file)
    except (json.JSONDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is JSON, but not one GeoJSON document ({error}); {READ}") from None
    kind = document.get("type") if isinstance(document, dict) else None
    if kind not in ("FeatureCollection", "Feature"):
        raise BadInput(f"{path} is JSON, but holds no GeoJSON features; {READ}")
    try:
        yield from _features(path, document.get("features", [document]), document.get("crs"))
    except (AttributeError, IndexError, KeyError, TypeError):
        raise BadInput(f"{path} is not valid GeoJSON: each feature needs a geometry with coordinates") from None


def _features(path: Path, features: list[dict[str, Any]], crs: dict[str, Any] | None) -> Rows:
    from edgebed_core.inputs.projection import to_degrees

    # GIS programs name the reference system when it is not GeoJSON's own.
    transform = to_degrees(crs["properties"]["name"]) if crs else None
    keys = dict.fromkeys(key for feature in features for key in feature.get("properties") or {})
    names = [key for key in keys if key.lower() not in ("longitude", "latitude")]
    yield 0, ["longitude", "latitude", *names]
    for number, feature in enumerate(features, 1):
        properties = feature.get("properties") or {}
        cells = [str(properties.get(name, "")) for name in names]
        geometry = feature["geometry"]
        if geometry is None:
            yield number, ["none", "none", *cells]
        elif geometry["type"] in ("Point", "MultiPoint"):
            for point in [geometry["coordinates"]] if geometry["type"] == "Point" else geometry["coordinates"]:
                east, north = transform(point[0], point[1]) if transform else point[:2]
                yield number, [str(east), str(north), *cells]
        else:
            raise BadInput(f"{path}, feature {number}: it is a {geometry['type']}, and only points are read")


def _xml(path: Path) -> Rows:
    try:
        # Entities are declared before the root, so the slower, guarded parser need read no further.
        with _bytes(path) as file:
            root = _tag(next(defusedxml.ElementTree.iterparse(file, ["start"]))[1])
        if root not in ("fcd-export", "gpx"):
            raise BadInput(f"{path} is XML of the kind <{root}>; {READ}")
        with _bytes(path) as file:
            yield from enumerate(_gpx(file) if root == "gpx" else _floating_cars(file))
    except defusedxml.DefusedXmlException:
        raise BadInput(f"{path} declares XML entities, which can expand without bound; remove its DOCTYPE") from None
    except (ElementTree.ParseError, LookupError) as error:
        raise BadInput(f"cannot read {path} as XML: {error}") from None


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _floating_cars(file: IO[bytes]) -> Iterator[list[str]]:
    """SUMO's vehicles and persons, under the names that its own CSV has. No tree is built, as the files are huge."""
    rows, time = [["timestep_time", "vehicle_id", "vehicle_x", "vehicle_y"]], ""

    def start(tag: str, given: dict[str, str]) -> None:
        nonlocal time
        if tag == "timestep":
            time = given.get("time", "")
        elif tag in ("vehicle", "person"):
            prefix = "person " if tag == "person" else ""
            rows.append([time, prefix + given.get("id", ""), given.get("x", ""), given.get("y", "")])

    parser = ElementTree.XMLParser(target=SimpleNamespace(start=start))
    while block := file.read(1 << 14):
        parser.feed(block)
        yield from rows
        rows.clear()
    parser.close()
    yield from rows


def _gpx(file: IO[bytes]) -> Iterator[list[str]]:
    """The points of each track, whatever its segments. A file with no track gives its waypoints."""
    track, waypoints, begun = 0, [], False
    for _, element in ElementTree.iterparse(file):
        tag = _tag(element)
        if tag == "trkpt":
            if not begun:
                yield ["time", "track_id", "latitude", "longitude"]
                begun = True
            time = next((child.text for child in element if _tag(child) == "time"), None)
            yield [time or "", str(track), element.get("lat", ""), element.get("lon", "")]
            element.clear()
        elif tag == "trk":
            track += 1
            element.clear()
        elif tag == "wpt":
            waypoints.append([element.get("lat", ""), element.get("lon", "")])
    if not begun:
        if not waypoints:
            raise ValueError("it has no track and no waypoint; a route has no times to follow")
        yield from [["latitude", "longitude"], *waypoints]
