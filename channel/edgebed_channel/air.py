"""One slot on the air, for any job: the radio's gains, the link model's rates, and what is measured of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgebed_channel.measurement import Measurement
from edgebed_channel.radios.base import Radio, Report
from edgebed_channel.radios.emulator import sounded_w
from edgebed_core.arrays import Array
from edgebed_core.link import LinkModel, shannon_sinr


class Reception(NamedTuple):
    """How the transmissions of one slot arrived, as `[entity, candidate, band]`. NaN is unknown."""

    slot: int
    rate_bps: Array  # what each link delivered; 0 if it was not used
    quality: Array  # its true SINR for each watt
    measured: Array  # that, as its node measures it
    gain: Array | None
    cross_gain: Array | None

    def unheard(self, links: Array) -> "Reception":
        """Without the `[entity, candidate]` whose node is not listening. It receives nothing, not even a pilot."""
        deaf = links[:, :, None]
        return self._replace(
            rate_bps=np.where(deaf, 0.0, self.rate_bps),
            quality=np.where(deaf, 0.0, self.quality),
            measured=np.where(deaf, self.measured * 0.0, self.measured),  # what was not measured stays so
            gain=None if self.gain is None else np.where(deaf, 0.0, self.gain),
        )


class Air:
    def __init__(self, radio: Radio) -> None:
        self._radio, self._scenario = radio, radio.scenario
        self._link, self._measurement = LinkModel.of(radio.scenario.channel), Measurement(radio.scenario, radio.seeds)
        self._sent: dict[int, tuple[Array, Array]] = {}  # the slots whose reports can still come
        self._lateness = radio.capabilities.max_delay_slots

    def transmit(self, slot: int, node: Array, power_w: Array, deaf: Sequence[int] = ()) -> list[Reception]:
        """Send `power_w[entity, candidate, band]` to `node[entity, candidate]`, while the nodes `deaf` hear nothing.

        A radio may report a slot late or never, so this returns any number of slots.
        """
        self._sent[slot] = node, power_w
        receptions = [self._receive(report, deaf) for report in self._radio.transmit(slot, node, power_w)]
        self._sent.pop(slot - self._lateness, None)
        return receptions

    def _receive(self, report: Report, deaf: Sequence[int]) -> Reception:
        node, power_w = self._sent[report.slot]
        sinr = shannon_sinr(report.rate_bps / self._link.bandwidth_hz)  # Eq. 10
        quality = sinr / sounded_w(self._scenario, power_w)
        rate_bps = report.rate_bps if self._link.name == "shannon" else self._link.rate_bps(sinr)
        measured = self._measurement.measure(quality, power_w)
        delivered_bps = np.where(power_w > 0, rate_bps, 0.0)
        reception = Reception(report.slot, delivered_bps, quality, measured, report.gain, report.cross_gain)
        return reception.unheard(np.isin(node, deaf)) if deaf else reception
