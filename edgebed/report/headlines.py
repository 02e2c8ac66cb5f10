"""A summary in words, for the terminal and the report alike."""

from collections.abc import Iterator

from edgebed.report.jobs import headlines_of, jobs_in
from edgebed.report.words import Data, Headline, count, number, role_name
from edgebed.runs.layout import in_words

LISTED_ABSENCES = 10


def headlines(summary: Data) -> list[tuple[str, str]]:
    status = f"{summary['status']}: {summary['error']}" if summary["error"] else summary["status"]
    lines = [Headline("Status", status), *health(summary)]
    if summary.get("layout"):
        lines.append(Headline("Layout", in_words(summary["layout"])))
    for job in jobs_in(summary):
        lines += headlines_of(job).headlines(summary)
    lines += traffic(summary)
    return [(each.label, each.line) for each in lines]


def traffic(summary: Data) -> Iterator[Headline]:
    sent = summary.get("messages")
    if sent and sent["count"] and summary["slots"]:
        rate = number(sent["bytes"] / summary["slots"])
        yield Headline("Messages", f"{sent['count']:,} between neighbours, {rate} bytes a slot in all")


def health(summary: Data) -> Iterator[Headline]:
    if missing := summary["missing"]:
        spans = [_span(each, summary) for each in missing[:LISTED_ABSENCES]]
        if len(missing) > LISTED_ABSENCES:
            spans.append(f"and {len(missing) - LISTED_ABSENCES} more")
        yield Headline("Missing", "; ".join(spans))
    if summary["dropped"]:
        yield Headline("Dropped", ", ".join(f"{total} {kind}" for kind, total in summary["dropped"].items()))
    if late := summary.get("late"):
        most = max(late, key=late.get)
        worst = f"{role_name(most, summary)} missed the most, {late[most]:,}"
        yield Headline("Late", f"{count(sum(late.values()), 'deadline')} missed; {worst}")
    if summary["backend"] == "gnuradio":
        yield Headline("Radio", "GNU Radio; a software channel, unless the scenario names a device or flowgraph")
    if clocks := summary.get("clocks"):
        role = max(clocks, key=lambda each: abs(clocks[each]["offset_s"]))
        offset_ms, error_ms = (1000 * clocks[role][key] for key in ("offset_s", "error_s"))
        side = "ahead of" if offset_ms >= 0 else "behind"
        words = f"is {number(abs(offset_ms))} ms {side} the channel, to within {number(error_ms)} ms"
        yield Headline("Clocks", f"{role_name(role, summary)} {words}; no role is further off")


def _span(absence: Data, summary: Data) -> str:
    end = "on" if absence["to_slot"] is None else f"to {absence['to_slot']}"
    return f"{role_name(absence['role'], summary)} from slot {absence['from_slot']} {end} ({absence['cause']})"
