"""Check each field of what a grouping UE or node received against the record of its own links."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from edgebed.audit.claim import Findings
from edgebed.audit.links import Links, pick
from edgebed.audit.records import Records, read_columns
from edgebed.audit.solo import Rows
from edgebed.runs.folder import Run
from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game
from edgebed_core.grouping.messages import Arrival, Feedback, Report
from edgebed_core.grouping.powers import Powers
from edgebed_core.link import shannon_sinr
from edgebed_core.messages import Message, Scan
from edgebed_core.notes import Note
from edgebed_core.states import SAVE

SIGMAS = 7  # of measurement noise; 1 honest value in 10^11 lies beyond
ROUNDING_DB = 1e-4
FAINTEST_SINR = 1e-7  # a rate says little of a SINR below this
Wrong = Iterator[tuple[str, Array]]  # a field, and the rows in which it is not as the record has it


def same(one: Array, other: Array) -> Array:
    return np.isclose(one, other, rtol=1e-9, atol=0, equal_nan=True)


def check_messages(run: Run, records: Records, links: Links) -> Findings:
    from edgebed.audit.real_links import RealChecker

    real = "clocks" in run.summary  # its UEs and nodes held their own radios
    checker = (RealChecker if real else Checker)(run, records, links)
    findings = apply_checks(records, {Scan: checker.scans, Arrival: checker.arrivals, Feedback: checker.feedback})
    if real:
        findings.not_checked.append("each role itself reported what came over its own radio")
    elif not links.emulated or run.scenario.channel.reuse:
        against = "what the nodes measured" if Arrival in records.received else "nothing"
        findings.not_checked.append(
            f"a pilot's true quality does not follow from links.parquet here, so pilots are held against {against}"
        )
    return findings


def apply_checks(records: Records, checks: Mapping[type[Message], Callable[[Rows], Wrong]]) -> Findings:
    """Check each kind of message that was received, and name the fields that no check covers."""
    findings, left = Findings(), []
    for kind in [kind for kind in dict.fromkeys([*checks, *records.received]) if kind in records.received]:
        rows = records.received[kind]
        checked = dict(checks[kind](rows)) if kind in checks else {}
        if faults := [_fault(records, rows, field, wrong) for field, wrong in checked.items() if wrong.any()]:
            findings.faults += faults
        elif checked:
            findings.evidence.append(
                f"all {len(rows.step):,} {kind.__name__} messages fit the record of the receiver's own links, "
                f"in {', '.join(checked)}"
            )
        fields = [name for name in kind.columns if name not in {*checked, *Message.columns}]
        # Notes have a check of their own, and a request to save tells a role nothing.
        if fields and not issubclass(kind, (Note, *SAVE.values())):
            left.append(f"{kind.__name__} ({', '.join(fields)})")
    if left:
        findings.not_checked.append(f"these fields were counted, and not held against the record: {'; '.join(left)}")
    return findings


def _fault(records: Records, rows: Rows, field: str, wrong: Array) -> str:
    wrong = np.asarray(wrong.reshape(len(wrong), -1).any(1))
    message, first = rows.message, wrong.argmax()
    return (
        f"{message.to}-{message.receiver[first]} got {type(message).__name__} in slot {records.now[rows.step[first]]} "
        f"whose {field} is not its own; {wrong.sum():,} of {len(wrong):,} are wrong"
    )


class Checker:
    def __init__(self, run: Run, records: Records, links: Links) -> None:
        self._run, self._records, self._links = run, records, links
        self._game, self._ues = Game.of(run.scenario), run.scenario.network.ues
        self._level_w = Powers(run.scenario).level_w
        self._band = np.arange(self._game.bands)

    def _candidates(self, slot: Array, ue: Array) -> Array:
        """`[row, candidate]`: the nodes of each UE's latest scan."""
        rows = self._records.received.get(Scan)
        if rows is None:
            return np.full((len(ue), self._game.candidates), -1)
        slots = self._run.summary["slots"]
        scanned = rows.message.receiver * slots + self._records.now[rows.step]
        order = scanned.argsort(kind="stable")
        latest = order[scanned[order].searchsorted(ue * slots + slot, "right") - 1]
        return np.where((rows.message.receiver[latest] == ue)[:, None], rows.message.node[latest], -1)

    def scans(self, rows: Rows) -> Wrong:
        scan, slot, links = rows.message, self._records.now[rows.step], self._links
        row = links.find(slot[:, None], scan.receiver[:, None], scan.node, 0)
        counts = np.bincount(links.slot * self._ues + links.ue) // self._game.bands
        recorded = np.append(counts, 0).take(slot * self._ues + scan.receiver, mode="clip")
        yield "node", ((row >= 0) != (scan.node >= 0)).any(1) | ((row >= 0).sum(1) != recorded)
        yield "mean_gain", ~same(scan.mean_gain, pick(links.mean_gain, row, 0.0))

    def _rows_of(self, message: Arrival | Report, node: Array) -> Array:
        """The row in `links` of each message at these nodes."""
        ue = message.link // (self._game.candidates * self._game.bands)
        return self._links.find(message.for_slot, ue, node, message.link % self._game.bands)

    def _answered(self, rows: Rows) -> Array:
        """A node that died in the step, or missed its end, counts as having received nothing."""
        nodes = self._run.scenario.network.nodes + 1
        lost = [step * nodes + index for step, index in map(self._records.states.__getitem__, ("asleep", "unanswered"))]
        return ~np.isin(rows.step * nodes + rows.message.receiver, np.concatenate(lost))

    def arrivals(self, rows: Rows) -> Wrong:
        game, links, arrival = self._game, self._links, rows.message
        row, answered = self._rows_of(arrival, arrival.receiver), self._answered(rows)
        ue, column = np.divmod(arrival.link // game.bands, game.candidates)
        candidate = self._candidates(arrival.for_slot, ue)[np.arange(len(ue)), column]
        yield "for_slot", arrival.for_slot > self._records.now[rows.step]
        yield "link", (row < 0) | (ue != arrival.sender) | (candidate != arrival.receiver)
        yield "level", ~same(arrival.level * self._level_w.take(ue, mode="clip"), pick(links.power_w, row))
        yield "level_w", ~same(arrival.level_w, self._level_w.take(ue, mode="clip"))
        yield "bits", answered & ~same(arrival.bits, pick(links.rate_bps, row) * game.transmit_s)
        yield "quality", answered & self._impossible(arrival.quality, row)

    def feedback(self, rows: Rows) -> Wrong:
        game, links, feedback = self._game, self._links, rows.message
        slot, ue, now = feedback.for_slot, feedback.receiver, self._records.now[rows.step]
        row = self._rows_in(feedback)
        _, which, times = np.unique(slot * self._ues + ue, return_inverse=True, return_counts=True)
        yield "for_slot", (slot < 0) | (slot >= now) | (times[which] > 1)
        level_w = self._level_w.take(ue, mode="clip")[:, None, None]
        yield "level", ~same(feedback.level * level_w, pick(links.power_w, row, 0.0))

        wrong = self._impossible(feedback.quality, row)
        if Arrival in self._records.received:
            wrong |= ~same(np.nan_to_num(feedback.quality), pick(self._measured(), row, 0.0))
        yield "quality", wrong

        sent = game.cycles(pick(links.rate_bps, row, 0.0).sum((1, 2)))
        wrong = ~same(feedback.cycles, sent)
        if self._run.scenario.feedback.queued and Report not in self._records.sent:  # a full queue drops work
            wrong &= ~((feedback.cycles < sent) & self._dropping(slot, now))
        if Report in self._records.sent:  # a node may turn work away, and its replay shows that it would
            wrong &= ~(feedback.cycles < sent)
            wrong |= ~same(feedback.cycles, pick(self._reported_cycles(), row, 0.0).sum((1, 2))) & ~np.isnan(sent)
        yield "cycles", wrong

    def _rows_in(self, feedback: Feedback) -> Array:
        """The row in `links` of each `[feedback, candidate, band]`."""
        slot, ue = feedback.for_slot, feedback.receiver
        node = self._candidates(slot, ue)
        return self._links.find(slot[:, None, None], ue[:, None, None], node[:, :, None], self._band)

    def observed(self) -> Array:
        """The quality that each link's UE was told, or NaN."""
        observed = np.full(len(self._links) + 1, np.nan)
        if rows := self._records.received.get(Feedback):
            observed[self._rows_in(rows.message)] = rows.message.quality
        return observed[:-1]

    def _measured(self) -> Array:
        """The quality that each link's node was handed, or 0."""
        rows, measured = self._records.received[Arrival], np.zeros(len(self._links) + 1)
        arrival = rows.message.where(self._answered(rows))
        measured[self._rows_of(arrival, arrival.receiver)] = arrival.quality
        return measured[:-1]

    def _reported_cycles(self) -> Array:
        report, cycles = self._records.sent[Report].message, np.zeros(len(self._links) + 1)
        cycles[self._rows_of(report, report.sender)] = report.cycles
        return np.where(self._links.rate_bps > 0, cycles[:-1], 0.0)

    def _dropping(self, first: Array, last: Array) -> Array:
        """Whether any node dropped work between these slots."""
        nodes, slots = read_columns(self._run, "nodes"), self._run.summary["slots"]
        before = np.append(0, np.bincount(nodes["slot"], nodes["dropped_bits"] > 0, slots).cumsum())
        return before.take(last + 1, mode="clip") > before.take(first, mode="clip")

    def _impossible(self, quality: Array, row: Array) -> Array:
        """Where no measurement of that link could have given this quality."""
        links, scenario = self._links, self._run.scenario
        used = links.power_w > 0
        sent_w = np.where(used, links.power_w, self._game.pilot_power_w)
        lowest, highest = np.full((2, len(links)), np.nan)  # the true SINR lies between
        if links.emulated:
            highest = links.quality * sent_w
            lowest = lowest if scenario.channel.reuse else highest
        if links.model.name == "shannon":
            from_rate = shannon_sinr(links.rate_bps / links.model.bandwidth_hz)
            lowest, highest = np.where(used, from_rate, lowest), np.where(used, from_rate, highest)

        def decibels(sinr: Array) -> Array:
            return 10 * np.log10(np.maximum(sinr, FAINTEST_SINR))

        told_db = decibels(quality * pick(sent_w, row))
        error_db = SIGMAS * scenario.feedback.noise_db + ROUNDING_DB
        wrong = told_db > decibels(pick(highest, row)) + error_db
        wrong |= told_db < decibels(pick(lowest, row)) - error_db - scenario.feedback.step_db
        if not scenario.feedback.pilots:
            wrong |= (pick(links.power_w, row) == 0) & (quality > 0)
        return wrong | (quality < 0)
