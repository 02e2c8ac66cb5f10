"""A sweep's page: what failed, the means, the paired comparisons and the figures."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from edgebed.report.parts import Cell, Plot, Section, Table, Tone, Verdict, draw, render
from edgebed.report.style import styled
from edgebed.report.words import Curve, Data, Headline, count, listed
from edgebed.sweeps.compare import Baseline, difference_label, find_baseline, pairs, seed_counts
from edgebed.sweeps.labels import Names, algorithm_keys, curves, measure_of, measures, points, title_of
from edgebed.sweeps.plan import Plan, flattened
from edgebed.sweeps.plots import curve_plot, fairness_plot, figure_plot, series_of, x_key
from edgebed.sweeps.results import MOST_CURVES, axes_of, finished, headline_figures, means
from edgebed.sweeps.statistics import Estimate, verdict
from edgebed_core.errors import BadInput
from edgebed_core.files import write_bytes

MOST_SERIES = 200  # on one plot
MOST_LOGGED = 4  # values that are plotted unasked
MOST_PAIRS = 500  # that the page lists
TONES: dict[str, Tone] = {"better": "good", "worse": "bad"}
PAIRING = (
    "Each seed gives both sides the same layout and fading, so the difference is taken seed by seed, with its 95% "
    "Student interval. That is usually far narrower than the intervals of the two means. No interval is corrected "
    "for the number of comparisons."
)


def write_page(plan: Plan, table: pd.DataFrame, ues: pd.DataFrame, run_curves: list[Data], out: Path) -> None:
    axes = axes_of(table, plan.axes)
    names = Names(table, axes)
    header, rows = means(table, axes)
    caption = "Means with 95% Student intervals, over the runs that finished."
    with styled():
        sections = [
            Section("Failures", list(failures(table, axes, names))),
            Section("Results", [Table("Means", caption, header, rows, range(len(axes), len(header))), *notes(table)]),
            _comparisons(plan, table, axes, names),
            _figures(plan, table, axes, ues, run_curves),
        ]
        draw(sections, out, ("svg", "pdf"))
    page = render(
        "sweep.html",
        kind="sweep",
        title=plan.table.title or title_of(table, axes),
        facts=[count(len(plan.points), "point"), *facts(plan, table)],
        verdicts=[runs_verdict(table, axes)],
        files=["results.csv", "results.parquet", "ues.parquet"],
        sections=sections,
        audits=[],
    )
    write_bytes(out / "report.html", page.encode())


def facts(plan: Plan, table: pd.DataFrame) -> list[str]:
    """What all the runs share."""
    first, last, done = plan.seeds[0], plan.seeds[-1], finished(table)
    found = [f"seed {first}" if first == last else f"seeds {first} to {last}"]
    phrases = {"ues": "{:,.0f} UEs", "nodes": "{:,.0f} nodes", "slots": "{:,.0f} slots"}
    for key, phrase in (phrases | {"engine": "{} engine", "backend": "{} radio"}).items():
        # An axis of cases may have the name of one of these columns.
        if key in done and key not in plan.axes and done[key].nunique() == 1 and done[key].iloc[0]:
            found.append(phrase.format(done[key].iloc[0]))
    return found


def runs_verdict(table: pd.DataFrame, axes: list[str]) -> Verdict:
    tried = table[table["status"] != "refused"]
    failed, degraded = (int((tried["status"] == status).sum()) for status in ("failed", "degraded"))
    lines = [f"In {degraded:,} of them a role was missing, by script or by accident."] if degraded else []
    if not failed:
        return Verdict("good", f"All {len(tried):,} runs finished" if len(tried) > 1 else "The run finished", lines)
    sizes = [len(finished(rows)) for _, rows in points(tried, axes)]
    left = [f"{count(sizes.count(size), 'point')} with {count(size, 'seed')}" for size in sorted(set(sizes))]
    bias = "Failed runs are in no mean, which may flatter the points that have them."
    return Verdict("bad", f"{failed:,} of {len(tried):,} runs failed", [f"That leaves {listed(left)}. {bias}"])


def failures(table: pd.DataFrame, axes: list[str], names: Names) -> Iterator[Table]:
    lines = []
    for point, rows in points(table, axes):
        if len(failed := rows[rows["status"] == "failed"]):
            seeds = listed([str(seed) for seed in failed["seed"]], 6)
            lines.append((names.point(point), f"{len(failed)} of {len(rows)}", seeds, failed["error"].iloc[0]))
    if lines:
        caption = "The same command tries them again. Every error is in `results.csv`."
        yield Table("What failed", caption, ("Point", "Failed", "Seeds", "First error"), lines, range(1, 2))


def notes(table: pd.DataFrame) -> Iterator[Table]:
    """Why some figures are null."""
    lines = [
        (measure_of(key.removesuffix("_note")).name, str(runs), note)
        for key in table
        if key.endswith("_note")
        for note, runs in table[key].value_counts().head(5).items()
    ]
    if (unsettled := table.get("grouping.oracle_unsettled_share")) is not None and unsettled.max() > 0:
        note = f"its best responses did not settle in some slots, at most {unsettled.max():.1%} of a run's"
        lines.append(("Oracle", str((unsettled > 0).sum()), note))
    if lines:
        yield Table("Notes on the figures", "", ("About", "Runs", "Note"), lines, range(1, 2))


def difference_cell(difference: Estimate, figure: str) -> Cell:
    measure = measure_of(figure)
    word = verdict(difference, measure.better)
    return Cell(difference.text(measure.scale, signed=True), TONES.get(word, "plain"), word if difference.seeds else "")


def _baselines(plan: Plan, table: pd.DataFrame, axes: list[str]) -> list[Baseline]:
    """The sweep file's baseline first. Without one, the axis is that of the learner or policy, if there is one."""
    for key, value in flattened(plan.table.baseline):
        chosen = find_baseline(table, axes, key, value)
        others = table.loc[~table[chosen.axis].isin([chosen.value]), chosen.axis].unique()
        return [chosen, *(Baseline(chosen.axis, each) for each in others)]
    varied = [key for key in axes if table[key].nunique(dropna=False) > 1]
    varied.sort(key=lambda key: (key not in algorithm_keys(), table[key].dtype.kind in "if"))
    return [Baseline(key, value) for key in varied[:1] for value in finished(table)[key].unique()]


