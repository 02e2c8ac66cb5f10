"""Hold a backend that we did not write to the interface, and to a deadline."""

import queue
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from edgebed_channel.radios.base import Radio, Report, failing_as
from edgebed_core.arrays import Array
from edgebed_core.errors import RunFailed


class Guard:
    """Stands in for a radio. Its calls run in a thread, so that one that never returns can be left behind."""

    def __init__(self, radio: Radio) -> None:
        self._radio = radio
        self._reported: set[int] = set()
        self._calls: queue.SimpleQueue[Callable[[], Any] | None] = queue.SimpleQueue()
        self._results: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._stalled = False
        threading.Thread(target=self._work, daemon=True).start()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._radio, name)

    def _work(self) -> None:
        while call := self._calls.get():
            try:
                self._results.put(call())
            except BaseException as error:
                self._results.put(error if isinstance(error, Exception) else RuntimeError(repr(error)))

    def _call(self, when: str, call: Callable[[], Any]) -> Any:
        limit_s = self._radio.scenario.clock.radio_s
        self._calls.put(call)
        self._stalled = True
        try:
            result = self._results.get(timeout=limit_s + 1)  # a backend's own deadline says more, so it goes first
        except queue.Empty:
            raise RunFailed(f"the radio stalled {when}: no answer within {limit_s:g} s") from None
        self._stalled = False
        if isinstance(result, Exception):
            with failing_as(f"the radio failed {when}"):
                raise result
        return result

    def scan(self, slot: int) -> Array:
        shape = (self._radio.scenario.network.ues, self._radio.scenario.network.nodes + 1)
        return self._call(f"in slot {slot}", lambda: _checked(self._radio.scan(slot), shape, "scan"))

    def transmit(self, slot: int, node: Array, power_w: Array) -> list[Report]:
        def call() -> list[Report]:
            reports = self._radio.transmit(slot, node.copy(), power_w.copy())
            return [self._check(report, slot, power_w.shape) for report in reports]

        return self._call(f"in slot {slot}", call)

    def _check(self, report: Report, now: int, shape: tuple[int, ...]) -> Report:
        offers = self._radio.capabilities
        if not max(0, now - offers.max_delay_slots) <= report.slot <= now or report.slot in self._reported:
            raise RunFailed(
                f"the radio reported slot {report.slot} in slot {now}; each slot is reported at most once, "
                f"and within the max_delay_slots that the backend declares ({offers.max_delay_slots})"
            )
        if offers.true_gains and report.gain is None:
            raise RunFailed(f"the radio declares true_gains, and its report of slot {report.slot} has none")
        self._reported = {slot for slot in self._reported if slot >= now - offers.max_delay_slots} | {report.slot}
        gain = _checked(report.gain, shape, "gain") if offers.true_gains else None
        return Report(int(report.slot), _checked(report.rate_bps, shape, "rate_bps"), gain)

    def uplink_bps(self, phase: str, episode: int) -> Array:
        settings = self._radio.scenario.offloading
        shape = (settings.rounds, settings.clients)
        return self._call(
            "on the uplink", lambda: _checked(self._radio.uplink_bps(phase, episode), shape, "uplink_bps")
        )

    def close(self) -> None:
        if not self._stalled:
            self._call("while closing", self._radio.close)
        self._calls.put(None)


def _checked(given: Any, shape: tuple[int, ...], name: str) -> Array:
    values = np.array(given, float)
    if values.shape != shape:
        raise RunFailed(f"the radio's {name} has shape {values.shape}, and should have {shape}")
    if (values < 0).any() or np.isinf(values).any():
        raise RunFailed(f"the radio's {name} holds a negative or infinite value; an unknown one is NaN")
    return values
