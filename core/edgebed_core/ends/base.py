"""The interface of a radio in two ends.

Times are `time.time()` on the end's own host. Calls to one end never overlap, though they may come from
different threads.
"""

from collections import Counter
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from edgebed_core.scenario.base import Section

MAX_NOTE_BYTES = 8000
MAX_PIECE_BYTES = 1160


class EndSettings(Section):
    index: int  # of this UE or node
    slot_s: float
    transmit_s: float
    max_bps: float
    options: dict[str, Any] = Field(default_factory=dict)
    keys: dict[int, str] = Field(repr=False)  # for each peer, a secret that only it shares, and only in this run


class Link(NamedTuple):
    """What a UE sends to one node in one slot."""

    power_w: float
    bits: float = float("inf")  # it may stop once this many have arrived


class ArrivedPiece(NamedTuple):
    ue: int
    data: bytes
    time_s: float


class End:
    def __init__(self, settings: EndSettings) -> None:
        self.settings = settings
        self.ignored: Counter[str] = Counter()  # what arrived and was not used, by cause

    def send(self, peer: int, note: bytes) -> None:
        """Send up to `MAX_NOTE_BYTES` to the other end, without waiting. It arrives whole and once, or not at all."""
        raise NotImplementedError

    def receive(self) -> list[tuple[int, bytes]]:
        """The notes that have come since the last call, each after its sender's number. It does not wait."""
        raise NotImplementedError

    def close(self) -> None:
        """Release whatever `__init__` took."""


class UeEnd(End):
    def scan(self, addresses: dict[int, str]) -> list[int]:
        """Of these nodes, which have joined the run, those that it can reach, the best first. Called in every slot."""
        raise NotImplementedError

    def transmit(self, slot: int, links: dict[int, Link]) -> None:
        """Send to these nodes from now, and return after `transmit_s`."""
        raise NotImplementedError

    def upload(self, pieces: list[bytes], links: dict[int, Link], within_s: float) -> None:
        """Optional. Get each piece, of up to `MAX_PIECE_BYTES`, to any one of these nodes, or give up in this time."""
        raise NotImplementedError


class NodeEnd(End):
    address = ""  # what a UE's end needs to reach this one

    def measure(self, slot: int, start_s: float) -> dict[int, float]:
        """Bit/s from each UE in the slot that began at `start_s`. A UE left out delivered nothing; NaN is unknown."""
        raise NotImplementedError

    def collect(self) -> list[ArrivedPiece]:
        """Optional. The pieces of uploads that have come since the last call. Each is whole, and may come again."""
        raise NotImplementedError


class RadioEnds:
    """A backend names a subclass of this."""

    ue: ClassVar[type[UeEnd]]
    node: ClassVar[type[NodeEnd]]
    power_control: ClassVar[bool] = False  # whether the UE's end itself honours `Link.power_w`

    @classmethod
    def carries_uploads(cls) -> bool:
        return cls.ue.upload is not UeEnd.upload and cls.node.collect is not NodeEnd.collect
