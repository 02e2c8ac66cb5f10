"""One slot's four hops, as the channel sees them. It touches no socket, clock or file."""

from collections.abc import Set
from typing import Any, Protocol

import numpy as np

from edgebed_channel.faults import CALM, Faults, Trouble, numbers
from edgebed_channel.radios.base import Radio, Report
from edgebed_channel.slots.mail import NEVER, Mail
from edgebed_channel.slots.rows import Block, Row
from edgebed_channel.slots.scans import Scans
from edgebed_core.arrays import ALL, Array
from edgebed_core.grouping.game import Game
from edgebed_core.wire.messages import Answer, Feedback, Tick, Work

NOBODY: list[int] = []


class Crew(Protocol):
    """The UEs and nodes, wherever they run. This is all that differs between the engines."""

    def absent(self) -> tuple[Set[str], Set[str]]:
        """The roles that are really missing now, and those really restarted since the last call."""

    def transmit(self, row: Row) -> tuple[Array, list[int]]:
        """Give the UEs their ticks. Returns their levels, and the UEs that gave none."""

    def compute(
        self, work: Work, asleep: list[int], restarted: list[int]
    ) -> tuple[list[tuple[int | None, Answer]], list[int]]:
        """Give the nodes their work. Returns each answer with its node (None: all), and the nodes that owe one."""


