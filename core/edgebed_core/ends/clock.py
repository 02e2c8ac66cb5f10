"""How far another host's clock is ahead of ours, from the times on ordinary questions and replies."""

from collections import deque

REMEMBERED = 64  # exchanges; clocks drift apart by tens of microseconds a second
CLOCK_ERROR_S = 0.02  # a datagram that is this early still belongs to the slot


class ClockOffset:
    """A reply is stamped after its question left and before it came back, which bounds the offset on both sides.

    The estimate is the middle of the tightest bounds, so it is wrong by at most `error_s`.
    """

    def __init__(self) -> None:
        self._bounds_s: deque[tuple[float, float]] = deque(maxlen=REMEMBERED)
        self.offset_s = 0.0
        self.error_s: float | None = None

    def add(self, asked_s: float, stamped_s: float, answered_s: float) -> None:
        """`stamped_s` is on the other host's clock, and the other two on ours."""
        self._bounds_s.append((stamped_s - answered_s, stamped_s - asked_s))
        low_s, high_s = self._bounds_s[-1]
        for earlier_low_s, earlier_high_s in reversed(self._bounds_s):
            if earlier_low_s > high_s or earlier_high_s < low_s:  # a clock was set since then
                break
            low_s, high_s = max(low_s, earlier_low_s), min(high_s, earlier_high_s)
        self.offset_s, self.error_s = (low_s + high_s) / 2, (high_s - low_s) / 2
