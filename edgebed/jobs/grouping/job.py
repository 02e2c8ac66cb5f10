"""The grouping job: the phases of a slot (Li et al., section 3)."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any

import numpy as np

from edgebed.jobs.base import Columns, Result, Setup
from edgebed.jobs.grouping import tables
from edgebed.jobs.grouping.feedback import FeedbackDelay, FeedbackQueue
from edgebed.jobs.grouping.metrics import Metrics
from edgebed.jobs.grouping.snapshots import Snapshots
from edgebed.jobs.grouping.tables import LOAD_FIELDS, Block, SlotRecord
from edgebed.jobs.slotted import SlottedJob
from edgebed_channel.air import Reception
from edgebed_channel.faults import FaultState
from edgebed_channel.router import NEVER, Permit
from edgebed_channel.scans import Candidates
from edgebed_channel.steps import Sent, Step
from edgebed_core.arrays import Array
from edgebed_core.grouping.game import Game, Rules
from edgebed_core.grouping.messages import Arrival, Computed, Load, Report, Transmit
from edgebed_core.grouping.powers import Powers
from edgebed_core.roles import Part, entities_of, indices_of

OVERTAKEN = 10  # times as long as first in, first out, for which feedback waits under another policy
BLOCK_VALUES = 3_000_000  # of links times power levels; it bounds the memory of the analysis


class Links:
    """The links of a set of candidates, in the order of their nodes, and the rules that go with them."""

    def __init__(self, candidates: Candidates, game: Game, powers: Powers, run: Array, runs: int) -> None:
        self.candidates, self.rules = candidates, Rules(game, candidates.node >= 0, gaps=True)
        node = (candidates.node * runs + run[:, None]).repeat(game.bands, 1)
        real = np.flatnonzero(node >= 0)
        self.link = real[node.take(real).argsort(kind="stable")]
        self.ue, self.node = self.link // node.shape[1], node.take(self.link)
        self.level_w = powers.level_w.take(self.ue)


class GroupingJob(SlottedJob):
    name = "grouping"

    def __init__(self, setup: Setup, parts: Sequence[Part]) -> None:
        scenario = setup.radio.scenario
        self.game = game = Game.of(scenario)
        self.powers = Powers(scenario, len(setup.radio.seeds))
        permits = {
            Transmit: Permit("ue", {"level": (game.candidates, game.bands)}, self._illegal),
            Report: Permit("node"),
            Computed: Permit("node", check=self._no_such_link),
            Load: Permit("node"),
        }
        super().__init__(setup, parts, permits)
        self._queued, self._lateness = scenario.feedback.queued, setup.radio.capabilities.max_delay_slots
        self._silence = np.zeros((len(self.entities), game.candidates, game.bands), np.uint8)
        self._links = Links(self.scans.current, game, self.powers, self.world.run, self.runs)
        self._delay = FeedbackDelay(scenario, self.seeds)
        waiting_slots = scenario.feedback.max_slots + self.schedule.longest_delay + 2 if self._queued else 0
        plain_nodes = scenario.node.policy == "fifo"
        self._nodes_only_react = plain_nodes and not self._queued
        waiting_slots *= 1 if plain_nodes else OVERTAKEN
        self._feedback = FeedbackQueue(1 + self._lateness + waiting_slots, self._silence.shape)
        self._nobody = self.ue_mask([])
        self._no_cycles = np.full(len(self.entities), 0.0 if self._queued else np.nan)
        self._backlog = np.zeros((scenario.network.nodes + 1) * self.runs)  # as each node last reported it

        self.records: list[SlotRecord] = []
        cross_gains = len(self.entities) * scenario.network.nodes * game.bands if game.reuse else 0
        self._block_slots = BLOCK_VALUES / (self._silence.size * game.power_levels + cross_gains)
        self._snapshots = Snapshots(scenario, game)
        self._metrics = Metrics(setup.radio)
        self._analysed: tuple[Block, Array] | None = None
        self.schemas["slots"] = tables.SLOTS
        if scenario.record.links:
            self.schemas["links"] = tables.LINKS
        if self._queued:
            self.schemas["nodes"] = tables.NODES

    def play_slot(self, slot: int, faults: FaultState) -> Generator[Step, Any, None]:
        if self._links.candidates is not self.scans.current:
            self._links = Links(self.scans.current, self.game, self.powers, self.world.run, self.runs)
        if faults.restarted:
            self._feedback.forget(entities_of(indices_of(faults.restarted, "ue"), self.runs))

        # Each UE learns from the feedback that has reached it, and picks its group.
        sent = yield from self.router.step("ue", deadline=self.deadline(0.5))
        record = self._on_the_air(slot, sent, faults)

        # The radio carries the bits and the pilots to the nodes.
        power_w = self.powers.power_w(record.level)
        receptions = self.air.transmit(slot, record.candidates.node, power_w, indices_of(faults.away, "node"))
        reported = [record if each.slot == slot else self.records[each.slot - slot] for each in receptions]
        for sent_in, reception in zip(reported, receptions):
            self._hand_to_nodes(sent_in, reception, faults)

        # Each node admits and computes work, and reports on what it has finished.
        sent = yield from self.router.step("node", only_addressed=self._nodes_only_react, deadline=self.deadline(1.0))
        if Report in sent.messages:
            self._feedback.take(sent.messages[Report])
        if silent := [*sent.unanswered, *sent.unreached]:
            self._give_up_on(silent, reported)
        if self._queued:
            self._record_queues(record, sent, faults)
        else:
            for sent_in in reported:
                sent_in.cycles = self._feedback.cycles(sent_in.slot)

        self.router.post(*self._feedback.complete())
        self.records.append(record)

    def _illegal(self, transmit: Transmit) -> Mapping[str, Array]:
        broken = self._links.rules.broken(self._levels(transmit))
        if not np.count_nonzero(broken):
            return {}
        return {"over power": broken[transmit.sender, 0], "illegal group": broken[transmit.sender, 1:].any(1)}

    def _no_such_link(self, computed: Computed) -> Mapping[str, Array]:
        return {"malformed": (computed.link < 0) | (computed.link >= self._silence.size)}

    def _levels(self, transmit: Transmit) -> Array:
        """Every entity's, with silence for those that sent none."""
        if transmit.sender.tobytes() == self.entities.tobytes():
            return transmit.level
        level = self._silence.copy()
        level[transmit.sender] = transmit.level
        return level

    def _on_the_air(self, slot: int, sent: Sent, faults: FaultState) -> SlotRecord:
        transmit = sent.messages.get(Transmit)
        self.missed_scan(sent.unreached)
        away = [*indices_of(faults.away, "ue"), *sent.unreached]
        return SlotRecord(
            slot=slot,
            candidates=self.scans.current,
            present=self.world.present,
            ue_m=self.world.ue_m,
            away=self.ue_mask(away) if away else self._nobody,
            senders=transmit.sender if transmit else self.entities[:0],
            level=self._levels(transmit) if transmit else self._silence,
            cycles=self._no_cycles,
        )

    def _hand_to_nodes(self, record: SlotRecord, reception: Reception, faults: FaultState) -> None:
        record.reception, links = reception, self._links
        if links.candidates is not record.candidates:  # the radio is late, and there has been a scan since
            links = Links(record.candidates, self.game, self.powers, self.world.run, self.runs)
        quality = reception.measured.take(links.link)
        heard, due = quality > 0, self._delay.due(self.router.now, record.candidates.node, record.level, faults)
        if len(record.senders) < len(self.entities):  # a UE that is off the air sends no pilots, and gets no feedback
            heard &= np.isin(links.ue, record.senders)
            due[~np.isin(self.entities, record.senders)] = NEVER
        arrival = Arrival(
            sender=links.ue,
            receiver=links.node,
            for_slot=np.full(len(links.link), record.slot),
            link=links.link,
            level=record.level.take(links.link),
            level_w=links.level_w,
            bits=reception.rate_bps.take(links.link) * self.game.transmit_s,
            quality=quality,
        ).where(heard)
        self.router.post(arrival)
        self._feedback.expect(record.slot, record.level, reception.measured, reception.rate_bps, arrival, due)

    def _give_up_on(self, nodes: list[int], reported: list[SlotRecord]) -> None:
        """Nodes that died in the slot, or missed its end, have received nothing."""
        for record in reported:
            assert record.reception
            record.reception = record.reception.unheard(np.isin(record.candidates.node, nodes))
            self._feedback.give_up(record.slot, entities_of(nodes, self.runs))

    def _record_queues(self, record: SlotRecord, sent: Sent, faults: FaultState) -> None:
        """A UE earns cycles in the slot in which they are computed. A restarted node has dropped its queue."""
        if computed := sent.messages.get(Computed):
            record.cycles = np.bincount(computed.link // self._silence[0].size, computed.cycles, len(self.entities))
        restarted = entities_of(indices_of(faults.restarted, "node"), self.runs)
        record.load = load = {name: np.zeros(len(self._backlog)) for name in LOAD_FIELDS}
        load["dropped_bits"][restarted], self._backlog[restarted] = self._backlog[restarted], 0.0
        if reported := sent.messages.get(Load):
            for name in LOAD_FIELDS:
                load[name][reported.sender] += getattr(reported, name)
            self._backlog[reported.sender] = reported.queued_bits
        load["queued_bits"] = self._backlog.copy()

    @property
    def full(self) -> bool:
        return len(self.records) - self._lateness >= self._block_slots

    def analyse(self, final: bool) -> None:
        """Slots that the radio may yet report are left for later."""
        count = len(self.records) if final or self.slot == self.scenario.slots else len(self.records) - self._lateness
        super().analyse(final)
        self._analysed = None
        if count > 0:
            block, self.records = Block(self.records[:count]), self.records[count:]
            self._analysed = block, self._metrics.add(block)
            self.slots += count

    def discard_records(self) -> None:
        """For a caller that wants no figures."""
        self.neighbourhood.take_traffic()
        del self.records[: max(0, len(self.records) - self._lateness)]

    def tables(self) -> Mapping[str, Columns]:
        made = dict(super().tables())
        if not self._analysed:
            return made
        block, oracle_utility = self._analysed
        self._snapshots.add(block.records)
        made["slots"] = tables.slots_table(block, self.game, self.powers, oracle_utility)
        if "links" in self.schemas:
            made["links"] = tables.links_table(block, self.powers)
        if "nodes" in self.schemas:
            made["nodes"] = tables.nodes_table(block)
        return made

    def results(self) -> list[Result]:
        results = enumerate(self._metrics.results())
        return [Result(own | self.shared_summary(run), curves) for run, (own, curves) in results]

    def overview(self) -> dict[str, Any]:
        return {"snapshots": self._snapshots.so_far()}


JOB = GroupingJob
