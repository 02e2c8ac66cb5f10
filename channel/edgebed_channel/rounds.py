"""The offloading job, round by round, as the channel relays it. It touches no socket, clock or file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator
from typing import Any, Literal

import numpy as np

from edgebed_channel.faults import CALM, Faults, Trouble
from edgebed_channel.ledger import ClientRow, Ledger
from edgebed_core.arrays import Array
from edgebed_core.offloading import costs
from edgebed_core.scenario import Scenario
from edgebed_core.wire.codec import encode
from edgebed_core.wire.messages import (
    Begin,
    Decide,
    Decision,
    Grant,
    Outcome,
    Poll,
    Result,
    Save,
    Serve,
    Served,
)

CONTROLLER = "controller"
WEIGHED_ROUNDS = 30  # weighing a message encodes it again
CHECKPOINTS = 20  # over a training
Phase = Literal["train", "eval"]
Uplink = Callable[[str, int], Array]
# Yields the messages to send, by role, and is sent the replies that came. An empty request means:
# wait for the controller to come back.
Exchange = Generator[dict[str, Any], dict[str, Any], Any]


class Rounds:
    """Trains the policy if it learns, then evaluates it.

    Scripted faults are set in slots, and rounds never wait for slots. So that both engines
    agree, the rounds are spread evenly over the slots, and each meets the faults of its own.
    """

    def __init__(self, scenario: Scenario, uplink_bps: Uplink, checkpoint: bytes = b"") -> None:
        self._scenario, self._settings, self._faults = scenario, scenario.offloading, Faults(scenario)
        self._uplink_bps = uplink_bps
        self._clients, self._server = [f"ue-{at}" for at in range(self._settings.clients)], scenario.macro
        self.roles = [*self._clients, self._server, CONTROLLER]
        self._controller_lost = False
        self.controller_is_new = True
        self.checkpoint, self.weights = checkpoint, b""
        self.played, self.slot, self.done = 0, -1, False
        self.total = self._settings.eval_episodes * self._settings.rounds
        self.rows: list[ClientRow] = []
        self.latest: list[ClientRow] = []
        self.scores_s: dict[str, dict[int, tuple[float, int]]] = {"train": {}, "eval": {}}  # episode: (sum, rounds)
        self.outcomes: Counter[str] = Counter()  # over the evaluation
        self.uncontrolled = 0
        self.received: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))  # bytes a round
        self.training: list[dict[str, Any]] = []

    def play(self) -> Exchange:
        settings = self._settings
        ready = yield from self._begin()
        episodes = range(ready.episodes_done, settings.episodes) if ready and ready.learns else range(0)
        self.total += len(episodes) * settings.rounds
        for episode in episodes:
            away = yield from self.episode("train", episode)
            due = episode == episodes[-1] or (episode + 1) % max(1, settings.episodes // CHECKPOINTS) == 0
            if due and CONTROLLER not in away and (saved := (yield from self._ask(Save(self.played, episode + 1)))):
                self.checkpoint = saved.data or self.checkpoint
        for episode in range(settings.eval_episodes):
            exchange = self.episode("eval", episode)
            yield from self._weighed(exchange) if episode == 0 else exchange
        self.done = True

    def _weighed(self, exchange: Exchange) -> Exchange:
        """Pass an exchange through, counting the bytes that reach each kind of role in its first rounds."""
        replies, rounds = None, min(self._settings.rounds, WEIGHED_ROUNDS)
        last = self.played + rounds
        while True:
            try:
                asked = exchange.send(replies)  # type: ignore[arg-type]
            except StopIteration:
                return
            for name, message in asked.items():
                if message.round >= last:
                    continue
                role, count = {self._server: ("server", 1), CONTROLLER: (name, 1)}.get(
                    name, ("client", len(self._clients))
                )
                self.received[role][type(message).__name__] += len(encode(message)) / (count * rounds)
            replies = yield asked

    def _begin(self) -> Exchange:
        self.controller_is_new = False
        return (yield from self._ask(Begin(self.played, self.checkpoint)))

    def _ask(self, message: Any) -> Exchange:
        """The controller's reply, or None. Each time that it is lost, the rounds wait for it once."""
        for _ in range(3):
            if self.controller_is_new:
                ready = yield from self._begin()
                if type(message) is Begin:
                    return ready
            reply = (yield {CONTROLLER: message}).get(CONTROLLER)
            was_lost, self._controller_lost = self._controller_lost, reply is None
            if reply is not None or was_lost:
                return reply
            yield {}
        return None

    def _slot_of(self, number: int) -> int:
        return number * self._scenario.slots // self.total

    def _trouble(self, number: int) -> Trouble:
        if not self._faults.spans:
            return CALM
        return self._faults.at(self._slot_of(number), self._slot_of(number - 1), f"round {number}")

    def episode(self, phase: Phase, episode: int) -> Exchange:
        """Play one episode. Returns the roles that were away at its end."""
        rates = np.fmax(self._uplink_bps(phase, episode), 1e-30).tolist()
        batteries: list[float | None] = [None] * len(self._clients)
        train, first = self._scenario.federated.enabled and (phase, episode) == ("eval", 0), self.played

        def polls(step: int) -> dict[str, Poll]:
            away = self._trouble(first + step).away
            return {
                name: Poll(first + step, phase, episode, step, rate, battery_j)
                for name, rate, battery_j in zip(self._clients, rates[step] if step < len(rates) else (), batteries)
                if name not in away
            }

        asked: dict[str, Any] = polls(0)
        replies = (yield asked) if asked else {}
        for step in range(len(rates)):
            self.slot, trouble = self._slot_of(self.played), self._trouble(self.played)
            self.controller_is_new |= CONTROLLER in trouble.restarted
            statuses = tuple([s if (s := replies.get(name)) and s.online else None for name in self._clients])
            ledger = yield from self._work(Decide(self.played, phase, episode, step, statuses), trouble, train)
            batteries = [ledger.results[at].battery_j if at in ledger.results else j for at, j in enumerate(batteries)]

            serve = Serve(self.played, step, ledger.jobs(), train, self.weights if train else b"")
            asked = {self._server: serve} if (serve.jobs or train) and self._server not in trouble.away else {}
            asked |= polls(step + 1)  # the next round opens while the server works, which saves a round trip
            replies = (yield asked) if asked else {}
            served: Served | None = replies.get(self._server)
            rows = ledger.rows(serve, served, batteries)
            if ledger.controlled and phase == "train":
                yield {CONTROLLER: Outcome(self.played, tuple([row.delay_s for row in rows]), tuple(batteries))}
            self._keep(rows)
            if train:
                self._keep_training(rows, served)
        return trouble.away

    def _work(self, decide: Decide, trouble: Trouble, train: bool) -> Exchange:
        """Have the controller decide, and the clients train or upload."""
        settings, away = self._settings, trouble.away
        present = {at: status for at, status in enumerate(decide.clients) if status}
        decision = (yield from self._ask(decide)) if CONTROLLER not in away else None
        self.uncontrolled += decision is None
        all_local = Decision(decide.round, (0,) * settings.clients, (0,) * settings.clients)
        shares = all_local if decision is None or self._server in away else decision
        deadline_s = costs.deadline_s(settings, max([s.cycles / s.cpu_hz for s in present.values()], default=0.0))
        grants = {
            self._clients[at]: Grant(decide.round, units, deadline_s, train, self.weights if train else b"")
            for at, units in enumerate(shares.bandwidth_units)
            if at in present
        }
        replies = (yield grants) if grants else {}
        results = {at: r for at in present if (r := replies.get(self._clients[at])) and r.outcome != "away"}
        if delays := dict(trouble.delays):
            results = {at: self._delayed(at, result, delays, deadline_s) for at, result in results.items()}
        return Ledger(decide, shares, decision is not None, deadline_s, results, train)

    def _delayed(self, client: int, result: Result, delays: dict[str, int], deadline_s: float) -> Result:
        slots = sum(delays.get(role, 0) for role in (self._clients[client], self._server, CONTROLLER))
        delay_s = result.delay_s + slots * self._scenario.grouping.slot_s
        if result.outcome == "done" and delay_s > deadline_s:
            result = result._replace(outcome="late")
        return result._replace(delay_s=min(delay_s, deadline_s))

    def _keep(self, rows: list[ClientRow]) -> None:
        self.rows += rows
        self.latest = rows
        self.played += 1
        delays_s = [row.delay_s for row in rows if row.delay_s is not None]
        if delays_s:
            scores, episode = self.scores_s[rows[0].phase], rows[0].episode
            total_s, count = scores.get(episode, (0.0, 0))
            scores[episode] = total_s + costs.objective_s(self._settings, delays_s), count + 1
        if rows[0].phase == "eval":
            self.outcomes.update([row.outcome for row in rows])

    def _keep_training(self, rows: list[ClientRow], served: Served | None) -> None:
        self.weights = served.weights if served else self.weights
        before_s = self.training[-1]["time_s"] if self.training else 0.0
        self.training.append(
            {
                "round": rows[0].round,
                "accuracy": served and served.accuracy,
                "rejected": [{"client": client, "reason": why} for client, why in (served.rejected if served else ())],
                "time_s": before_s + max([row.delay_s or 0.0 for row in rows]),
                "clients": [row.client for row in rows if row.outcome == "done"],
            }
        )

    def mean_score_s(self) -> float | None:
        """The mean objective over the evaluation rounds so far."""
        scores = self.scores_s["eval"].values()
        return sum(total for total, _ in scores) / sum(rounds for _, rounds in scores) if scores else None
