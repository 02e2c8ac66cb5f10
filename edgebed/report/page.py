"""The report of one run: one HTML file that opens offline."""

from collections.abc import Iterator, Sequence

import numpy as np

from edgebed.report.format_1 import fill_in
from edgebed.report.headlines import traffic
from edgebed.report.jobs import figures_of, headlines_of, jobs_in
from edgebed.report.marks import mark_faults
from edgebed.report.parts import Plot, Section, Table, draw, render
from edgebed.report.style import BLUE, new_axes, styled
from edgebed.report.verdicts import CLAIM_TONES, audit_verdict, role_states, run_verdict, worst_first
from edgebed.report.words import Data, count, incidents, number, role_name
from edgebed.runs.alive import is_alive
from edgebed.runs.folder import Run
from edgebed.runs.layout import in_words
from edgebed.runs.locks import reading
from edgebed_core.errors import BadInput, RunFailed
from edgebed_core.files import write_bytes

MOST_METRICS = 12  # that are drawn; the table lists them all


def status_of(run: Run, alive: bool) -> str:
    """Until its end a run's summary says `interrupted`, which is what a kill would leave it."""
    return "running" if alive and run.summary["status"] == "interrupted" else run.summary["status"]


def run_page(run: Run, status: str, formats: Sequence[str] = (), live: bool = False) -> str:
    """Figures are also saved, in each of `formats`."""
    fill_in(run)
    summary = run.summary
    audit = run.read_json("audit.json") if (run.path / "audit.json").exists() else None
    with styled():
        sections = [_job_section(job, run) for job in jobs_in(summary)]
        sections.append(Section("Messages", [], list(traffic(summary))))
        sections += [Section("Logged values", list(_logged(run))), Section("Faults", list(_faults(summary)))]
        draw(sections, run.path, formats)
    verdicts = [run_verdict(summary, status)]
    if status != "running":
        verdicts.append(audit_verdict(audit))
    return render(
        "run.html",
        title=run.path.resolve().name,
        live=live,
        formats=formats,
        facts=_facts(summary),
        layout=in_words(summary["layout"]) if summary.get("layout") else "",
        verdicts=worst_first(verdicts),
        progress=run.overview.get("progress", []) if status not in ("complete", "degraded") else [],
        sections=sections,
        audit=audit,
        claim_tones=CLAIM_TONES,
        roles=role_states(summary, run.overview["roles"], status == "running"),
        versions=summary["versions"],
        settings=(run.path / "scenario.toml").read_text(encoding="utf-8"),
    )


def write_report(run: Run, formats: Sequence[str] = ("svg",)) -> None:
    """Once its figures have been saved as PDF, they are kept up to date."""
    if any(run.path.glob("figures/*.pdf")):
        formats = ("svg", "pdf")
    try:
        with reading(run.path):
            page = run_page(run, status_of(run, is_alive(run.path)), formats)
            write_bytes(run.path / "report.html", page.encode())
    except OSError as error:
        raise RunFailed(f"cannot write the report in {run.path}: {error.strerror}; the results are intact") from error
    except (KeyError, TypeError, IndexError) as error:
        raise BadInput(f"{run.path} is damaged: its summary or overview lacks {error}") from error


def _facts(summary: Data) -> list[str]:
    facts = [count(summary["ues"], "UE"), count(summary["nodes"], "node")]
    if summary["slots"]:
        facts.append(count(summary["slots"], "slot"))
    return [*facts, f"seed {summary['seed']}", f"{summary['engine']} engine", f"{summary['backend']} radio"]


def _job_section(job: str, run: Run) -> Section:
    words = headlines_of(job)
    return Section(words.TITLE, list(figures_of(job).figures(run)), list(words.headlines(run.summary)))


def _logged(run: Run) -> Iterator[Plot | Table]:
    curves = run.overview["curves"].get("metrics") or {}
    for index, (name, curve) in enumerate(list(curves.items())[:MOST_METRICS]):
        axes = new_axes("Time (slots)", name, (4.6, 2.3))
        marker = "." if len(curve["slot"]) < 20 else None
        axes.plot(curve["slot"], np.array(curve["value"], float), color=BLUE, linewidth=1.2, marker=marker)
        mark_faults(axes, run.summary)
        yield Plot(f"logged-{index}-{name[:40]}", name, "The mean over the roles that logged it.", axes)
    if final := run.summary.get("metrics"):
        rows = [(name, number(value)) for name, value in final.items()]
        caption = "The mean of the last fifth. Every value is in `metrics.parquet`."
        yield Table("Final values", caption, ("Name", "Value"), rows, range(1, 2))


def _faults(summary: Data) -> Iterator[Table]:
    rows = [
        (
            role_name(each["role"], summary),
            each["cause"] if each in summary["faults"] else f"{each['cause']} (not scripted)",
            f"{each['from_slot']:,}",
            "the end" if each["to_slot"] is None else f"{each['to_slot']:,}",
        )
        for each in incidents(summary)
    ]
    if rows:
        caption = "Each is marked in red on the plots."
        yield Table(count(len(rows), "fault"), caption, ("Role", "What", "From slot", "Until"), rows, range(2, 4))
