"""A challenge's one page, and challenge.json with the same findings."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from edgebed.report.parts import Cell, Plot, Section, Table, Tone, Verdict, draw, render
from edgebed.report.style import legend, legend_name, palette, row_axes, styled
from edgebed.report.verdicts import CLAIM_TONES, audit_verdict, worst_first
from edgebed.report.words import Data, count, listed
from edgebed.sweeps.challenge.conditions import MEANINGS
from edgebed.sweeps.challenge.findings import Finding, defection
from edgebed.sweeps.challenge.study import Study
from edgebed.sweeps.compare import difference_label
from edgebed.sweeps.labels import in_a_sentence, measure_of
from edgebed.sweeps.page import difference_cell, facts, failures, notes, runs_verdict
from edgebed.sweeps.plan import Plan
from edgebed.sweeps.plots import MARKERS, Series, fairness_plot
from edgebed.sweeps.statistics import Estimate, by_seed, verdict
from edgebed_core.files import write_bytes, write_json
from edgebed_core.scenario.text import toml_value

TONES: dict[str, Tone] = {"holds": "good", "weakens": "warn", "breaks": "bad"}


def write_challenge_page(plan: Plan, table: pd.DataFrame, ues: pd.DataFrame, out: Path) -> None:
    study, verdicts, audits, saved = Study(plan, table, ues), [], [], {}
    sections = [Section("Failures", list(failures(table, study.axes, study.names)))]
    if (table["status"] == "failed").any():
        verdicts.append(runs_verdict(table, study.axes))
    for index, algorithm in enumerate(study.algorithms, 1):
        name, findings = study.name(algorithm), study.findings(algorithm)
        folder = "audit" if index == 1 else f"audit-{index}"
        audit = study.audit(algorithm, out / folder)
        about = f"{findings[0].condition}, seed {plan.seeds[0]}"
        audits.append(audit | {"name": name, "about": about, "folder": folder if "of" in audit else None})
        own = [_headline(study, name, findings), audit_verdict(audit)]
        if len(study.algorithms) > 1:
            own[1].title += f": {name}"
        tables = [_conditions(study, findings), *_defectors(study, algorithm)]
        verdicts += own
        sections.append(Section(f"{name} under each condition", tables))
        saved[name] = {
            "audit": audit["verdict"],
            "summary": [f"{each.title}. {' '.join(each.lines)}" for each in own],
            "conditions": {each.condition: _as_json(each) for each in findings},
            "tables": [each.as_text() for each in tables],
        }
    with styled():
        sections.append(Section("Figures", list(_plots(study))))
        sections.append(Section("Method", [_changes(study), *notes(table)]))
        draw(sections, out, ("svg", "pdf"))
    shared = [count(len(study.by_condition(table)), "condition"), *facts(plan, table)]
    page = render(
        "sweep.html",
        kind="challenge",
        title=plan.table.title or f"Does {listed([*saved])} hold up?",
        facts=[f"beside {study.name(study.baseline)}", *shared] if study.baseline else shared,
        verdicts=worst_first(verdicts),
        files=[name for name in ("challenge.toml", "results.csv", "ues.parquet") if (out / name).exists()],
        sections=sections,
        audits=audits,
        claim_tones=CLAIM_TONES,
    )
    write_json(out / "challenge.json", saved)
    write_bytes(out / "report.html", page.encode())


def _as_json(finding: Finding) -> Data:
    found: Data = {"outcome": finding.outcome, "reason": finding.reason, "compared_by": finding.compared_by}
    for name in ("score", "change", "worst", "baseline_score", "difference"):
        estimate = getattr(finding, name)
        mean, half = (None if np.isnan(value) else value for value in (estimate.mean, estimate.half))
        found[name] = {"mean": mean, "interval": half, "seeds": estimate.seeds}
    return found


def _headline(study: Study, name: str, findings: list[Finding]) -> Verdict:
    def where(outcome: str) -> list[str]:
        return [each.condition for each in findings if each.outcome == outcome]

    lines = []
    if study.baseline:
        compared = [each for each in findings if each.difference.seeds > 1]
        found = [verdict(each.difference, measure_of(each.compared_by).better) for each in compared]
        words = f"It beats {study.name(study.baseline)} in {found.count('better')} of {count(len(found), 'condition')}"
        lines.append(f"{words}, and is behind in {found.count('worse')}." if "worse" in found else f"{words}.")
    else:
        lines.append("It has no baseline but itself; `--baseline` names another.")
    for outcome, words in (
        ("weakens", "It weakens"),
        ("refused", "It cannot run"),
        ("unclear", "The result is unclear"),
    ):
        if where(outcome):
            lines.append(f"{words} under {listed(where(outcome))}.")
    if where("breaks"):
        return Verdict("bad", f"{name} breaks under {listed(where('breaks'))}", lines)
    if judged := len(where("holds") + where("weakens")):
        if judged < len(findings):
            return Verdict("warn", f"{name} breaks under none of the {count(judged, 'condition')} judged", lines)
        return Verdict("good", f"{name} breaks under none of the {count(judged, 'condition')}", lines)
    return Verdict("warn", f"{name} could not be judged", lines)


def _conditions(study: Study, findings: list[Finding]) -> Table:
    subject, first = study.subject, findings[0].condition
    score, worst = measure_of(subject.score), measure_of(subject.worst)
    header = ["Condition", "Verdict", score.label, f"Change from {first}", worst.label]
    if study.baseline:
        header += ["Baseline's score", f"Difference from {study.name(study.baseline)}"]
    rows = []
    for each in findings:
        row: list[str | Cell] = [
            Cell(each.condition, note=MEANINGS.get(each.condition, "")),
            Cell(each.outcome, TONES.get(each.outcome, "plain"), each.reason),
            each.score.text(score.scale),
            "" if each.condition == first else each.change.text(score.scale, signed=True),
            each.worst.text(worst.scale),
        ]
        if study.baseline:
            difference = difference_cell(each.difference, each.compared_by)
            if each.difference.seeds and each.compared_by != subject.score:
                difference.note += f", in {in_a_sentence(difference_label(each.compared_by))}"
            row += [each.baseline_score.text(score.scale), difference]
        rows.append(row)
    unit = "points" if score.unit == "%" else score.unit
    caption = (
        f"{score.meaning} Means with 95% Student intervals; differences are paired seed by seed. It breaks "
        f"where a run fails, where it is behind the baseline, or where it is {subject.breaks_by * score.scale:g} "
        f"{unit} worse than under {first}, and weakens at {subject.weakens_by * score.scale:g}. A difference counts "
        "only if its interval excludes zero."
    )
    return Table("", caption, header, rows, range(2, len(header)))


def _defectors(study: Study, algorithm: str) -> Iterator[Table]:
    if "grouping.defector" not in study.ues:
        return
    ues, first = study.by_condition(study.ues, algorithm), next(iter(study.by_condition(study.table)))
    for condition, rows in ues.items():
        if first not in ues or condition == first or pd.isna(defector := rows["grouping.defector"].iloc[0]):
            continue
        if defector == algorithm:  # nobody does anything else
            continue
        lines: list[list[str | Cell]] = []
        for each in defection(rows, ues[first]):
            share = f"{each.change.mean / each.before.mean:+.1%}" if each.before.mean > 0 else "-"
            change = difference_cell(each.change, "grouping.sum_utility")
            change.note = {1: "a gain", -1: "a loss", 0: change.note}[each.change.sign]
            lines.append([each.side, each.before.text(), change, share])
        header = ("UEs", f"Utility under {first} (per slot)", f"Change under {condition}", "As a share")
        caption = (
            f"UEs 0, 3, 6 and so on run {study.name(defector)} instead. If they gain, the algorithm needs every "
            "UE to be bound to it."
        )
        yield Table("What defectors gain, and the others lose", caption, header, lines, range(1, 4))


def _plots(study: Study) -> Iterator[Plot]:
    subject, table = study.subject, study.table
    for figure in (subject.score if subject.score in table else subject.fallback, subject.worst):
        if figure in table:
            yield _by_condition(study, figure)
    ues = study.by_condition(study.ues) if len(study.ues) else {}
    for place, condition in zip(("first", "last"), dict.fromkeys([*ues][:1] + [*ues][-1:])):
        series = [
            Series(study.name(algorithm), rows, _colours(study)[algorithm], 0)
            for algorithm, rows in ues[condition].groupby(subject.key, sort=False)
        ]
        yield fairness_plot(series, True, f"fairness-{place}", f"Fairness under {condition}")


def _colours(study: Study) -> dict[str, str]:
    return palette(study.table[study.subject.key])


def _by_condition(study: Study, figure: str) -> Plot:
    measure, conditions = measure_of(figure), list(study.by_condition(study.table))
    colours = _colours(study)
    axes = row_axes(measure.label, conditions, 0.13 * max(2, len(colours)))
    for index, (algorithm, colour) in enumerate(colours.items()):
        runs = study.by_condition(study.table, algorithm)
        means = [Estimate.of(by_seed(runs[name], figure) * measure.scale) for name in conditions]
        axes.errorbar(
            [each.mean for each in means],
            np.arange(len(conditions)) + 0.6 * ((index + 0.5) / len(colours) - 0.5),
            xerr=np.nan_to_num([each.half for each in means]),
            fmt=MARKERS[index % len(MARKERS)],
            color=colour,
            markersize=4,
            linewidth=1,
            label=legend_name(study.name(algorithm)),
        )
    for row in range(0, len(conditions), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#F4F5F7", linewidth=0, zorder=0)
    legend(axes)
    return Plot(figure, measure.name, "Means with 95% intervals.", axes)


def _changes(study: Study) -> Table:
    rows = []
    for condition, runs in study.by_condition(study.table).items():
        columns = study.plan.points[runs.index[0] // len(study.plan.seeds)].columns
        keys = [key for key in columns if key not in ("condition", study.subject.key)]
        rows.append((condition, "; ".join(f"{key} = {toml_value(columns[key])}" for key in keys) or "nothing"))
    caption = "The file is an ordinary sweep file: edit it, and run it with `edgebed sweep`."
    return Table("What each condition sets", caption, ("Condition", "Keys"), rows, folded=True)
