"""The measured gain of any link at any time."""

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.inputs.formats import File
from edgebed_core.inputs.labels import Labels
from edgebed_core.inputs.samples import read_samples
from edgebed_core.inputs.times import SLACK_S, Timeline
from edgebed_core.scenario import Scenario
from edgebed_core.scenario.base import MAX_ENTITIES


class Trace:
    """Each sample holds until the link's next one, for at most `hold_s`. After that the gain is unknown.

    A UE's samples come in stretches, between pauses in which none of its links is known.
    """

    def __init__(self, scenario: Scenario) -> None:
        network, channel, slot_s = scenario.network, scenario.channel, scenario.grouping.slot_s
        assert channel.trace_file
        samples = read_samples(
            File.at(channel.trace_file), tuple(channel.trace_columns), channel.trace_power_dbm, slot_s
        )
        self.replay, self.skipped_rows = samples.replay, samples.skipped_rows
        given = {key: getattr(network, key) if key in network.model_fields_set else 0 for key in ("ues", "nodes")}
        ue, self.ues = _number(samples.ue, given["ues"], self.replay)
        node, self.nodes = _number(samples.node, given["nodes"], self.replay)
        band, self.bands = _number(samples.band, 0, False)
        self.pairs = np.divmod(np.unique(ue * self.nodes + node), self.nodes)

        self._samples = timeline = Timeline(self._link(ue, node, band), samples.time_s)
        self._gain, self._mean = samples.gain[timeline.rows], samples.mean_gain[timeline.rows]
        self.samples, self.repeated = len(timeline.rows), len(ue) - len(timeline.rows)
        usual_s = _usual_interval_s(timeline, slot_s)
        self.hold_s = 0.0 if self.replay else channel.trace_max_gap_s or 3 * usual_s
        last_s = timeline.time_s.max() + SLACK_S
        self.slots = None if np.isinf(self.hold_s) else int(last_s / slot_s) + 1
        self.longest_run = self.slots and int((last_s + self.hold_s) / slot_s) + 1

        # Receivers do not log at the same instant, so a sample just after a slot's start counts for that slot.
        self._early_s = 0.0 if self.replay else min(slot_s, usual_s) / 10
        self._round_s = 0.0 if self.replay or np.isinf(usual_s) else usual_s
        self._find_stretches(ue[timeline.rows])

    def _link(self, ue: Array, node: Array, band: Array) -> Array:
        return (ue * self.nodes + node) * self.bands + band

    def _find_stretches(self, ue: Array) -> None:
        known = ~np.isnan(self._mean)
        heard = Timeline(ue[known], self._samples.time_s[known])
        begins = (np.diff(heard.series, prepend=-1) != 0) | (np.diff(heard.time_s, prepend=0) > self.hold_s + SLACK_S)
        self._stretches = Timeline(heard.series[begins], heard.time_s[begins])
        self._stretch_end_s = heard.time_s[np.append(begins[1:], True)]

    def gain(self, time_s: Array | float, ue: Array, node: Array, band: Array, mean: bool = False) -> Array:
        """Linear gains, NaN where unknown. A table without bands serves every band."""
        link, times_s = self._link(ue, node, band % self.bands), self._samples.time_s
        sample = self._samples.latest(link, time_s + self._early_s)
        known = (sample >= 0) & (time_s - times_s[sample] <= self.hold_s + SLACK_S)
        if self._round_s and not known.all():
            # The receivers report in turn, so in a stretch's first round a link's first sample is not waited for.
            stretch = self._stretches.latest(ue, time_s + self._early_s)
            round_end_s = np.where(stretch >= 0, self._stretches.time_s[stretch] + self._round_s - 2 * SLACK_S, -1)
            first = self._samples.latest(link, round_end_s)
            coming = ~known & (first >= 0) & (times_s[first] > time_s)
            sample, known = np.where(coming, first, sample), known | coming
        return np.where(known & (node < self.nodes), (self._mean if mean else self._gain)[sample], np.nan)

    def nearest_measured_s(self, time_s: float, ue: Array) -> Array:
        """For UEs that are in a pause: when each is next measured, or else when it last was."""
        stretches = self._stretches
        before = stretches.latest(ue, time_s)
        after = np.where(before >= 0, before + 1, stretches.series.searchsorted(ue)).clip(max=len(stretches.rows) - 1)
        resumes = (stretches.series[after] == ue) & (after != before)
        return np.where(resumes, stretches.time_s[after], self._stretch_end_s[before])


def _number(labels: Labels, count: int, as_is: bool) -> tuple[Array, int]:
    """Labels as indices: themselves if they start at 0 or fit the scenario's count, else their natural order."""
    numbers = [int(name) for name in labels.names if name.isdecimal() and len(name) < 10]
    if len(numbers) == len(labels.names) and (as_is or max(numbers) < count or _counts_from_0(numbers)):
        return np.array(numbers)[labels.place], max(numbers) + 1
    return labels.place, len(labels.names)


def _counts_from_0(numbers: list[int]) -> bool:
    """Cell identities may include 0 and still not be indices."""
    return min(numbers) == 0 and max(numbers) < MAX_ENTITIES


def _usual_interval_s(samples: Timeline, slot_s: float) -> float:
    """The median time between a link's samples, or between its bursts of samples if it logs in bursts."""
    steps_s = np.diff(samples.time_s)[np.diff(samples.series) == 0]
    if not len(steps_s):
        steps_s = np.diff(np.unique(samples.time_s))
        steps_s = steps_s[steps_s > slot_s / 10]
    between_bursts_s = steps_s[steps_s > slot_s / 10]
    if len(between_bursts_s) > len(steps_s) / 10:
        steps_s = between_bursts_s
    return float(np.median(steps_s)) if len(steps_s) else np.inf