def _comparisons(plan: Plan, table: pd.DataFrame, axes: list[str], names: Names) -> Section:
    title, figures, size = "Paired comparisons", headline_figures(table), len(plan.points)
    try:
        baselines = _baselines(plan, table, axes) if figures else []
    except BadInput as error:  # the runs are done, so a slip in the file must not cost the page
        return Section(title, [], [Headline("sweep.baseline", str(error))])
    if size > MOST_PAIRS:
        return Section(title, [], [Headline(title, f"There are {size:,} points; edgebed compare lists them.")])
    header = [*(measure_of(key).label for key in axes), "Seeds", *map(difference_label, figures)]
    tables: list[Table] = []
    for baseline in baselines[: MOST_PAIRS // size]:
        rows: list[list[str | Cell]] = []
        for pair in pairs(table, axes, baseline):
            differences = [pair.difference(figure) for figure in figures]
            point = [names.value(key, value) for key, value in pair.point.items()]
            rows.append([*point, seed_counts(differences), *map(difference_cell, differences, figures)])
        name = f"Difference from {names.point({baseline.axis: baseline.value})}"
        caption = "" if tables else f"{PAIRING} `edgebed compare --latex` prints this table for a paper."
        tables.append(Table(name, caption, header, rows, range(len(axes), len(header)), folded=bool(tables)))
    return Section(title, tables)


def _figures(plan: Plan, table: pd.DataFrame, axes: list[str], ues: pd.DataFrame, run_curves: list[Data]) -> Section:
    done, names = finished(table), Names(table, axes)
    if done.empty:
        return Section("Figures", [])
    logged = [name for name in done if name.startswith("metrics.")]
    known = curves() | {f"{name}-curve": _logged_curve(name.removeprefix("metrics.")) for name in logged}
    wanted = plan.table.figures
    if wanted is None:
        wanted = [name for name, each in (measures() | known).items() if each.plotted] + ["fairness"]
        wanted += [f"{name}{form}" for name in logged[:MOST_LOGGED] for form in ("", "-curve")]
    x = x_key(done, axes)
    series_count = sum(1 for _ in points(done, [key for key in axes if key != x]))

    def plot(name: str) -> Plot | None:
        if name == "fairness" and len(ues):
            return fairness_plot(list(series_of(ues, axes, names)), with_oracle=set(axes) <= set(algorithm_keys()))
        if name in known:
            return curve_plot(list(series_of(done, axes, names)), run_curves, name, known[name])
        return figure_plot(done, axes, names, name) if name in done.select_dtypes("number") else None

    def crowded(name: str) -> bool:
        if name in known or name == "fairness":
            return len(plan.points) > MOST_CURVES
        return series_count > MOST_SERIES

    plots = {name: plot(name) for name in wanted if not crowded(name)}
    lines = []
    if any(map(crowded, wanted)):
        why = f"a curve for each point is drawn for up to {MOST_CURVES} points, and a mean for up to {MOST_SERIES}."
        lines.append(Headline("Some figures are left out", why))
    if plan.table.figures and (empty := [name for name, each in plots.items() if each is None]):
        lines.append(Headline("Not drawn", f"{listed(empty)}, which no run has."))
    return Section("Figures", [each for each in plots.values() if each], lines)


def _logged_curve(name: str) -> Curve:
    return Curve(f"{name} over time", "slot", "value", "Time (slots)", name, ("metrics", name))
