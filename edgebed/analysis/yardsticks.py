"""The offloading figures of a run, beside the baselines and the optimum on the same evaluation rounds."""

from typing import Any

from edgebed.engines.inline_rounds import play_alone
from edgebed_channel.rounds import Rounds, Uplink
from edgebed_controller.optimal import SAMPLES, Optimal, OutOfReach
from edgebed_controller.solver.menu import fits_menu
from edgebed_core.errors import RunFailed
from edgebed_core.scenario import Scenario

BASELINES = ("exact", "local-only", "offload-only", "random")
TARGET_ACCURACY = 0.9


class Yardsticks:
    """Empty until `measure` has run, so that an unfinished run still has a summary."""

    def __init__(self, scenario: Scenario, rounds: Rounds) -> None:
        self._scenario, self._rounds = scenario, rounds
        self._policy = scenario.offloading.policy.rpartition("/")[2]
        self._baselines: dict[str, Rounds] = {}
        self._optimum: tuple[float | None, str | None] = None, None
        self.training = {self._policy: rounds.training}

    def measure(self, uplink_bps: Uplink) -> None:
        scenario, settings = self._scenario, self._scenario.offloading
        plain: dict[str, Any] = {"faults": [], "offloading.checkpoint": None, "offloading.policy": "exact"}

        def play(changes: dict[str, Any], kind: Any = None, learn: bool = False) -> Rounds:
            return play_alone(scenario.replace(plain | changes), uplink_bps, kind, learn)

        for name in BASELINES:
            own = name == settings.policy and not (
                scenario.faults or self._rounds.outcomes["away"] or self._rounds.uncontrolled
            )
            self._baselines[name] = rounds = self._rounds if own else play({"offloading.policy": name})
            if scenario.federated.enabled and name not in self.training:
                # The same clients make the same model whoever trains, so only the times are new.
                if [row["clients"] for row in rounds.training] == [row["clients"] for row in self._rounds.training]:
                    pairs = zip(self._rounds.training, rounds.training)
                    self.training[name] = [row | {"time_s": timed["time_s"]} for row, timed in pairs]
                else:
                    self.training[name] = play({"offloading.policy": name}, learn=True).training

        exact_s, bound_s = self._baselines["exact"].mean_score_s(), play({"offloading.battery_j": 1e30}).mean_score_s()
        self._optimum = (
            bound_s,
            "each round solved exactly" if exact_s == bound_s else "lower bound without batteries",
        )
        if (
            exact_s != bound_s
            and fits_menu(settings)
            and not (settings.offline_probability or settings.straggle_probability)
        ):
            try:
                planned = play({"offloading.episodes": -(-SAMPLES // settings.rounds)}, Optimal)
                self._optimum = planned.mean_score_s(), "optimal policy by dynamic programming"
            except RunFailed as error:
                if not isinstance(error.__cause__, OutOfReach):
                    raise

    def offloading(self) -> dict[str, Any]:
        rounds = self._rounds
        return {
            "policy": self._policy,
            "objective": self._scenario.offloading.objective,
            "delay_s": rounds.mean_score_s(),
            "optimum_s": self._optimum[0],
            "optimum_kind": self._optimum[1],
            "baselines_s": {name: each.mean_score_s() for name, each in self._baselines.items()},
            "rounds": rounds.played,
            "sat_out": rounds.outcomes["flat"],
            "late": rounds.outcomes["late"],
            "away": rounds.outcomes["away"],
            "uncontrolled_rounds": rounds.uncontrolled,
        }

    def federated(self) -> dict[str, Any] | None:
        if not self._scenario.federated.enabled:
            return None
        tested = [row for row in self._rounds.training if row["accuracy"] is not None]
        return {
            "accuracy": tested[-1]["accuracy"] if tested else None,
            "time_to_90_s": {
                name: next((row["time_s"] for row in rows if (row["accuracy"] or 0) >= TARGET_ACCURACY), None)
                for name, rows in self.training.items()
            },
            "rejected": [{"round": row["round"], **each} for row in tested for each in row["rejected"]],
        }
