"""The roles as separate processes: route each hop through the hub, and check what comes back."""

from collections.abc import Set
from time import monotonic
from typing import Any

import numpy as np

from edgebed_channel.faults import Faults
from edgebed_channel.hub import Hub
from edgebed_channel.rounds import CONTROLLER, Exchange, Rounds
from edgebed_channel.slots.routing import tick_for, work_by_node
from edgebed_channel.slots.rows import Row
from edgebed_core.arrays import Array
from edgebed_core.errors import RunFailed
from edgebed_core.grouping.game import Game, Rules
from edgebed_core.offloading.costs import budget_problem
from edgebed_core.scenario import Scenario
from edgebed_core.wire.messages import Answer, Decision, Result, Served, Work


class RemoteCrew:
    """Rounds advance whenever their replies are in, in the gaps of the slots, which never wait for them."""

    def __init__(self, hub: Hub, scenario: Scenario, runs: int, faults: Faults, rounds: Rounds | None) -> None:
        self.hub, self._scenario, self._runs, self._rounds = hub, scenario, runs, rounds
        self._game = Game.of(scenario)
        self._ues = [(f"ue-{ue}", slice(ue * runs, (ue + 1) * runs)) for ue in range(scenario.network.ues)]
        self._nodes = [f"node-{node}" for node in range(scenario.network.nodes + 1)]
        self._queued = scenario.feedback.delay == "capacity"
        self._slot_s = scenario.grouping.slot_s if scenario.clock.mode == "real-time" else None
        self._slot_began = 0.0
        self._kills = [span for span in faults.spans if span.kind == "kill" and span.end == np.inf]
        self._exchange: Exchange | None = rounds.play() if rounds else None
        self._asked: dict[str, Any] | None = None
        self._slots_over = False
        self._finished_slots = 0
        hub.on_restart = self._note_restart

    def _note_restart(self, name: str) -> None:
        if self._rounds and name == CONTROLLER:
            self._rounds.controller_is_new = True

    def health(self) -> dict[str, Any]:
        return {"missing": self.hub.absences, "dropped": dict(+self.hub.dropped)}

    def close(self) -> None:
        self.hub.close()

    def absent(self) -> tuple[Set[str], Set[str]]:
        hub = self.hub
        if hub.missing and all(name in hub.missing for name, _ in self._ues):
            raise RunFailed(f"every UE is missing; the last was {hub.absences[-1]['role']}, in slot {hub.slot}")
        restarted, hub.restarted = hub.restarted, set()
        return hub.missing.copy(), restarted

    def transmit(self, row: Row) -> tuple[Array, list[int]]:
        hub, requests = self.hub, self.hub.slot_requests
        hub.slot = row.tick.slot
        if self._slot_s:  # slots follow each other without drift, unless the channel itself falls behind
            due, now = self._slot_began + self._slot_s, monotonic()
            self._slot_began = due if now - due < self._slot_s / 4 else now
        requests.reset()
        for ue, (name, rows) in enumerate(self._ues):
            if ue not in row.asleep and not hub.send(name, tick_for(row, rows, ue in row.restarted), requests):
                row.asleep = [*row.asleep, ue]
        replies = self._collect(0.5)

        level, mute = row.level.copy(), []
        by_ue = level.reshape(len(self._ues), -1)
        for ue, (name, _) in enumerate(self._ues):
            if (reply := replies.get(name)) and len(reply.level) == by_ue.shape[1]:
                by_ue[ue] = reply.level
            else:
                hub.dropped["malformed"] += reply is not None
                mute.append(ue)
        if row.scanned is not None:
            self._rules = Rules(self._game, row.scan.node >= 0)
        for entity, rule in zip(*self._rules.broken(level).nonzero()):
            if (ue := int(entity) // self._runs) not in mute:
                hub.dropped["illegal group" if rule else "over power"] += 1
                by_ue[ue] = 0
                mute.append(ue)
        return level, mute

    def compute(
        self, work: Work, asleep: list[int], restarted: list[int]
    ) -> tuple[list[tuple[int | None, Answer]], list[int]]:
        requests, asked = self.hub.slot_requests, {}
        requests.reset()
        for node, link, queue, bits in work_by_node(work, self._runs, len(self._nodes)):
            # An elastic node with nothing to do has nothing to say.
            if (len(link) or self._queued) and node not in asleep:
                asked[node] = Work(work.slot, work.sent, link, queue, bits, node in restarted)
                self.hub.send(self._nodes[node], asked[node], requests)
        replies = self._collect(1.0)
        answers = {node: reply for node in asked if (reply := replies.get(self._nodes[node]))}
        sound = self._sound(answers, asked)
        if not sound:
            count = len(answers)
            answers = {node: answer for node, answer in answers.items() if self._sound({node: answer}, asked)}
            self.hub.dropped["malformed"] += count - len(answers)
        return list(answers.items()), [node for node in asked if node not in answers]

    def _sound(self, answers: dict[int, Answer], asked: dict[int, Work]) -> bool:
        """Whether each answer is about its own node's links, in finite amounts."""
        amounts = [np.zeros(0)]
        for node, answer in answers.items():
            if answer.sent != asked[node].sent or len(answer.link) != len(answer.cycles):
                return False
            amounts.append(answer.cycles)
            if not self._queued:
                if answer.link.tobytes() != asked[node].link.tobytes():
                    return False
                continue
            position, owner = np.divmod(answer.link, len(self._nodes))
            links = len(self._ues) * self._runs * self._game.candidates * self._game.bands
            if answer.queues is None or len(answer.queues) != 4 * self._runs:
                return False
            if ((owner != node) | (position < 0) | (position >= links)).any():
                return False
            amounts += [1 - answer.queues[0::4], answer.queues[0::4], answer.queues[2::4], answer.queues[3::4]]
        values = np.concatenate(amounts)
        return bool(((values >= 0) & (values < 1e100)).all())

    def _collect(self, share_of_slot: float) -> dict[str, Any]:
        hub, requests = self.hub, self.hub.slot_requests
        while requests.owed:
            if self._exchange and not hub.round_requests.owed:
                self._advance_rounds()
            if not self._slot_s:
                hub.pump()
            elif not hub.pump_until(self._slot_began + share_of_slot * self._slot_s):
                for _ in range(4 * len(requests.owed)):  # what has already arrived is on time
                    hub.pump(wait=False)
                hub.dropped.update(["late"] * len(requests.owed))
                requests.owed.clear()
        return requests.replies

    def rest(self) -> None:
        """Between two slots."""
        self._finished_slots += 1
        if self._kills:
            self._carry_out_kills()
        while self._slot_s and monotonic() < self._slot_began + self._slot_s:
            if self.hub.round_requests.owed or not self._advance_rounds():
                self.hub.pump_until(self._slot_began + self._slot_s)
        if not self.hub.slot_requests.replies:
            self.hub.pump(wait=False)  # nobody was asked, and heartbeats must still be heard

    def play_rounds(self) -> None:
        """After the last slot: take the rounds a little further."""
        self._slots_over = True
        if self._rounds and not self._scenario.grouping.enabled:
            self.hub.slot = max(0, self._rounds.slot)
        if self._kills:
            self._carry_out_kills()
        if self.hub.round_requests.owed or not self._advance_rounds():
            self.hub.pump()

    def _advance_rounds(self) -> bool:
        """Send the next requests. False if the rounds are waiting for the controller, or over."""
        hub, requests = self.hub, self.hub.round_requests
        waiting = not self._slots_over or monotonic() - requests.since < self._scenario.clock.rejoin_s
        if not self._exchange or (self._asked == {} and CONTROLLER in hub.missing and waiting):
            return False
        replies = {name: reply for name, reply in requests.replies.items() if self._fits(name, reply)}
        hub.dropped["malformed"] += len(requests.replies) - len(replies)
        try:
            self._asked = next(self._exchange) if self._asked is None else self._exchange.send(replies)
        except StopIteration:
            self._exchange = None
            return False
        requests.reset()
        for name, message in self._asked.items():
            hub.send(name, message, requests)
        return True

    def _fits(self, name: str, reply: Any) -> bool:
        assert self._asked
        asked = self._asked[name]
        if type(reply) is Decision:
            return not budget_problem(self._scenario.offloading, reply.bandwidth_units, reply.cpu_units)
        if type(reply) is Served:
            return len(reply.compute_s) == len(asked.jobs)
        if type(reply) is Result:
            return reply.delay_s <= asked.deadline_s and (asked.bandwidth_units > 0 or not reply.offloaded)
        return True

    def _carry_out_kills(self) -> None:
        """A role that the scenario kills for good really dies, once both jobs are past that slot."""
        for span in list(self._kills):
            rounds = self._rounds if self._rounds and span.role in self._rounds.roles else None
            slots_past = self._slots_over or self._finished_slots > span.start
            if span.start < self._scenario.slots and slots_past and (not rounds or rounds.slot > span.start):
                self._kills.remove(span)
                self.hub.kill(span.role)
