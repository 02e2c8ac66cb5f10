"""The notes that roles sent each other: each must have had a sender, and be in `traffic.parquet`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from edgebed.audit.claim import Findings, counted, spoken
from edgebed.audit.records import Records, read_table
from edgebed.runs.folder import Run
from edgebed_core.notes import NOTES


class Letter(NamedTuple):
    slot: int
    sender: str
    receiver: str
    data: bytes

    @property
    def size(self) -> int:
        return max(1, len(self.data))  # as it is charged


def letters(journals: Mapping[str, Records], way: str) -> Iterator[Letter]:
    """All that were "received" or "sent"."""
    for records in journals.values():
        for kind in NOTES.values():
            if rows := getattr(records, way).get(kind):
                columns = records.now[rows.step], rows.message.sender, rows.message.receiver, rows.message.data
                for slot, sender, receiver, data in zip(*(column.tolist() for column in columns)):
                    yield Letter(slot, f"{kind.by}-{sender}", f"{kind.to}-{receiver}", data)


def check_notes(run: Run, journals: Mapping[str, Records]) -> tuple[Findings, dict[str, Any]]:
    """What was found, with the budget that was used, and the figures of that."""
    sent, received = list(letters(journals, "sent")), list(letters(journals, "received"))
    faults = [*_unsent(sent, received), *_unlisted(run, sent)]
    slots = run.summary["slots"]
    sent_bytes, heard_bytes = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for totals, some in ((sent_bytes, sent), (heard_bytes, received)):
        for letter in some:
            totals[letter.sender, letter.receiver] += letter.size
    pairs = [
        {"sender": sender, "receiver": receiver, "sent": size / slots, "heard": heard_bytes[sender, receiver] / slots}
        for (sender, receiver), size in sorted(sent_bytes.items())
    ]
    total = sent_bytes.total() / slots
    lines = [f"the roles sent each other {counted(len(sent), 'note')}"]
    if sent:
        lines = [f"{lines[0]}, of which {len(received):,} arrived: {total:,.1f} bytes a slot in all", *_who(run, pairs)]
    return Findings(faults, lines), {"bytes_a_slot": total, "pairs": pairs}


def _who(run: Run, pairs: list[dict[str, Any]]) -> Iterator[str]:
    by_kinds = defaultdict(list)
    for pair in pairs:
        if pair["heard"]:
            by_kinds[pair["sender"].partition("-")[0], pair["receiver"].partition("-")[0]].append(pair)
    for (sender, receiver), some in sorted(by_kinds.items()):
        listeners, busiest = len({pair["receiver"] for pair in some}), max(some, key=lambda pair: pair["sent"])
        yield (
            f"{counted(listeners, spoken(receiver))} heard from {len(some) / listeners:.1f} {spoken(sender)}s each, "
            f"who sent {np.mean([pair['sent'] for pair in some]):.3g} bytes a slot of the "
            f"{run.scenario.messages.bytes_per_slot:g} allowed; the most was {busiest['sent']:.3g}, "
            f"from {busiest['sender']} to {busiest['receiver']}"
        )


def _unsent(sent: list[Letter], received: list[Letter]) -> Iterator[str]:
    """The nth copy of a note may arrive only once the nth has been sent."""
    sent_in = defaultdict(list)
    for letter in reversed(sent):
        sent_in[letter[1:]].append(letter.slot)
    for letter in received:
        slots = sent_in[letter[1:]]
        if not slots or slots.pop() > letter.slot:
            yield f"{letter.receiver} got a note in slot {letter.slot} that {letter.sender} had not sent it"
            return


def _unlisted(run: Run, sent: list[Letter]) -> Iterator[str]:
    listed: Counter[tuple[Any, ...]] = Counter()
    if (run.path / "traffic.parquet").exists():
        table = read_table(run, "traffic")
        listed.update(zip(*(table[name].to_pylist() for name in ("slot", "sender", "receiver", "bytes"))))
    if unlisted := Counter((*letter[:3], letter.size) for letter in sent) - listed:
        slot, sender, receiver, size = min(unlisted)
        yield f"traffic.parquet lacks the {size} bytes that {sender} sent to {receiver} in slot {slot}"
