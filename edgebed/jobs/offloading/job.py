"""The offloading job as a run has it: its rounds, with their tables, yardsticks and summary."""

from collections.abc import Mapping, Sequence
from math import isnan
from typing import Any

import pyarrow as pa

from edgebed.jobs.base import Columns, Result, Setup
from edgebed.jobs.offloading import yardsticks
from edgebed.jobs.offloading.conditions import Conditions
from edgebed.jobs.offloading.metrics import ClientRow, Metrics, accuracy_curve, time_to_target_s
from edgebed.jobs.offloading.rounds import CONTROLLER, Rounds
from edgebed_controller.checkpoint import read_checkpoint
from edgebed_core.roles import Part

_TYPES = {str: pa.string(), int: pa.int64(), bool: pa.bool_(), float: pa.float64()}
ROUNDS = pa.schema({name: _TYPES[kind] for name, kind in ClientRow.__annotations__.items()})
FEDERATED = pa.schema({"round": pa.int64(), "time_s": pa.float64(), "accuracy": pa.float64()})
CURVE_POINTS = 500


class OffloadingJob(Rounds):
    def __init__(self, setup: Setup, parts: Sequence[Part]) -> None:
        super().__init__(setup, parts, Conditions(setup.radio), read_checkpoint(setup.radio.scenario.offloading))
        self.schemas = {"rounds": ROUNDS}
        if self.scenario.federated.enabled:
            self.schemas["federated"] = FEDERATED
        self._policy = self.settings.policy.rpartition("/")[2]
        self._tables: dict[str, Columns] = {}
        self._federated_rows = 0  # that are in the table
        self._baselines: dict[str, Metrics] = {}
        self._optimum = yardsticks.Optimum(note="the run has not finished")

    def analyse(self, final: bool) -> None:
        rows, self.rows = self.rows, []
        federated = self.metrics.federated[self._federated_rows :]
        self._federated_rows += len(federated)
        self._tables = {}
        if rows:
            self._tables["rounds"] = dict(zip(ClientRow._fields, zip(*rows)))
        if federated:
            self._tables["federated"] = {name: [row[name] for row in federated] for name in FEDERATED.names}

    def tables(self) -> Mapping[str, Columns]:
        return self._tables

    def files(self) -> Mapping[str, bytes]:
        files = {"checkpoint.safetensors": self.checkpoint, "model.safetensors": self.weights}
        return {name: data for name, data in files.items() if data}

    def measure(self) -> None:
        self._baselines = yardsticks.baselines(self)
        self._optimum = yardsticks.optimum(self, self._baselines["exact"])

    def results(self) -> list[Result]:
        policies = {self._policy: self.metrics} | self._baselines
        episodes = list(self.metrics.episodes.items())
        episodes = episodes[:: 1 + len(episodes) // CURVE_POINTS]
        curves = {
            "accuracy": accuracy_curve(self.metrics.federated),
            "training": {name: metrics.federated for name, metrics in policies.items()},
            "episodes": {
                "episode": [number for number, _ in episodes],
                "delay_s": [mean.value for _, mean in episodes],
            },
        }
        federated = self._federated_figures(policies) if self.scenario.federated.enabled else None
        return [Result({"offloading": self._figures(), "federated": federated}, curves)]

    def _figures(self) -> dict[str, Any]:
        metrics = self.metrics
        return {
            "policy": self._policy,
            "objective": self.settings.objective,
            "delay_s": metrics.delay_s,
            "delay_note": metrics.why_unscored(),
            "optimum_s": self._optimum.delay_s,
            "optimum_kind": self._optimum.kind,
            "optimum_note": self._optimum.note,
            "baselines_s": {name: each.delay_s for name, each in self._baselines.items()},
            "present_delay_s": metrics.present_delay_s,
            "present_baselines_s": {name: each.present_delay_s for name, each in self._baselines.items()},
            "rounds": self.played,
            "trained_rounds": metrics.trained_rounds,
            "evaluation_rounds": metrics.delay.count,
            "decided_rounds": metrics.decided_rounds,
            "untrained_rounds": metrics.untrained_rounds,
            "uncontrolled_rounds": metrics.uncontrolled_rounds,
            "sat_out": metrics.outcomes["flat"],
            "late": metrics.outcomes["late"],
            "away": metrics.outcomes["away"],
        }

    def _federated_figures(self, policies: dict[str, Metrics]) -> dict[str, Any]:
        tested = [row for row in self.metrics.federated if row["accuracy"] is not None]
        trained = self.metrics.updates > 0 and bool(tested)
        return {
            "accuracy": tested[-1]["accuracy"] if trained else None,
            "accuracy_note": None if trained else "no client's update reached the model, so nothing was trained",
            "time_to_90_s": {
                name: time_to_target_s(each.federated) if each.updates and not each.why_unscored() else None
                for name, each in policies.items()
            },
            "rejected": [{"round": row["round"], **each} for row in tested for each in row["rejected"]],
        }

    def overview(self) -> dict[str, Any]:
        decision = [row._replace(battery_j=None) if isnan(row.battery_j) else row for row in self.latest]  # type: ignore[arg-type]
        return {
            "decision": [row._asdict() for row in decision],
            "round_roles": [
                *(f"ue-{client}" for client in range(self.settings.clients)),
                self.scenario.macro,
                CONTROLLER,
            ],
            "episodes_per_slot": self.settings.episodes / self.scenario.slots,  # of training
        }


JOB = OffloadingJob
