"""What the audit asks of the tasks job: each field that a role received, against the record."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from edgebed.audit.claim import Findings
from edgebed.audit.feedback import Checker, Wrong, apply_checks, same
from edgebed.audit.links import Links, pick
from edgebed.audit.real_links import RealScans
from edgebed.audit.records import Records, read_columns
from edgebed.audit.solo import Rows
from edgebed.runs.folder import Run
from edgebed_core.arrays import Array
from edgebed_core.grouping.messages import Feedback
from edgebed_core.messages import Message, Scan
from edgebed_core.tasks.messages import ON_GROUP, Carried, NewTask, Offer, Processed, Returned, Sounded, Upload
from edgebed_core.tasks.model import SLACK_S


def check_messages(run: Run, records: Records, links: Links) -> Findings:
    checker = (RealTaskChecker if "clocks" in run.summary else TaskChecker)(run, records, links)
    checks = {
        Scan: checker.scans,
        NewTask: checker.new_tasks,
        Carried: checker.carried,
        Feedback: checker.feedback,
        Sounded: checker.sounded,
        Upload: checker.uploads,
        Returned: checker.results,
    }
    findings = apply_checks(records, checks)
    if not links.emulated or run.scenario.channel.reuse:
        findings.not_checked.append("a pilot's true quality does not follow from links.parquet here")
    return findings


def absent(wanted: Iterable[Array], recorded: Iterable[Array]) -> Array:
    """Which rows of these columns are no row of those."""
    known = set(zip(*(column.tolist() for column in recorded)))
    return np.array([row not in known for row in zip(*(column.tolist() for column in wanted))])


class TaskChecker(Checker):
    def _sent(self, kind: type[Message]) -> Rows:
        return self._records.sent.get(kind) or Rows(np.zeros(0, int), kind.empty())

    def new_tasks(self, rows: Rows) -> Wrong:
        new, table, summary = rows.message, read_columns(self._run, "tasks"), self._run.summary
        order = new.receiver.argsort(kind="stable")
        out_of_turn = (np.diff(new.receiver[order]) == 0) & (np.diff(new.task[order]) <= 0)
        yield "task", np.isin(np.arange(len(new)), order[1:][out_of_turn])
        closed = new.arrival_s + new.deadline_s < (summary["slots"] - 1) * self._game.slot_s
        listed = closed | (summary["slots"] == self._run.scenario.slots)  # a killed run lacks its open tasks
        for field in ("arrival_s", "bits", "cycles", "deadline_s"):
            told = new.receiver, new.arrival_s, getattr(new, field)
            yield field, listed & absent(told, (table["ue"], table["arrival_s"], table[field]))

    def feedback(self, rows: Rows) -> Wrong:
        """Only a UE that sends on its group has levels."""
        for field, wrong in super().feedback(rows):
            yield field, wrong & rows.message.level.any((1, 2), keepdims=True) if field == "level" else wrong

    def carried(self, rows: Rows) -> Wrong:
        carried, offers, game, links = rows.message, self._sent(Offer), self._game, self._links
        ue, slot = carried.receiver, ((carried.start_s + SLACK_S) // game.slot_s).astype(int)
        offered = self._records.now[offers.step], offers.message.sender, offers.message.task
        yield "task", absent((slot, ue, carried.task), offered)
        yield "start_s", slot >= self._records.now[rows.step]
        yield "end_s", carried.end_s > slot * game.slot_s + game.transmit_s + SLACK_S

        # A part goes on one band of its node, or on all the links of the group at once.
        node = self._candidates(slot, ue)
        row = links.find(slot[:, None, None], ue[:, None, None], node[:, :, None], self._band)
        on_group, at_node = carried.node == ON_GROUP, (node == carried.node[:, None])[:, :, None]
        yield "node", ~on_group & ~at_node.any((1, 2))
        spent_s = (carried.end_s - carried.start_s)[:, None, None]
        for field, recorded in (("bits", np.nan_to_num(links.rate_bps)), ("energy_j", links.power_w)):
            a_second = pick(recorded, row, 0.0)
            a_second = np.where(on_group[:, None, None], a_second.sum((1, 2), keepdims=True), a_second)
            fits = np.abs(getattr(carried, field)[:, None, None] - a_second * spent_s) <= a_second * 2 * SLACK_S
            yield field, ~(fits & (at_node | on_group[:, None, None])).any((1, 2))

    def sounded(self, rows: Rows) -> Wrong:
        sounded, links = rows.message, self._links
        row = links.find(self._records.now[rows.step], sounded.sender, sounded.receiver, sounded.band)
        yield "band", row < 0
        yield "power_w", ~same(sounded.power_w, pick(links.power_w, row))
        yield "quality", self._impossible(sounded.quality, row)
        yield "bits", ~same(sounded.bits, pick(links.rate_bps, row) * self._game.transmit_s)

    def uploads(self, rows: Rows) -> Wrong:
        """Each is a part that its sender offered in this slot, or a share of one."""
        upload, now, offers, game = rows.message, self._records.now[rows.step], self._sent(Offer), self._game
        offer, whose = offers.message, (now, upload.sender, upload.task)
        offered = self._records.now[offers.step], offer.sender, offer.task
        row = self._links.find(now[:, None], upload.sender[:, None], upload.receiver[:, None], self._band)
        yield "task", absent(whose, offered) | ~pick(self._links.power_w, row, 0.0).any(1)
        shared = ~absent(whose, (column[offer.link == ON_GROUP] for column in offered))
        for field, part in (("bits", offer.part_bits), ("cycles", offer.part_cycles)):
            yield field, absent((*whose, getattr(upload, field)), (*offered, part)) & ~shared
        yield "started_s", upload.started_s > upload.arrived_s
        into_slot_s = upload.arrived_s - now * game.slot_s
        yield "arrived_s", (into_slot_s < -SLACK_S) | (into_slot_s > game.transmit_s + SLACK_S)
        yield "due_s", absent((*whose, upload.due_s), (*offered, offer.due_s))

    def results(self, rows: Rows) -> Wrong:
        """Each is what its node sent to this UE. A fault may hold it up."""
        result, done = rows.message, self._sent(Processed).message
        whose, sent = (result.sender, result.receiver, result.task), (done.sender, done.receiver, done.task)
        yield "task", absent(whose, sent)
        for field in ("bits", "cycles", "arrived_s"):
            yield field, absent((*whose, getattr(result, field)), (*sent, getattr(done, field)))
        if not any(fault.kind == "delay" for fault in self._run.scenario.faults):
            yield "finished_s", absent((*whose, result.finished_s), (*sent, done.ended_s))


class RealTaskChecker(RealScans, TaskChecker):
    def _impossible(self, quality: Array, row: Array) -> Array:
        """Without power control, a quality is such that full power gives the measured rate."""
        power_w, sinr = pick(self._links.power_w, row, 0.0), self._sinr(pick(self._links.rate_bps, row))
        fits = same(quality * power_w, sinr) | same(quality * self._game.max_power_w, sinr)
        return ~np.where(power_w > 0, fits, np.isnan(quality))


CHECK_MESSAGES = check_messages
MEASUREMENTS: Mapping[str, Any] = {}
