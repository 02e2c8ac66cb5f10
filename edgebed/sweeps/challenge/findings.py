"""Judge one algorithm under each condition."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from edgebed.sweeps.challenge.conditions import Subject
from edgebed.sweeps.labels import measure_of
from edgebed.sweeps.statistics import Estimate, by_seed, paired, verdict

Outcome = Literal["holds", "weakens", "breaks", "refused", "unclear"]


@dataclass(frozen=True)
class Finding:
    condition: str
    outcome: Outcome
    reason: str
    score: Estimate
    change: Estimate  # of the score, from the first condition
    worst: Estimate
    baseline_score: Estimate
    compared_by: str
    difference: Estimate  # from the baseline, in the figure `compared_by`


def judge(subject: Subject, condition: str, rows: pd.DataFrame, first: pd.DataFrame, baseline: pd.DataFrame) -> Finding:
    """`rows` are the algorithm's runs under the condition, and `first` its runs under the first one."""
    score = Estimate.of(by_seed(rows, subject.score))
    compared_by = subject.score if score.seeds == rows["error"].isna().sum() else subject.fallback
    change, difference = paired(rows, first, subject.score), paired(rows, baseline, compared_by)
    return Finding(
        condition,
        *_outcome(subject, rows, change, verdict(difference, measure_of(compared_by).better)),
        score,
        change,
        Estimate.of(by_seed(rows, subject.worst)),
        Estimate.of(by_seed(baseline, subject.score)),
        compared_by,
        difference,
    )


def _outcome(subject: Subject, rows: pd.DataFrame, change: Estimate, against_baseline: str) -> tuple[Outcome, str]:
    errors = rows["error"].dropna()
    if (rows["status"] == "refused").any():
        return "refused", errors.iloc[0]
    if len(errors):
        return "breaks", f"{len(errors)} of {len(rows)} runs failed"
    measure = measure_of(subject.score)
    # Only a loss whose paired interval excludes zero counts.
    loss = abs(change.mean) if verdict(change, measure.better) == "worse" else 0.0
    unit = "points" if measure.unit == "%" else measure.unit
    reasons = [f"{loss * measure.scale:.1f} {unit} worse"] if loss >= subject.weakens_by else []
    if against_baseline == "worse":
        return "breaks", " and ".join([*reasons, "behind the baseline"])
    if nulls := by_seed(rows, subject.score).isna().sum():  # a mean of the other seeds would flatter it
        return "unclear", f"the score is null on {nulls} of {len(rows)} seeds"
    if reasons:
        return "breaks" if loss >= subject.breaks_by else "weakens", reasons[0]
    if change.seeds < 2:
        return "unclear", "an interval needs two seeds" if len(rows) < 2 else "the first condition has no score"
    mean_loss = -measure.better * change.mean
    if mean_loss >= subject.weakens_by or mean_loss + change.half >= subject.breaks_by:
        return "unclear", "it may weaken; add seeds"
    return "holds", ""


@dataclass(frozen=True)
class Defection:
    """The mean utility in a slot of one side: under the first condition, and its change when some defect."""

    side: str
    before: Estimate
    change: Estimate


def defection(with_defectors: pd.DataFrame, without: pd.DataFrame) -> list[Defection]:
    """Both are rows of ues.parquet. The same UEs are compared on the same seeds."""

    def mean_utility(rows: pd.DataFrame, defecting: bool) -> pd.Series:
        return rows[(rows["ue"] % 3 == 0) == defecting].groupby("seed")["utility"].mean()

    sides = []
    for side, defecting in (("Each defector", True), ("Each of the others", False)):
        before, after = mean_utility(without, defecting), mean_utility(with_defectors, defecting)
        sides.append(Defection(side, Estimate.of(before), Estimate.of(after - before)))
    return sides
