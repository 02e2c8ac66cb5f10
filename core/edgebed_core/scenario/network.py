"""Who is in the network, and where."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from edgebed_core.scenario.base import MAX_ENTITIES, Count, Int, Real, Section, Word, setting


def _coordinates(name: str) -> str:
    name = name.strip().lower().replace("meters", "metres")
    if name in ("metres", "degrees"):
        return name
    if re.fullmatch(r"epsg:\d+", name):
        return name.upper()
    raise ValueError('should be "metres", "degrees" or a code such as "EPSG:27700"')


class Visit(Section):
    ue: Int = Field(ge=0)
    join: Int = Field(0, ge=0)
    leave: Count | None = None


class Window(Section):
    """A square about a point."""

    latitude: Real | None = Field(None, ge=-90, le=90)
    longitude: Real | None = Field(None, ge=-360, le=360)
    x: Real | None = None
    y: Real | None = None
    side_m: Real = Field(gt=0, le=1e6)

    @model_validator(mode="after")
    def _has_one_centre(self) -> Self:
        given = {name for name, value in self if value is not None}
        if given not in ({"latitude", "longitude", "side_m"}, {"x", "y", "side_m"}):
            raise ValueError("needs latitude and longitude, or x and y")
        return self


class Network(Section):
    ues: Int = setting(15, "number of UEs", ge=1, le=MAX_ENTITIES)
    nodes: Int = setting(25, "edge nodes, numbered from 0; the macro station comes after them", ge=0, le=MAX_ENTITIES)
    counts: Annotated[Literal["exact", "poisson"], Word] = setting("exact", "poisson: ues and nodes are means")
    area_m: Real = setting(500.0, "side of the square", ge=1, le=1e6)
    node_file: str | None = setting(None, "node positions, in metres or latitude and longitude")
    ue_file: str | None = setting(None, "UE positions, or tracks")
    node_columns: list[str] = setting([], "names the first columns of a node_file with no header")
    ue_columns: list[str] = setting([], 'and of a ue_file, e.g. ["id", "time", "longitude", "latitude"]')
    coordinates: Annotated[str, AfterValidator(_coordinates)] | None = setting(
        None, 'what the files\' x and y are: "metres", "degrees" or a code such as "EPSG:27700"'
    )
    window: Window | None = setting(None, "crops the files, e.g. {latitude = 52.2, longitude = 5.3, side_m = 2000}")
    align_tracks: bool = setting(False, "start every track at slot 0, whenever it was recorded")
    speed_mps: Real = setting(0.0, "UEs walk between random waypoints at this speed", ge=0, le=200)
    scan_slots: Count = setting(20, "slots between two scans for candidates")
    mean_present_slots: Real | None = setting(None, "UEs leave at random, after this long on average", ge=1)
    mean_absent_slots: Real = setting(200.0, "and come back after this long on average", ge=1)
    visits: list[Visit] = setting([], "UEs present only for a time, e.g. [{ue = 3, join = 100, leave = 400}]")

    @property
    def has_files(self) -> bool:
        return bool(self.node_file or self.ue_file)

    def check(self, scenario: Any) -> None:
        if self.window and not self.has_files:
            raise ValueError("network.window crops network.node_file or network.ue_file, and neither is set")
