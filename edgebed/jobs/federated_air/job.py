"""Rounds over the air as a run has them: with their tables, baselines and summary."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import pyarrow as pa

from edgebed.engines.inline import InlineEngine
from edgebed.jobs.base import Columns, Result, Setup
from edgebed.jobs.federated_air.emulated import EmulatedRounds
from edgebed.jobs.federated_air.parts import parts
from edgebed.jobs.federated_air.rounds import AirRounds
from edgebed.jobs.offloading.job import FEDERATED
from edgebed.jobs.offloading.metrics import accuracy_curve, time_to_target_s
from edgebed_channel.radios import open_radio
from edgebed_channel.recorder import schema
from edgebed_core.offloading.registry import AIR_POLICIES
from edgebed_core.roles import Part

PLACES = schema("round client", "delay_s energy_j", place=pa.string(), outcome=pa.string())


class FederatedAirJob(AirRounds):
    """It goes with a way to carry the bits."""

    def __init__(self, setup: Setup, cast: Sequence[Part]) -> None:
        super().__init__(setup, cast)
        self.schemas |= {"federated": FEDERATED, "places": PLACES}
        self._policy = self.settings.policy.rpartition("/")[2]
        self._written = {"federated": 0, "places": 0}
        self._tables: dict[str, Columns] = {}
        self._baselines: dict[str, list[dict[str, Any]]] = {}
        self._no_baselines: str | None = "the run has not finished"

    def analyse(self, final: bool) -> None:
        super().analyse(final)
        self.slots, self._tables = self.slot, {}
        for name, rows in (("federated", self.evaluation.history), ("places", self.evaluation.places)):
            if new := rows[self._written[name] :]:
                self._tables[name] = {column: [row[column] for row in new] for column in self.schemas[name].names}
            self._written[name] = len(rows)

    def tables(self) -> Mapping[str, Columns]:
        return {**super().tables(), **self._tables}

    def files(self) -> Mapping[str, bytes]:
        own = {"checkpoint.safetensors": self.control.checkpoint, "model.safetensors": self.evaluation.weights}
        return {**super().files(), **{name: data for name, data in own.items() if data}}

    def measure(self) -> None:
        self._no_baselines = None
        if not self.scenario.channel.emulated:
            self._no_baselines = "this radio cannot play the same slots again"
        elif self.setup.health.absences or self.setup.health.late:
            self._no_baselines = "a role really failed, and the baselines could not meet that"
        for name in () if self._no_baselines or not self.scenario.federated.baselines else AIR_POLICIES:
            if AIR_POLICIES[name].baseline and name != self.settings.policy:
                self._baselines[name] = self._baseline(name)

    def _baseline(self, name: str) -> list[dict[str, Any]]:
        """The same clients make the same model whoever trains, so usually only the times are new."""
        timed = self._replay(name, trains_model=False)
        same = [row["clients"] for row in timed] == [row["clients"] for row in self.evaluation.history]
        if same and not self.scenario.faults:
            return [own | {"time_s": again["time_s"]} for own, again in zip(self.evaluation.history, timed)]
        return self._replay(name, trains_model=True)

    def _replay(self, name: str, trains_model: bool) -> list[dict[str, Any]]:
        scenario = self.scenario.replace({"offloading.policy": name, "offloading.checkpoint": None})
        with closing(open_radio(scenario, self.seeds)) as radio:
            rounds = EmulatedRounds(Setup(radio), parts(scenario, self.seeds), trains_model)
            with closing(InlineEngine([rounds])) as engine:
                for _ in engine.play():
                    pass
        return rounds.evaluation.history

    def results(self) -> list[Result]:
        history, places = self.evaluation.history, self.evaluation.places
        tested = [row for row in history if row["accuracy"] is not None]
        trained, rounds = bool(self.evaluation.updates and tested), len(history)
        histories = {self._policy: history} | self._baselines
        times_s = {name: time_to_target_s(each) for name, each in histories.items()}
        note = None
        if not self.decided_rounds:
            times_s, note = dict.fromkeys(times_s), f"{self._policy} decided no round while it was trained"
        elif times_s[self._policy] is None:
            note = f"the model did not reach 90% in {rounds} rounds"
        federated = {
            "accuracy": tested[-1]["accuracy"] if trained else None,
            "accuracy_note": None if trained else "no client's update reached the model, so nothing was trained",
            "time_to_90_s": times_s,
            "rejected": [{"round": row["round"], **each} for row in tested for each in row["rejected"]],
        }
        shards = [row["place"] for row in places if row["place"].startswith("node")]
        figures = {
            "policy": self._policy,
            "time_to_90_s": times_s[self._policy],
            "time_to_90_note": note,
            "round_s": history[-1]["time_s"] / rounds if rounds else None,
            "rounds": rounds,
            "wanted_rounds": self.settings.rounds,
            "trained_rounds": self.control.trained_rounds,
            "decided_rounds": self.decided_rounds,
            **{each: sum(row["outcome"] == each for row in places) for each in ("skipped", "late", "away")},
            "shards": {place: shards.count(place) for place in sorted(set(shards))},
            "streams_bps": self.streams_bps,
            "baselines_note": self._no_baselines,
        }
        summary = {"federated_air": figures, "federated": federated} | self.shared_summary(0)
        return [Result(summary, {"training": histories, "accuracy": accuracy_curve(history)})]


class EmulatedAirJob(FederatedAirJob, EmulatedRounds):
    pass


JOB = EmulatedAirJob
