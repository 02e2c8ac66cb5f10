"""A challenge's results, split by algorithm and condition."""

from pathlib import Path

import pandas as pd

from edgebed.report.words import Data
from edgebed.sweeps.challenge.audited import audit_point, unchecked
from edgebed.sweeps.challenge.conditions import SUBJECTS
from edgebed.sweeps.challenge.findings import Finding, judge
from edgebed.sweeps.compare import find_baseline
from edgebed.sweeps.labels import Names, points
from edgebed.sweeps.plan import Plan, flattened
from edgebed.sweeps.results import axes_of
from edgebed_core.errors import BadInput


class Study:
    """Axes that a user adds to the file become part of the condition."""

    def __init__(self, plan: Plan, table: pd.DataFrame, ues: pd.DataFrame) -> None:
        self.plan, self.table, self.ues = plan, table, ues
        self.axes = axes_of(table, plan.axes)
        self.names = Names(table, self.axes)
        subjects = [each for each in SUBJECTS if each.key in self.axes]
        if not subjects:
            keys = " or ".join(each.key for each in SUBJECTS)
            raise BadInput(f"the runs are saved, but a sweep with challenge = true must vary {keys}")
        self.subject = subjects[0]
        self.condition_axes = [key for key in self.axes if key != self.subject.key]
        algorithms = list(table[self.subject.key].unique())
        self.baseline = algorithms[-1] if len(algorithms) > 1 else None
        if self.baseline and (named := dict(flattened(plan.table.baseline)).get(self.subject.key)):
            self.baseline = find_baseline(table, self.axes, self.subject.key, named).value
        self.algorithms = [each for each in algorithms if each != self.baseline]

    def name(self, algorithm: str) -> str:
        return self.names.value(self.subject.key, algorithm)

    def by_condition(self, table: pd.DataFrame, algorithm: str | None = None) -> dict[str, pd.DataFrame]:
        """Rows of the results or the UEs, of one algorithm or all."""
        rows = table if algorithm is None else table[table[self.subject.key] == algorithm]
        return {self.names.point(point): each for point, each in points(rows, self.condition_axes)}

    def findings(self, algorithm: str) -> list[Finding]:
        own, empty = self.by_condition(self.table, algorithm), self.table.iloc[:0]
        baseline = self.by_condition(self.table, self.baseline) if self.baseline else {}
        first = next(iter(own.values()))
        return [judge(self.subject, name, rows, first, baseline.get(name, empty)) for name, rows in own.items()]

    def audit(self, algorithm: str, folder: Path) -> Data:
        row = self.table.index[self.table[self.subject.key] == algorithm][0]
        if not pd.isna(error := self.table.at[row, "error"]):
            return unchecked(f"the run to be audited did not finish: {error}")
        return audit_point(self.plan.points[row // len(self.plan.seeds)], self.plan.seeds[0], folder)
