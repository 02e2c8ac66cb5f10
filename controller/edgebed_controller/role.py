"""The controller: it keeps the policy, shows it each round and hands out what it decides."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import isnan
from typing import Any, ClassVar

import numpy as np

from edgebed_controller import checkpoint
from edgebed_controller.policies import policy_class
from edgebed_controller.problem import Allocation, PolicySettings, Round
from edgebed_controller.solver import split
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput, RunFailed, describe
from edgebed_core.generators import OwnGenerators, callers_generators_kept
from edgebed_core.messages import Inbox, Outbox
from edgebed_core.offloading.costs import budget_problem
from edgebed_core.offloading.messages import Begin, Checkpoint, Decide, Grant, Outcome, Ready, Save, Status, from_rows
from edgebed_core.offloading.registry import POLICIES
from edgebed_core.roles import Members, Role
from edgebed_core.scenario.offloading import Offloading
from edgebed_core.streams import stream


def grant_for(choice: Any, round: Round) -> Grant:
    """A policy's choice as a message: flags get the best split, and units are checked against the budgets."""
    given, clients = np.array(choice), round.settings.clients
    if given.shape == (clients,) and set(given.tolist()) <= {0, 1}:
        given = np.array(split(round, given.astype(bool)))
    elif given.shape != (2, clients) or given.dtype.kind not in "iu":
        raise ValueError(f"decide must return {clients} flags, or an Allocation of whole units, not {choice!r:.200}")
    if problem := budget_problem(round.settings, *given.tolist()):
        raise ValueError(f"illegal decision {choice!r:.200}: {problem}")
    return Grant(np.zeros(clients, np.int64), np.arange(clients), *given.astype(np.int64))


def known(values: Array) -> tuple[float | None, ...]:
    return tuple([None if isnan(value) else value for value in values.tolist()])


class Controller(Role):
    Settings: ClassVar[type[Offloading]] = Offloading

    def __init__(self, settings: Offloading, members: Members) -> None:
        super().__init__(PolicySettings.model_construct(**dict(settings), log=partial(self.log, 0)), members)
        self._policy: Any = None
        self._round: Any = None
        self._generators: OwnGenerators | None = None
        self._just_decided = False  # a training round

    def make_policy(self, rng: np.random.Generator) -> Any:
        return policy_class(self.settings.policy)(self.settings, rng)

    def step(self, now: int, inbox: Inbox) -> Outbox:
        if Begin in inbox and self.settings.policy not in POLICIES:  # the built-in policies draw from `rng` alone
            self._generators = OwnGenerators(self.members.seeds[0])
        with self._policys_turn():
            return self._answer(inbox)

    def prepare(self) -> None:
        just_decided, self._just_decided = self._just_decided, False
        if just_decided and hasattr(self._policy, "while_clients_work"):
            with self._policys_turn():
                self._policy.while_clients_work(self._round)

    @contextmanager
    def _policys_turn(self) -> Iterator[None]:
        """With its own generators, and with its errors named."""
        try:
            if self._generators is None:
                yield
            else:
                with callers_generators_kept(), self._generators:
                    yield
        except BadInput:
            raise
        except Exception as error:
            at = f", episode {self._round.episode}, round {self._round.step}" if self._round else ""
            cause = error if isinstance(error, RunFailed) else describe(error)
            raise RunFailed(f"controller{at}: {cause}") from error

    def _answer(self, inbox: Inbox) -> Outbox:
        if Begin in inbox:
            return [self._begin(inbox[Begin].checkpoint[0])]
        if self._policy is None:  # it was restarted within the round
            return []
        if Outcome in inbox and self._round:  # of the round before
            self._policy.learn(self._round, known(inbox[Outcome].delay_s[0]), known(inbox[Outcome].battery_j[0]))
        if Save in inbox:
            return self._save(inbox[Save].episodes_done.item())
        if Decide in inbox:
            return [self._decide(inbox[Decide], inbox.get(Status))]
        return []

    def _begin(self, saved: bytes) -> Ready:
        self.close()
        self._rng, self._round = stream(self.members.seeds[0]), None
        self._policy = self.make_policy(self._rng)
        episodes_done = checkpoint.restore(self.settings, saved, self._policy, self._rng) if saved else 0
        learns = hasattr(self._policy, "learn")
        return from_rows(Ready, [{"sender": 0, "receiver": 0, "learns": learns, "episodes_done": episodes_done}])

    def _decide(self, decide: Decide, statuses: Status | None) -> Grant:
        self._round = round = Round(self.settings, decide, statuses)
        grant, self._just_decided = grant_for(self._policy.decide(round), round), round.training
        return grant if decide.server_up.item() else grant_for(Allocation.all_local(self.settings.clients), round)

    def _save(self, episodes_done: int) -> Outbox:
        if not hasattr(self._policy, "state"):
            return []
        data = checkpoint.pack(self.settings, episodes_done, self._rng, self._policy.state())
        return [from_rows(Checkpoint, [{"sender": 0, "receiver": 0, "data": data}])]

    def close(self) -> None:
        policy, self._policy = self._policy, None
        if hasattr(policy, "close"):
            policy.close()
