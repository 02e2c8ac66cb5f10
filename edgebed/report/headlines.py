"""A summary in words, for the terminal and the report alike."""

from collections.abc import Iterator

from edgebed.report.jobs import headlines_of, jobs_in
from edgebed.report.words import Data, Headline, number, role_name

__all__ = ["headlines", "health", "number"]
LISTED_ABSENCES = 10


def headlines(summary: Data) -> list[tuple[str, str]]:
    status = f"{summary['status']}: {summary['error']}" if summary["error"] else summary["status"]
    lines = [Headline("Status", status), *health(summary)]
    for job in jobs_in(summary):
        lines += headlines_of(job).headlines(summary)
    return [(each.label, each.line) for each in lines]


def health(summary: Data) -> Iterator[Headline]:
    if missing := summary["missing"]:
        spans = [_span(each, summary) for each in missing[:LISTED_ABSENCES]]
        if len(missing) > LISTED_ABSENCES:
            spans.append(f"and {len(missing) - LISTED_ABSENCES} more")
        yield Headline("Missing", "; ".join(spans))
    if summary["dropped"]:
        yield Headline("Dropped", ", ".join(f"{count} {kind}" for kind, count in summary["dropped"].items()))
    if summary["backend"] == "gnuradio":
        yield Headline("Radio", "GNU Radio, as a software channel")


def _span(absence: Data, summary: Data) -> str:
    end = "on" if absence["to_slot"] is None else f"to {absence['to_slot']}"
    return f"{role_name(absence['role'], summary)} from slot {absence['from_slot']} {end} ({absence['cause']})"
