"""The clock, the record and scripted faults."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from edgebed_core.scenario.base import (
    Count,
    Int,
    Probability,
    Real,
    Section,
    Word,
    setting,
)

if TYPE_CHECKING:
    pass


class Clock(Section):
    mode: Annotated[Literal["lockstep", "real-time"], Word] = setting(
        "lockstep", "lockstep waits for everyone; real-time gives each slot grouping.slot_s"
    )
    join_s: Real = setting(120.0, "for every role to join at the start", gt=0, le=86_400)
    silence_s: Real = setting(5.0, "a role without a heartbeat for this long is missing", ge=0.5, le=3600)
    reply_s: Real = setting(120.0, "a living role that owes a reply for this long is given up", gt=0, le=86_400)
    radio_s: Real = setting(10.0, "a radio that does not answer in this time ends the run", gt=0, le=3600)
    rejoin_s: Real = setting(10.0, "rounds wait at least this long for a lost controller", ge=0, le=86_400)


class Record(Section):
    links: bool = setting(True, "keep links.parquet and the messages that an audit replays")


class Fault(Section):
    kind: Annotated[Literal["kill", "freeze", "restart", "cut-off", "drop", "delay"], Word]
    role: Annotated[str, Word]
    slot: Int = Field(ge=0)
    slots: Count | None = None
    probability: Probability = 0.5
    delay_slots: Int = Field(3, ge=1, le=1000)
