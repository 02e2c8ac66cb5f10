"""The bytes that the roles really received, counted from the journal."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pyarrow.dataset as ds

from edgebed.audit.claim import spoken
from edgebed.audit.links import Links
from edgebed.audit.records import Records, journal_tables
from edgebed.runs.folder import Run
from edgebed_channel.journal import read_message
from edgebed_core.messages import Message
from edgebed_core.states import UeRestore, UeSave


def content_bytes(message: Message) -> int:
    """Of its fields, without the addresses. The journal has a payload's size in its place."""
    total = 0
    for name, column in message.columns.items():
        values = getattr(message, name)
        if not column.journalled:
            total += int(values.sum())
        elif name not in Message.columns:
            total += sum(map(len, values)) if column.dtype == "O" else values.nbytes
    return total


def budget(run: Run, journals: Mapping[str, Records], links: Links) -> tuple[list[str], dict[str, Any]]:
    """Lines of evidence, and their figures."""
    network, slots = run.scenario.network, run.summary["slots"]
    counts = {"ue": network.ues, "node": network.nodes + 1, "controller": 1}
    a_slot: dict[str, dict[str, float]] = defaultdict(dict)
    for records in journals.values():
        for kind, rows in records.received.items():
            if issubclass(kind, UeRestore | UeSave):  # they stand for a role's own storage
                continue
            a_slot[kind.to][kind.__name__] = content_bytes(rows.message) / (slots * counts[kind.to])
    lines = [
        f"a {spoken(kind)} received {sum(sizes.values()):,.1f} bytes a slot: {_listed(sizes)}"
        for kind, sizes in sorted(a_slot.items(), reverse=True)
    ]
    central = links.gain.nbytes / slots
    a_slot["central solver"] = {"gains": central}
    needs = f"a central solver would need {central:,.0f} bytes before every slot: the gains of all candidate links"
    a_round = round_bytes(run)
    figures = {"bytes_a_slot": dict(a_slot), "bytes_a_round": a_round}
    return [*lines, needs, *round_lines(a_round)], figures


def _listed(sizes: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {size:,.1f}" for name, size in sizes.items())


def round_bytes(run: Run) -> dict[str, dict[str, float]]:
    """By kind of role and of message, the mean size of what was received in offloading's rounds."""
    if run.summary["format"] == 1:
        return run.overview["round_bytes"]
    sizes: dict[str, dict[str, float]] = defaultdict(dict)
    for kind, name in journal_tables(run, "offloading", "received").items():
        table = ds.dataset(run.path / f"{name}.parquet").to_table()
        if total := content_bytes(read_message(kind, table)):
            deliveries = len(table.group_by(["round", "receiver"]).aggregate([]))
            sizes[kind.to][kind.__name__] = total / deliveries
    return dict(sizes)


def round_lines(a_round: Mapping[str, Mapping[str, float]]) -> list[str]:
    return [
        f"in a round of offloading, each {spoken(role)} received, in bytes: {_listed(sizes)}"
        for role, sizes in a_round.items()
    ]
