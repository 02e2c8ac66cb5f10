"""Check what UEs and nodes received over their own radios against the record of their own links.

Either side may have missed a report. So what a role was told must agree with the record wherever both know.
"""

import numpy as np

from edgebed.audit.feedback import Checker, Wrong, same
from edgebed.audit.links import pick
from edgebed.audit.solo import Rows
from edgebed_core.arrays import Array
from edgebed_core.link import shannon_sinr


def differ(told: Array, recorded: Array) -> Array:
    return ~(same(told, recorded) | np.isnan(told) | np.isnan(recorded))


class RealScans(Checker):
    """What holds on real links in any job."""

    def scans(self, rows: Rows) -> Wrong:
        yield from ((field, wrong) for field, wrong in super().scans(rows) if field == "node")
        # No gain is known, so every candidate comes with the same one.
        scan = rows.message
        yield "mean_gain", ~same(scan.mean_gain, np.where(scan.node >= 0, scan.mean_gain.max(), 0.0))

    def _sinr(self, rate_bps: Array) -> Array:
        channel = self._run.scenario.channel
        return shannon_sinr(np.minimum(rate_bps, channel.max_bps) / channel.bandwidth_hz)


class RealChecker(RealScans):
    def arrivals(self, rows: Rows) -> Wrong:
        """A queue may still be delivering an earlier slot's datagrams on a link that is not in use."""
        game, links, arrival = self._game, self._links, rows.message
        row = self._rows_of(arrival, arrival.receiver)
        rate_bps = np.where(pick(links.power_w, row) > 0, pick(links.rate_bps, row), np.nan)
        yield "for_slot", arrival.for_slot != self._records.now[rows.step]
        yield "link", arrival.link != arrival.sender * game.candidates
        yield "level", arrival.level != 1
        yield "bits", differ(arrival.bits, rate_bps * game.transmit_s)
        yield "quality", ~same(arrival.quality * game.power_w[1], self._sinr(arrival.bits / game.transmit_s))

    def feedback(self, rows: Rows) -> Wrong:
        game, links, feedback = self._game, self._links, rows.message
        yield from ((field, wrong) for field, wrong in super().feedback(rows) if field in ("for_slot", "level"))
        rate_bps, power_w = pick(links.rate_bps, self._rows_in(feedback), 0.0), game.power_w.take(feedback.level)
        unused = (power_w == 0) & ~np.isnan(feedback.quality)
        yield "quality", unused | differ(feedback.quality * power_w, self._sinr(rate_bps))
        # A node may turn work away.
        yield "cycles", feedback.cycles > game.cycles(rate_bps.sum((1, 2))) * (1 + 1e-9)
