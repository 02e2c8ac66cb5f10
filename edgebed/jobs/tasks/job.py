"""The tasks job: the phases of a slot."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any

import numpy as np

from edgebed.jobs.base import Columns, Result, Setup
from edgebed.jobs.grouping.feedback import FeedbackDelay
from edgebed.jobs.slotted import SlottedJob
from edgebed.jobs.tasks import baselines, tables
from edgebed.jobs.tasks.arrivals import Arrivals
from edgebed.jobs.tasks.book import Book, Entries
from edgebed.jobs.tasks.metrics import Metrics, ratio
from edgebed.jobs.tasks.snapshots import TaskSnapshots
from edgebed.jobs.tasks.tables import LOAD_FIELDS, SlotRecord
from edgebed.jobs.tasks.uplink import Uplink
from edgebed_channel.air import Reception
from edgebed_channel.faults import FaultState
from edgebed_channel.router import Permit
from edgebed_channel.steps import Sent, Step
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.grouping.game import Game, Rules
from edgebed_core.grouping.messages import Feedback, Transmit
from edgebed_core.grouping.powers import Powers
from edgebed_core.roles import Part, entities_of, indices_of
from edgebed_core.scenario.cooperation import NODE_POLICIES
from edgebed_core.tasks.messages import Carried, CpuLoad, Offer, Placed, Processed, Returned, Sounded, Spent

BLOCK_VALUES = 500_000  # of links and of messages' rows; it bounds the memory of the analysis


class TasksJob(SlottedJob):
    name = "tasks"

    def __init__(self, setup: Setup, parts: Sequence[Part]) -> None:
        scenario = setup.radio.scenario
        if setup.radio.capabilities.max_delay_slots:
            raise BadInput("tasks need each slot's rates before the next slot, and this radio may report them later")
        self.game = game = Game.of(scenario)
        permits = {
            Placed: Permit("ue"),
            Spent: Permit("ue"),
            Offer: Permit("ue", check=lambda offer: self.uplink.illegal(offer, self.scans.current.node)),
            Transmit: Permit("ue", {"level": (game.candidates, game.bands)}, self._illegal_group),
            Processed: Permit("node", check=self._no_such_ue),
            CpuLoad: Permit("node"),
        }
        super().__init__(setup, parts, permits)
        self._powers, self.arrivals = Powers(scenario, self.runs), Arrivals(scenario, self.seeds)
        self.uplink = Uplink(game, self._powers.level_w * game.power_levels, self.runs)
        self._delay = FeedbackDelay(scenario, self.seeds)
        self._silence = np.zeros((len(self.entities), game.candidates, game.bands), np.uint8)
        self._owed = Carried.empty()  # to UEs, once they are awake
        self._given, self._forgotten = np.zeros((2, len(self.entities)), np.int64)  # tasks below these numbers
        self._backlog = np.zeros((scenario.network.nodes + 1) * self.runs)  # cycles, as each node last reported

        self.book, self.records = Book(scenario, self.runs, self.arrivals), list[SlotRecord]()
        self._metrics = [Metrics(scenario) for _ in self.seeds]
        self._links_used, self._links_unmeasured = np.zeros((2, self.runs))
        self._analysed: tuple[Entries, list[SlotRecord]] | None = None
        self._snapshots: Any = TaskSnapshots(scenario, game)
        self._baselines: dict[str, list[Result]] = {}
        self._no_baselines = "there are no baselines: the run did not finish" if scenario.tasks.baselines else None
        self.schemas |= {"tasks": tables.TASKS, "nodes": tables.NODES}
        if scenario.record.links:
            self.schemas["links"] = tables.LINKS

    def play_slot(self, slot: int, faults: FaultState) -> Generator[Step, Any, None]:
        # Each UE takes in its results, places its new tasks, computes, and offers parts to its radio.
        self._post_to_ues(slot, faults)
        sent = yield from self.router.step("ue", deadline=self.deadline(0.5))
        offer, level, power_w = self._take_offers(slot, sent)

        # The radio carries what fits.
        reception = self.transmit(slot, power_w, faults)
        self._carry(slot, offer, level, power_w, reception, faults)

        # Each node admits, schedules and computes, and the results return.
        sent = yield from self.router.step("node", deadline=self.deadline(1.0))
        self._take_results(slot, sent, power_w, reception, faults)

    def _take_offers(self, slot: int, sent: Sent) -> tuple[Offer, Array, Array]:
        """The UEs' offers, the levels of their groups, and the power on each link."""
        self.missed_scan(sent.unreached)
        self.book.note(slot, sent.messages.get(Placed))
        self.book.note(slot, sent.messages.get(Spent))
        offer = sent.messages.get(Offer) or Offer.empty()
        level, power_w = self._silence, self.uplink.power_w(offer)
        if transmit := sent.messages.get(Transmit):
            level = self._levels(transmit)
            power_w[transmit.sender] = self._powers.power_w(level)[transmit.sender]
        return offer, level, power_w

    def _carry(
        self, slot: int, offer: Offer, level: Array, power_w: Array, reception: Reception, faults: FaultState
    ) -> None:
        node = self.scans.current.node
        carried, uploads = self.uplink.carry(slot, offer, node, power_w, np.fmax(reception.rate_bps, 0.0))
        self.book.note(slot, carried)
        self._owed = Carried.join([self._owed, carried]) if self._owed else carried
        self.router.post(uploads)
        self._post_measurements(slot, level, power_w, reception, faults)

    def _take_results(self, slot: int, sent: Sent, power_w: Array, reception: Reception, faults: FaultState) -> None:
        if processed := sent.messages.get(Processed):
            self.book.note(slot, processed)
            self._return(slot, processed.where(processed.done), faults)
        load, world = self._load(sent, faults), self.world
        self.records.append(SlotRecord(slot, self.scans.current, power_w, reception, load, world.present, world.ue_m))

    def transmit(self, slot: int, power_w: Array, faults: FaultState) -> Reception:
        """The slot on the air. A link that the radio did not measure delivers nothing."""
        if reported := self.air.transmit(slot, self.scans.current.node, power_w, indices_of(faults.away, "node")):
            return reported[0]
        unknown = np.full(power_w.shape, np.nan)
        return Reception(slot, np.where(power_w > 0, np.nan, 0.0), unknown, unknown, None, None)

    def _levels(self, transmit: Transmit) -> Array:
        level = self._silence.copy()
        level[transmit.sender] = transmit.level
        return level

    def _illegal_group(self, transmit: Transmit) -> Mapping[str, Array]:
        broken = Rules(self.game, self.scans.current.node[transmit.sender] >= 0, gaps=True).broken(transmit.level)
        return {"over power": broken[:, 0], "illegal group": broken[:, 1] | broken[:, 2]}

    def _no_such_ue(self, processed: Processed) -> Mapping[str, Array]:
        return {"malformed": (processed.receiver < 0) | (processed.receiver >= len(self.entities))}

    def _among(self, ue_entity: Array, names: Any) -> Array:
        return self.ue_mask(indices_of(names, "ue"))[ue_entity]

    def _post_to_ues(self, slot: int, faults: FaultState) -> None:
        """No task reaches a UE that is absent. One that reaches a killed or frozen UE is missed."""
        owed, self._owed = self._owed, Carried.empty()
        if faults.restarted:
            self._forgotten = np.where(self._among(self.entities, faults.restarted), self._given, self._forgotten)
            owed = owed.where(~self._among(owed.receiver, faults.restarted))
        if faults.asleep:
            asleep = self._among(owed.receiver, faults.asleep)
            owed, self._owed = owed.where(~asleep), owed.where(asleep)
        self.router.post(owed)
        arrived = self.arrivals.at(slot)
        arrived = arrived.where(self.world.present[arrived.receiver])
        self._given[arrived.receiver] = arrived.task + 1
        self.router.post(arrived)
        self.book.note(slot, arrived)

    def _post_measurements(
        self, slot: int, level: Array, power_w: Array, reception: Reception, faults: FaultState
    ) -> None:
        """A UE with nothing to send is silent: it sends no pilots, and gets no feedback."""
        node, used = self.scans.current.node, power_w > 0
        due, on_air = self._delay.due(slot, node, used, faults), np.flatnonzero(used.any((1, 2)))
        cycles = self.game.cycles(reception.rate_bps[on_air].sum((1, 2)))  # as a stream would have earned
        feedback = Feedback(
            on_air, on_air, np.full(len(on_air), slot), level[on_air], reception.measured[on_air], cycles
        )
        self.router.post(feedback, due[on_air])
        if self.scenario.node.policy not in NODE_POLICIES:
            heard = (reception.measured > 0) & used.any((1, 2), keepdims=True) & (node >= 0)[:, :, None]
            entity, column, band = link = heard.nonzero()
            bits = reception.rate_bps[link] * self.game.transmit_s
            receiver = node[entity, column] * self.runs + entity % self.runs
            self.router.post(Sounded(entity, receiver, band, power_w[link], reception.measured[link], bits))

    def _return(self, slot: int, processed: Processed, faults: FaultState) -> None:
        """A result returns at once, if its UE still knows the task and the two can hear each other."""
        ue, node = processed.receiver, processed.sender
        result = Returned(
            node, ue, processed.task, processed.bits, processed.cycles, processed.arrived_s, processed.ended_s
        )
        gets_through = self.world.present[ue] & (processed.task >= self._forgotten[ue])
        if faults.away:
            gets_through &= ~self._among(ue, faults.away) & ~np.isin(node // self.runs, indices_of(faults.away, "node"))
        result = result.where(gets_through)
        due: Array | int = 0
        if faults.delays:
            at_ue = faults.delay_slots("ue", result.receiver // self.runs)
            held = np.maximum(at_ue, faults.delay_slots("node", result.sender // self.runs))
            result.finished_s, due = result.finished_s + held * self.game.slot_s, slot + 1 + held
        self.router.post(result, due)
        self.book.note(slot, result)

    def _load(self, sent: Sent, faults: FaultState) -> Array:
        """`[node entity, each of LOAD_FIELDS]`. A restarted node has dropped its queue."""
        load = np.zeros((len(self._backlog), len(LOAD_FIELDS)))
        received, computed, dropped, queued = load.T
        if faults.restarted:
            restarted = entities_of(indices_of(faults.restarted, "node"), self.runs)
            dropped[restarted], self._backlog[restarted] = self._backlog[restarted], 0.0
        if reported := sent.messages.get(CpuLoad):
            node = reported.sender
            received[node], computed[node] = reported.received_cycles, reported.computed_cycles
            dropped[node] += reported.dropped_cycles
            self._backlog[node] = reported.queued_cycles
        queued[:] = self._backlog
        return load

    @property
    def full(self) -> bool:
        return len(self.records) * self._silence.size + self.book.unread_rows >= BLOCK_VALUES

    def analyse(self, final: bool) -> None:
        super().analyse(final)
        records, self.records = self.records, []
        self.slots += len(records)
        final = final or self.slots == self.scenario.slots
        closed = self.book.close(self.slots, final)
        for run, metrics in enumerate(self._metrics):
            own = closed["entity"] % self.runs == run
            metrics.add({name: values[own] for name, values in closed.items()}, final)
        if records:
            by_run = (-1, self.runs, self._silence[0].size)
            self._links_used += (np.array([each.power_w for each in records]) > 0).reshape(by_run).sum((0, 2))
            rate_bps = np.array([each.reception.rate_bps for each in records])
            self._links_unmeasured += np.isnan(rate_bps).reshape(by_run).sum((0, 2))
        self._analysed = closed, records

    def tables(self) -> Mapping[str, Columns]:
        made = dict(super().tables())
        if self._analysed:
            made["tasks"], records = self._analysed
            self._snapshots.add(records)
            if records:
                made["nodes"] = tables.nodes_table(records)
            if records and "links" in self.schemas:
                made["links"] = tables.links_table(records)
        return made

    def overview(self) -> dict[str, Any]:
        return {"snapshots": self._snapshots.so_far()}

    def measure(self) -> None:
        wanted = self.scenario.tasks.baselines
        self._no_baselines = baselines.why_none(self.setup) if wanted else None
        for policy in () if self._no_baselines else wanted:
            if set(self.scenario.tasks.policies) == {policy}:
                self._baselines[policy] = self.results()
            else:
                self._baselines[policy] = baselines.play(TasksJob, self.scenario, self.seeds, policy)

    def results(self) -> list[Result]:
        return [self._result(run) for run in range(self.runs)]

    def _result(self, run: int) -> Result:
        names = dict.fromkeys(name.rpartition("/")[2] for name in self.scenario.tasks.policies)
        others = {policy: results[run] for policy, results in self._baselines.items()}
        figures = {
            "policy": ", ".join(names),
            "node_policy": self.scenario.node.policy.rpartition("/")[2],
            **self._metrics[run].figures(),
            "unmeasured_share": ratio(self._links_unmeasured[run], self._links_used[run]) or 0.0,
            "baselines": {
                policy: {name: result.summary["tasks"][name] for name in baselines.FIGURES}
                for policy, result in others.items()
            },
            "baselines_note": self._no_baselines,
        }
        curves = self._metrics[run].curves()
        curves["baseline_latency"] = {policy: result.curves["latency"] for policy, result in others.items()}
        return Result({"tasks": figures} | self.shared_summary(run), curves)


JOB = TasksJob
