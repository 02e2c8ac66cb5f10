"""Who is in the network, and where."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from edgebed_core.scenario.base import (
    MAX_ENTITIES,
    Count,
    Int,
    Real,
    Section,
    Word,
    setting,
)

if TYPE_CHECKING:
    pass


class Visit(Section):
    ue: Int = Field(ge=0)
    join: Int = Field(0, ge=0)
    leave: Count | None = None


class Network(Section):
    ues: Int = setting(15, "number of UEs", ge=1, le=MAX_ENTITIES)
    nodes: Int = setting(25, "edge nodes, numbered from 0; the macro station comes after them", ge=0, le=MAX_ENTITIES)
    counts: Annotated[Literal["exact", "poisson"], Word] = setting("exact", "poisson: ues and nodes are means")
    area_m: Real = setting(500.0, "side of the square", ge=1, le=1e6)
    node_file: str | None = setting(None, "table of node positions, in metres or latitude and longitude")
    ue_file: str | None = setting(None, "table of UE positions")
    speed_mps: Real = setting(0.0, "UEs walk between random waypoints at this speed", ge=0, le=200)
    scan_slots: Count = setting(20, "slots between two scans for candidates")
    mean_present_slots: Real | None = setting(None, "UEs leave at random, after this long on average", ge=1)
    mean_absent_slots: Real = setting(200.0, "and come back after this long on average", ge=1)
    visits: list[Visit] = setting([], "UEs present only for a time, e.g. [{ue = 3, join = 100, leave = 400}]")
