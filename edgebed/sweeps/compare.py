"""Paired comparisons: each point of a sweep against the one that differs from it only in being the baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from edgebed.report.words import number
from edgebed.sweeps.labels import Names, measure_of, points, value_name
from edgebed.sweeps.results import axes_of, headline_figures
from edgebed.sweeps.statistics import Estimate, by_seed, paired, verdict
from edgebed_core.errors import BadInput
from edgebed_core.scenario.base import nearest, plain_key, plain_word
from edgebed_core.scenario.text import toml_value

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after the \\ that ends a row, these two would be read as its options
    "*": "{*}",
    "\n": " ",
}


@dataclass(frozen=True)
class Baseline:
    axis: str
    value: Any


@dataclass(frozen=True)
class Pair:
    point: dict[str, Any]
    rows: pd.DataFrame
    baseline_rows: pd.DataFrame

    def difference(self, figure: str) -> Estimate:
        return paired(self.rows, self.baseline_rows, figure)


def find_baseline(table: pd.DataFrame, axes: list[str], key: str, value: Any) -> Baseline:
    """`key` is an axis, or a key that the cases of one set."""
    varied = {plain_key(name): name for name in table.columns[: table.columns.get_loc("seed")]}
    if plain_key(key) not in varied:
        hint = nearest(key, varied.values()) if varied else "it varies nothing"
        raise BadInput(f"the sweep does not vary {key}; {hint}")
    key = varied[plain_key(key)]
    values = list(table[key].unique())
    matching = _matching(value, values)
    if len(matching) != 1:
        choices = ", ".join(value_name(each, values) for each in matching or values)
        raise BadInput(f"{key}={value} matches {len(matching) or 'none'} of the sweep's values; choose from {choices}")
    if len(values) == 1:
        raise BadInput(f"every run has {key}={value}, so there is nothing to compare it with")
    if key in axes:
        return Baseline(key, matching[0])
    for axis in axes:
        if table.groupby(axis, dropna=False)[key].nunique(dropna=False).max() == 1:
            cases = table.loc[table[key].isin(matching), axis].unique()
            if len(cases) == 1:
                return Baseline(axis, cases[0])
            raise BadInput(f"several cases have {key}={value}; choose {' or '.join(f'{axis}={c}' for c in cases)}")
    raise BadInput(f"{key} changes along several axes; give the baseline by one of {', '.join(axes)}")


def _matching(wanted: Any, values: list[Any]) -> list[Any]:
    """The value itself, or else those that it names in another spelling or by the end of a path."""
    text = value_name(wanted) if isinstance(wanted, int | float) else toml_value(wanted)
    text = wanted if isinstance(wanted, str) else text
    texts = [each if isinstance(each, str) else value_name(each) for each in values]
    exact = [value for value, each in zip(values, texts) if each == text]
    return exact or [
        value for value, each in zip(values, texts) if plain_word(each) == plain_word(text) or each.endswith(f"/{text}")
    ]


def pairs(table: pd.DataFrame, axes: list[str], baseline: Baseline) -> list[Pair]:
    found = []
    for shared, rows in points(table, [key for key in axes if key != baseline.axis]):
        is_baseline = rows[baseline.axis].isin([baseline.value])
        for own, own_rows in points(rows[~is_baseline], [baseline.axis]):
            point = {key: (shared | own)[key] for key in axes}
            found.append(Pair(point, own_rows, rows[is_baseline]))
    return found


class Comparison:
    """The paired differences of a sweep folder, in three forms."""

    def __init__(self, sweep: str | Path, baseline: Mapping[str, Any], figures: Sequence[str] = ()) -> None:
        table = _read_results(Path(sweep))
        if len(baseline) != 1:
            raise BadInput(f"a baseline is one key with its value, not {len(baseline)}")
        numeric = [name for name in table.select_dtypes("number") if name != "seed"]
        for name in figures:
            if name not in numeric:
                raise BadInput(f"the sweep has no figure {name}; {nearest(name, numeric)}")
        self.figures = list(figures) or headline_figures(table)
        if not self.figures:
            raise BadInput(f"no run in {sweep} finished, so there is nothing to compare")
        self.axes = axes_of(table)
        if table.duplicated([*self.axes, "seed"]).any():
            raise BadInput(f"{sweep} has two rows for one point and seed; give each case a name and run it again")
        self.baseline = find_baseline(table, self.axes, *next(iter(baseline.items())))
        self.pairs, self.names = pairs(table, self.axes, self.baseline), Names(table, self.axes)
        self.baseline_name = self.names.point({self.baseline.axis: self.baseline.value})

    def frame(self) -> pd.DataFrame:
        rows = []
        for pair in self.pairs:
            for figure in self.figures:
                difference = pair.difference(figure)
                both = pd.concat([by_seed(pair.rows, figure), by_seed(pair.baseline_rows, figure)], axis=1).dropna()
                mean, baseline_mean = both.mean()
                row = {"figure": figure, "seeds": difference.seeds, "mean": mean, "baseline_mean": baseline_mean}
                row |= {"difference": difference.mean, "interval": difference.half}
                rows.append(pair.point | row | {"verdict": verdict(difference, measure_of(figure).better)})
        return pd.DataFrame(rows)

    def lines(self) -> list[list[str]]:
        """For a terminal, with a header."""
        header = [*(measure_of(key).label for key in self.axes), "Figure", "Mean", "Baseline", "Difference"]
        lines = [[*header, "Seeds", "Verdict"]]
        for row in self.frame().to_dict("records"):
            measure = measure_of(row["figure"])
            line = [*(self.names.value(key, row[key]) for key in self.axes), measure.label]
            line += [number(row[key] * measure.scale) for key in ("mean", "baseline_mean")]
            difference = Estimate(row["difference"], row["interval"], row["seeds"])
            lines.append([*line, difference.text(measure.scale, signed=True), str(row["seeds"]), row["verdict"]])
        return lines

    def latex(self) -> str:
        """A table that needs no package."""
        header = [*(measure_of(key).label for key in self.axes), "Seeds"]
        header += [difference_label(figure) for figure in self.figures]
        lines = []
        for pair in self.pairs:
            differences = {figure: pair.difference(figure) for figure in self.figures}
            cells = [_escaped(self.names.value(key, value)) for key, value in pair.point.items()]
            cells.append(seed_counts(list(differences.values())))
            cells += [_maths(each, measure_of(figure).scale) for figure, each in differences.items()]
            lines.append("    " + " & ".join(cells) + r" \\")
        caption = (
            f"Paired difference from {_escaped(self.baseline_name)} on the same seeds, with its 95\\% Student interval."
            " A star marks an interval that excludes zero."
        )
        columns = "l" * len(self.axes) + "r" * (1 + len(self.figures))
        top = [r"\begin{table*}", r"  \centering\small\setlength{\tabcolsep}{4pt}", rf"  \caption{{{caption}}}"]
        top += [rf"  \begin{{tabular}}{{{columns}}}", r"    \hline"]
        top += ["    " + " & ".join(map(_stacked, header)) + r" \\", r"    \hline"]
        return "\n".join([*top, *lines, r"    \hline", r"  \end{tabular}", r"\end{table*}"])


def compare(sweep: str | Path, baseline: Mapping[str, Any], figures: Sequence[str] = ()) -> pd.DataFrame:
    """A row for each point and figure, with its paired difference from `baseline`, such as `{"channel.bands": 1}`."""
    return Comparison(sweep, baseline, figures).frame()


def difference_label(figure: str) -> str:
    return measure_of(figure).label.replace("(%)", "(points)")


def seed_counts(estimates: list[Estimate]) -> str:
    counts = sorted({each.seeds for each in estimates if each.seeds}) or [0]
    return str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"


def _read_results(sweep: Path) -> pd.DataFrame:
    path = sweep if sweep.is_file() else sweep / "results.parquet"
    if not path.is_file():
        raise BadInput(f"{sweep} is not the folder of a finished sweep: it has no results.parquet")
    try:
        table = pd.read_parquet(path)
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {path}: {error}") from None
    if not {"seed", "status"} <= set(table):
        raise BadInput(f"{path} is not a sweep's table: it lacks the column seed or status")
    return table


def _escaped(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def _stacked(label: str) -> str:
    """A heading with its unit on a second line, which keeps the table narrow."""
    name, bracket, unit = label.partition(" (")
    return rf"\shortstack{{{_escaped(name)}\\({_escaped(unit)}}}" if bracket else _escaped(name)


def _maths(difference: Estimate, scale: float) -> str:
    if not difference.seeds:
        return "--"
    text = difference.text(scale, signed=True).replace("±", r"\pm").replace(",", "{,}")
    return f"${text}^{{*}}$" if difference.sign else f"${text}$"
