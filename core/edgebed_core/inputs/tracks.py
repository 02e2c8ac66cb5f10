"""UEs that follow recorded points."""

import numpy as np

from edgebed_core.arrays import Array
from edgebed_core.inputs.times import SLACK_S, Timeline


class Tracks:
    """A UE goes straight from each point to its next, and is present from its first point to its last.

    `leaves[point]` marks a point after which the UE is outside the window, and so absent until its next one.
    """

    def __init__(self, ue: Array, time_s: Array, xy_m: Array, leaves: Array) -> None:
        self._timeline = timeline = Timeline(ue, time_s)
        self.xy_m = xy_m[timeline.rows]
        is_last = np.diff(timeline.series, append=-1) != 0
        self._last = np.flatnonzero(is_last)
        self._first = np.append(0, self._last[:-1] + 1)
        self._goes_on = ~is_last & ~leaves[timeline.rows]
        self.ues = len(self._last)
        self.start_s, self.end_s = timeline.time_s[self._first], timeline.time_s[self._last]

    def at(self, time_s: Array | float) -> tuple[Array, Array, Array]:
        """Each UE's position, its speed, and whether it is present. An absent UE waits where it will next appear."""
        times_s = self._timeline.time_s
        point = self._timeline.latest(np.arange(self.ues), time_s)
        begun, point = point >= 0, np.maximum(point, self._first)
        following, since_s = np.minimum(point + 1, self._last), time_s - times_s[point]
        under_way = begun & self._goes_on[point]
        present = under_way | (begun & (since_s <= SLACK_S))

        # On reaching its last point, a UE still has the speed of the leg that brought it there.
        arrived = present & ~under_way & (point > self._first) & self._goes_on[point - 1]
        origin, target = np.where(arrived, point - 1, point), np.where(under_way, following, point)
        leg_s = np.where(target > origin, times_s[target] - times_s[origin], np.inf)
        velocity_mps = (self.xy_m[target] - self.xy_m[origin]) / leg_s[:, None]

        xy_m = self.xy_m[np.where(begun & ~present, following, point)] + velocity_mps * (since_s * under_way)[:, None]
        return xy_m, np.hypot(*velocity_mps.T), present

    def longest_empty_s(self) -> float:
        """The longest time between one track's end and the next one's start, with no other under way."""
        order = self.start_s.argsort()
        gaps_s = self.start_s[order][1:] - np.maximum.accumulate(self.end_s[order])[:-1]
        return float(gaps_s.max(initial=0))