class Air:
    def __init__(self, radio: Radio, crew: Crew, faults: Faults) -> None:
        scenario = radio.scenario
        self._radio, self._crew, self._faults = radio, crew, faults
        self._game, self._runs, self._nodes = Game.of(scenario), len(radio.seeds), scenario.network.nodes + 1
        self._transmit_s = np.array(scenario.grouping.transmit_s)
        self._scans = Scans(radio)
        self._lateness = radio.capabilities.max_delay_slots
        self._mail = Mail(scenario, radio.seeds, self._lateness + faults.longest_delay)
        self._queued = scenario.feedback.delay == "capacity"
        # Feedback that nothing holds up skips the mail.
        self._direct = scenario.feedback.delay == "none" and not (
            scenario.feedback.loss or self._lateness or faults.spans
        )
        self._fresh: Feedback | None = None
        self._entities = scenario.network.ues * self._runs
        shape = (self._entities, scenario.grouping.candidates, scenario.channel.bands)
        self._idle, self._unmeasured = np.zeros(shape, np.uint8), np.full(shape, np.nan)
        self._no_cycles = np.zeros(self._entities) if self._queued else np.full(self._entities, np.nan)
        self._per_entity = np.array(shape[1] * shape[2] * self._nodes)  # link ids
        self._ids: tuple[Array, Array, Array] | None = None
        self._oldest = np.full(self._nodes * self._runs, np.inf)
        self._backlog = np.zeros(self._nodes * self._runs)
        self._were_asleep: list[int] = NOBODY
        self._owed_restarts: set[str] = set()
        self.rows: list[Row] = []
        self._now = CALM
        self.slot = 0

    def play(self) -> None:
        """Run the next slot."""
        row = self.open()
        self.close(row, *self._crew.transmit(row))

    def close(self, row: Row, decided: Array, mute: list[int]) -> None:
        """Carry the UEs' transmissions in the open slot to the nodes, and post the feedback."""
        slot, trouble = self.slot, self._now
        row.decided, row.mute = decided, mute
        row.level, row.off_air = row.decided, row.mute
        if trouble is not CALM and (cut := numbers(trouble.cut, "ue")):
            row.level, row.off_air = row.decided.copy(), row.mute + cut
            row.level[self._rows_of(cut)] = 0
        restarted = self._restart_nodes(row, trouble) if self._queued else NOBODY
        reports = self._radio.transmit(slot, row.scan.node, self._game.power_w.take(row.level))
        for report in reports:
            self._serve(row if report.slot == slot else self.rows[report.slot - slot], row, report, trouble, restarted)
            restarted = NOBODY
        if self._queued and not reports:
            empty = np.zeros(0, np.int64)
            self._compute(Work(slot, slot, empty, empty, np.zeros(0)), row, trouble, restarted)
        self.rows.append(row)
        self.slot += 1

    def take_block(self, final: bool) -> Block | None:
        """Hand over the rows for which no report can still come."""
        count = len(self.rows) - (0 if final else self._lateness)
        if count <= 0:
            return None
        rows, self.rows = self.rows[:count], self.rows[count:]
        return Block(rows)

    def _trouble(self) -> Trouble:
        trouble = self._faults.at(self.slot, self.slot - 1, self.slot) if self._faults.spans else CALM
        missing, restarted = self._crew.absent()
        if trouble is CALM and not (missing or restarted or self._owed_restarts):
            return CALM
        asleep, restarted = trouble.asleep | missing, self._owed_restarts | trouble.restarted | restarted
        self._owed_restarts = restarted & set(asleep)  # a role hears of its restart when it is awake
        return Trouble(asleep, trouble.cut, trouble.gone | missing, restarted - asleep, trouble.delays)

    def _rows_of(self, indices: list[int]) -> Array:
        """The rows of these UEs, or the queues of these nodes, in every run."""
        return (np.array(indices, np.intp)[:, None] * self._runs + np.arange(self._runs)).ravel()

    def open(self) -> Row:
        """Begin the next slot, with what has arrived for the UEs."""
        slot, trouble = self.slot, self._trouble()
        self._now = trouble
        asleep = restarted = deaf = quiet = NOBODY
        if trouble is not CALM:
            asleep, restarted = numbers(trouble.asleep, "ue"), numbers(trouble.restarted, "ue")
            deaf, quiet = asleep + numbers(trouble.cut, "ue") + restarted, numbers(trouble.gone, "node")
            self._mail.lose(self._rows_of(restarted))
        scanned = self._scans.advance(slot, quiet)
        if (self._were_asleep or restarted) and (woken := [*set(self._were_asleep) - set(asleep), *restarted]):
            scanned = np.zeros(self._entities, bool) if scanned is None else scanned
            scanned[self._rows_of(woken)] = True
        self._were_asleep = asleep

        fresh, self._fresh = self._fresh, None
        if fresh and not deaf:
            feedback: tuple[Feedback, ...] = (fresh,)
        else:
            if fresh:
                self._mail.post(
                    slot - 1, fresh.level, fresh.rate_bps, fresh.cycles, np.full(self._entities, slot), None
                )
            feedback = self._mail.deliver(slot, self._oldest, self._rows_of(deaf))
        scan = self._scans.current
        tick = Tick(slot, None if scanned is None else scan, feedback)
        idle = self._idle
        return Row(
            tick, scan, scanned, asleep, restarted, self._unmeasured, self._no_cycles, idle, idle, NOBODY, NOBODY
        )

    def _link_ids(self, node: Array) -> tuple[Array, Array, Array]:
        """For each link, flat: its queue, and an id that rises with its position and ends in its node."""
        if self._ids is None or self._ids[0] is not node:
            flat = node.repeat(self._game.bands, 1)
            queue = (flat * self._runs + self._radio.layout.run[:, None]).ravel()
            self._ids = node, queue, np.arange(flat.size) * self._nodes + flat.ravel()
        return self._ids

    def _serve(self, sent: Row, now: Row, report: Report, trouble: Trouble, restarted: list[int]) -> None:
        """Pass the bits of the slot `sent` to the nodes, and post its feedback."""
        sent.rate_bps, sent.gain = report.rate_bps, report.gain
        if trouble is not CALM:
            self._silence(sent, numbers(trouble.away, "node"))
        _, queue, link = self._link_ids(sent.scan.node)
        used = sent.level.ravel().nonzero()[0]
        bits, unknown = sent.rate_bps.take(used), None
        if len(bits) and not bits.item(bits.argmin()) > 0:  # some are 0, or NaN
            unknown = used[np.isnan(bits)] // sent.level[0].size
            used, bits = used[bits > 0], bits[bits > 0]
        bits *= self._transmit_s
        work = Work(now.tick.slot, report.slot, link.take(used), queue.take(used), bits)
        cycles, accepted, lost = self._compute(work, now, trouble, restarted)
        if lost:
            self._silence(sent, lost)

        waits_in = None
        if accepted is not None:
            kept = bits * accepted[work.queue]
            cycles = self._by_entity(work.link, kept * self._game.cycles_per_bit)
            waits_in = np.full(sent.level.shape[:2], -1)
            waits_in.put(used[kept > 0] // self._game.bands, work.queue[kept > 0])
        else:
            sent.cycles = cycles
        if unknown is not None:
            cycles[unknown] = np.nan
        if self._direct and not sent.off_air:
            self._fresh = Feedback(None, None, sent.level, sent.rate_bps, cycles)
        else:
            self._mail.post(report.slot, sent.level, sent.rate_bps, cycles, self._due(sent, trouble), waits_in)

    def _compute(
        self, work: Work, now: Row, trouble: Trouble, restarted: list[int]
    ) -> tuple[Array, Array | None, list[int]]:
        """Each entity's cycles, the share of the work that each queue accepted, and the nodes that did not answer."""
        answers, lost = self._crew.compute(
            work, NOBODY if trouble is CALM else numbers(trouble.asleep, "node"), restarted
        )
        if len(answers) == 1 and not self._queued:
            return self._by_entity(answers[0][1].link, answers[0][1].cycles), None, lost
        link = np.concatenate([work.link[:0], *(answer.link for _, answer in answers)])
        order = link.argsort(kind="stable")  # so that the sums do not depend on how the nodes were split up
        cycles = self._by_entity(link[order], np.concatenate([work.bits[:0], *(a.cycles for _, a in answers)])[order])
        if not self._queued:
            return cycles, None, lost

        accepted, computed = np.zeros((2, len(self._backlog)))
        for node, answer in answers:
            assert answer.queues is not None
            at = ALL if node is None else self._rows_of([node])
            accepted[at], oldest, computed[at], backlog = answer.queues.reshape(-1, 4).T.copy()
            others = self._rows_of([n for n in numbers(self._faults.roles, "node") if node is None])
            oldest[others], backlog[others] = self._oldest[others], self._backlog[others]
            self._oldest[at], self._backlog[at] = oldest, backlog
        received = np.bincount(work.queue, work.bits, len(accepted)) * 1.0
        received[self._rows_of(lost)] = 0
        assert now.queues is not None
        now.queues[:, :3] += np.stack([received, computed, received * (1 - accepted)], 1)
        now.queues[:, 3] = self._backlog
        now.cycles = now.cycles + cycles
        return cycles, accepted, lost

    def _restart_nodes(self, row: Row, trouble: Trouble) -> list[int]:
        """A restarted node has lost its queue."""
        restarted = numbers(trouble.restarted, "node")
        row.queues = np.zeros((len(self._backlog), 4))
        if restarted:
            queues = self._rows_of(restarted)
            row.queues[queues, 2], self._backlog[queues] = self._backlog[queues], 0
            self._mail.lose_work(queues)
        return restarted

    def _by_entity(self, link: Array, values: Array) -> Array:
        return np.bincount(link // self._per_entity, values, self._entities).astype(float, copy=False)

    def _silence(self, row: Row, nodes: list[int]) -> None:
        """A node that is not listening receives nothing, not even a pilot."""
        if nodes:
            deaf = np.isin(row.scan.node, nodes)[:, :, None]
            row.rate_bps = np.where(deaf, 0.0, row.rate_bps)
            row.gain = None if row.gain is None else np.where(deaf, 0.0, row.gain)

    def _due(self, sent: Row, trouble: Trouble) -> Array:
        due = np.full(self._entities, self.slot + 1)
        for role, slots in trouble.delays:
            held: Any = (np.isin(sent.scan.node, numbers({role}, "node")) & sent.level.any(2)).any(1)
            held[self._rows_of(numbers({role}, "ue"))] = True
            due[held] = np.maximum(due[held], self.slot + 1 + slots)
        if sent.off_air:
            due[self._rows_of(sent.off_air)] = NEVER
        return due
