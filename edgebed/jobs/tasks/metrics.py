"""The figures of one run of tasks. None depends on how the run was cut into blocks."""

from array import array
from collections import Counter
from typing import Any

import numpy as np

from edgebed.jobs.statistics import finite
from edgebed.jobs.tasks.book import STAGES, Entries
from edgebed_core.arrays import Array
from edgebed_core.scenario import Scenario

PERIODS = 50  # into which the run is cut for its curve
QUANTILES = np.linspace(0, 1, 101)
REFRESH = 1.1  # while the run goes on, the quantiles wait until this many times as many tasks are done


def ratio(part: Any, whole: Any) -> Any:
    """For JSON: None where the whole is 0."""
    return finite(np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=np.asarray(whole) > 0))


def kind_of(place: str | None) -> str:
    if place is None:
        return "nowhere"
    return "split" if "+" in place else place.partition("-")[0]


class Metrics:
    def __init__(self, scenario: Scenario) -> None:
        self._period_slots, self._slot_s = -(-scenario.slots // PERIODS), scenario.grouping.slot_s
        self._outcomes: Counter[str] = Counter()
        self._places: Counter[str] = Counter()
        self._latencies_s, self._quantiles_s, self._quantiles_of = array("d"), np.full(len(QUANTILES), np.nan), 0
        self._sums = dict.fromkeys(("latency_s", "missed_deadline_s", "energy_j", *STAGES), 0.0)
        self._by_period = {name: np.zeros(PERIODS) for name in ("done", "missed", "latency_s")}
        self._by_ue = {name: np.zeros(scenario.network.ues) for name in ("done", "missed", "latency_s")}

    def add(self, tasks: Entries, final: bool) -> None:
        done, missed = tasks["outcome"] == "done", tasks["outcome"] == "missed"
        self._outcomes.update(tasks["outcome"].tolist())
        self._places.update(tasks["place"].tolist())
        for name in ("latency_s", *STAGES):
            self._sum(name, tasks[name][done])
        self._sum("missed_deadline_s", tasks["deadline_s"][missed])
        self._sum("energy_j", tasks["energy_j"])
        for totals, index in ((self._by_period, tasks["slot"] // self._period_slots), (self._by_ue, tasks["ue"])):
            np.add.at(totals["done"], index[done], 1.0)
            np.add.at(totals["missed"], index[missed], 1.0)
            np.add.at(totals["latency_s"], index[done], tasks["latency_s"][done])
        self._latencies_s.frombytes(tasks["latency_s"][done].tobytes())
        if len(self._latencies_s) > (0 if final else REFRESH * self._quantiles_of):
            self._quantiles_s, self._quantiles_of = np.quantile(self._latencies_s, QUANTILES), len(self._latencies_s)

    def _sum(self, name: str, values: Array) -> None:
        """`cumsum` adds strictly in order."""
        self._sums[name] = np.concatenate([[self._sums[name]], values]).cumsum()[-1].item()

    def figures(self) -> dict[str, Any]:
        done, missed, sums = self._outcomes["done"], self._outcomes["missed"], self._sums
        tasks, by_ue = self._outcomes.total(), self._by_ue
        places: Counter[str] = Counter()
        for place, count in self._places.items():
            places[kind_of(place)] += count
        return {
            "tasks": tasks,
            "done": done,
            "missed": missed,
            "unfinished": self._outcomes["unfinished"],
            "miss_ratio": ratio(missed, done + missed),
            "miss_ratio_note": None if done + missed else "no task was done or missed",
            "worst_ue_miss_ratio": max(_known(ratio(by_ue["missed"], by_ue["done"] + by_ue["missed"])), default=None),
            "mean_latency_s": ratio(sums["latency_s"], done),
            "p95_latency_s": finite(self._quantiles_s[95]),
            "latency_note": None if done else "no task was done",
            "penalised_latency_s": ratio(sums["latency_s"] + sums["missed_deadline_s"], done + missed),
            "energy_j": sums["energy_j"],
            "energy_per_task_j": ratio(sums["energy_j"], tasks),
            "stages": {name: ratio(sums[name], done) for name in STAGES},
            "places": {kind: count / tasks for kind, count in sorted(places.items())},
        }

    def curves(self) -> dict[str, Any]:
        """The distribution is over the tasks that were done or missed, so it ends below 1 by the miss ratio."""
        done, missed = self._outcomes["done"], self._outcomes["missed"]
        period, ue = self._by_period, self._by_ue
        ended = np.flatnonzero(period["done"] + period["missed"])
        return {
            "latency": {
                "latency_s": self._quantiles_s.tolist() if done else [],
                "share": (QUANTILES * done / (done + missed)).tolist() if done else [],
            },
            "misses": {
                "time_s": ((ended + 0.5) * self._period_slots * self._slot_s).tolist(),
                "miss_ratio": ratio(period["missed"][ended], (period["done"] + period["missed"])[ended]),
                "latency_s": ratio(period["latency_s"][ended], period["done"][ended]),
            },
            "ues": {
                "miss_ratio": ratio(ue["missed"], ue["done"] + ue["missed"]),
                "latency_s": ratio(ue["latency_s"], ue["done"]),
            },
        }


def _known(values: list[float | None]) -> list[float]:
    return [value for value in values if value is not None]
