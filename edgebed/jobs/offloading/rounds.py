"""The phases of the offloading job: train the policy if it learns, then evaluate it, round by round."""

from collections.abc import Generator, Mapping, Sequence, Set
from math import nan
from time import monotonic
from typing import Any

from edgebed.jobs.base import Job, Setup
from edgebed.jobs.offloading.conditions import Conditions, RoundState
from edgebed.jobs.offloading.metrics import ClientRow, Metrics, Moment, client_rows
from edgebed.jobs.offloading.permits import Terms
from edgebed_channel.steps import Pause, Play, Step
from edgebed_core.messages import Inbox, Message, RoleKind
from edgebed_core.offloading.messages import (
    Aggregate,
    Averaged,
    Begin,
    Broadcast,
    Checkpoint,
    Decide,
    Delivery,
    Grant,
    Outcome,
    Poll,
    Ready,
    Resume,
    Save,
    from_rows,
)
from edgebed_core.roles import Part, indices_of, role_name

CONTROLLER = "controller"
CHECKPOINTS = 20  # over a training
ATTEMPTS = 3  # at a round's decision, if the controller dies over it
Steps = Generator[Step | Pause, Any, Any]


class Rounds(Job):
    name, clock = "offloading", "round"

    def __init__(
        self,
        setup: Setup,
        parts: Sequence[Part],
        conditions: Conditions,
        checkpoint: bytes = b"",
        accidents: Mapping[Moment, Set[str]] | None = None,
    ) -> None:
        """`accidents` are another run's, for a yardstick to meet."""
        self._terms = Terms(conditions.scenario, conditions.deadline_s)
        super().__init__(setup, parts, self._terms.permits())
        self.settings, self.conditions = self.scenario.offloading, conditions
        self._server = self.scenario.network.nodes
        self._trains_model = any(getattr(part.settings, "training", None) for part in parts if part.kind == "node")
        self.metrics = Metrics(self.settings)
        self.rows: list[ClientRow] = []  # not yet in a table
        self.latest: list[ClientRow] = []
        self.played, self.total = 0, self.settings.eval_episodes * self.settings.rounds
        self.accidents = dict(accidents or {})  # the roles that really failed in each round of the evaluation
        self._given_accidents = accidents or {}

        # What the roles last saved, which one that restarts is given back.
        self.checkpoint, self.weights = checkpoint, b""
        self._batteries_j = [nan] * self.settings.clients
        self.restarted = {CONTROLLER, self.scenario.macro}  # and not yet given it
        self._untrained = False  # the policy learns, and has learnt nothing
        self._controller_given_up = False
        self._slots_reached = 0
        self._polled: list[int] = []  # in this round
        self._failed: set[str] = set()  # really, in this round

    def play(self) -> Play:
        settings = self.settings
        self.router.begin(0)
        ready = yield from self._begin_controller()
        episodes = range(ready.episodes_done.item(0), settings.episodes) if ready and ready.learns[0] else range(0)
        self.total += len(episodes) * settings.rounds
        for episode in episodes:
            yield from self.episode("train", episode)
            if episode == episodes[-1] or (episode + 1) % max(1, settings.episodes // CHECKPOINTS) == 0:
                yield from self._save_controller(episode + 1)
        for episode in range(settings.eval_episodes):
            yield from self.episode("eval", episode)

    def episode(self, phase: str, episode: int) -> Play:
        self._batteries_j = [nan] * self.settings.clients
        for number, state in enumerate(self.conditions.episode(phase, episode)):
            if phase == "eval":  # it goes over the slots again, so the training leaves none behind for good
                self.slot = state.slot
            self._slots_reached = max(self._slots_reached, state.slot + 1)
            yield from self._round(Moment(phase, episode, number), state)
            self.played += 1
            yield Pause()

    def _round(self, moment: Moment, state: RoundState) -> Steps:
        if moment in self._given_accidents:
            state = state._replace(faults=state.faults._replace(cut={*state.faults.cut, *self.accidents[moment]}))
        federated = self.scenario.federated.enabled and (moment.phase, moment.episode) == ("eval", 0)
        trains_model = federated and self._trains_model

        grant = yield from self._poll_and_decide(moment, state)
        self._terms.grant(grant)
        if trains_model:
            clients = [{"sender": each, "receiver": each, "weights": self.weights} for each in self._polled]
            self.router.post(from_rows(Broadcast, clients))
        sent = yield from self._step("ue", only_addressed=False)
        if trains_model:
            sent = sent | (yield from self._aggregate(moment))
        elif Delivery in sent:
            sent = sent | (yield from self._step("node"))

        rows = client_rows(moment, self._terms, sent, self._batteries_j)
        self._record(moment, rows, decided=grant is not None)
        if federated:
            self.metrics.add_federated(rows, sent)

    def _poll_and_decide(self, moment: Moment, state: RoundState) -> Steps:
        """The controller's grants, or None. If it dies over a round, the round begins again when it is back."""
        expected = CONTROLLER not in state.faults.away
        for _ in range(ATTEMPTS):
            if expected:
                yield from self._wait_for_controller()
            faults = self.router.begin(self.played, state.faults, state.slot)
            self.restarted |= faults.restarted
            self._failed = set(faults.asleep) - state.faults.asleep
            if CONTROLLER in self.restarted and CONTROLLER not in faults.away:
                yield from self._begin_controller()

            yield from self._poll(moment, state, faults.away)
            server_up = self.scenario.macro not in faults.away
            self._post(Decide, 0, **moment._asdict(), deadline_s=self._terms.deadline_s, server_up=server_up)
            grant = (yield from self._step("controller")).get(Grant)
            if grant or not expected or self._controller_given_up:
                break
        return grant

    def _poll(self, moment: Moment, state: RoundState, away: Set[str]) -> Steps:
        unreachable, restarted = indices_of(away, "ue"), indices_of(self.restarted, "ue")
        self._polled = [client for client, here in enumerate(state.present) if here and client not in unreachable]
        shared = {**moment._asdict(), "deadline_s": self._terms.deadline_s}
        polls = [
            {
                **shared,
                "sender": client,
                "receiver": client,
                "unit_rate_bps": state.unit_rate_bps[client],
                "held_s": state.held_s[client],
                "battery_j": self._batteries_j[client] if client in restarted else nan,
            }
            for client in self._polled
        ]
        self.router.post(from_rows(Poll, polls))
        yield from self._step("ue")

    def _aggregate(self, moment: Moment) -> Steps:
        if self.scenario.macro in self.restarted:
            self._post(Resume, self._server, weights=self.weights)
        self._post(Aggregate, self._server, round=moment.round)
        sent = yield from self._step("node")
        if Averaged in sent:
            self.weights = sent[Averaged].weights[0]
            self.restarted.discard(self.scenario.macro)
        else:  # it may have averaged a model that nobody received
            self.restarted.add(self.scenario.macro)
        return sent

    def _record(self, moment: Moment, rows: list[ClientRow], decided: bool) -> None:
        self.rows += rows
        self.latest = rows
        self._batteries_j = [row.battery_j for row in rows]
        self.restarted -= {role_name("ue", row.client) for row in rows if row.outcome != "away"}
        self.metrics.add(rows, decided, self._untrained)
        if moment.phase == "eval" and self._failed:
            self.accidents[moment] = self._failed
        if moment.phase == "train" and decided:
            self._untrained = False
            delays_s = [nan if row.outcome == "away" else row.delay_s for row in rows]
            # It goes with the controller's next message, which saves a round trip.
            self._post(Outcome, 0, delay_s=delays_s, battery_j=self._batteries_j)

    def _wait_for_controller(self) -> Steps:
        """Each time that it is really lost, wait until the other jobs have ended and `clock.rejoin_s` has passed."""
        missing = self.setup.health.missing
        until = monotonic() + self.scenario.clock.rejoin_s
        while CONTROLLER in missing and not self._controller_given_up:
            yield Pause(monotonic() + 0.05)
            self._controller_given_up = monotonic() > until and self.setup.running <= {self.name}
        self._controller_given_up = CONTROLLER in missing

    def _begin_controller(self) -> Steps:
        self._post(Begin, 0, checkpoint=self.checkpoint)
        ready = (yield from self.router.step("controller")).messages.get(Ready)
        if ready:
            self.restarted.discard(CONTROLLER)
            self._untrained = bool(ready.learns[0]) and not self.checkpoint
        return ready

    def _save_controller(self, episodes_done: int) -> Steps:
        self._post(Save, 0, episodes_done=episodes_done)
        if saved := (yield from self._step("controller")).get(Checkpoint):
            self.checkpoint = saved.data[0]

    def _post(self, kind: type[Message], receiver: int, **fields: Any) -> None:
        self.router.post(from_rows(kind, [{"sender": receiver, "receiver": receiver, **fields}]))

    def _step(self, kind: RoleKind, only_addressed: bool = True) -> Generator[Step, Any, Inbox]:
        sent = yield from self.router.step(kind, only_addressed)
        self._failed.update(role_name(kind, index) for index in (*sent.unanswered, *sent.unreached))
        return sent.messages

    @property
    def slots_reached(self) -> int:
        return self._slots_reached

    def progress(self) -> tuple[str, int, int]:
        return "rounds", self.played, self.total
