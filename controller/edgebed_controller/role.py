"""The controller's logic: one handler for every message that reaches it."""

from typing import Any

import numpy as np

from edgebed_controller import checkpoint
from edgebed_controller.policies import policy_class
from edgebed_controller.problem import Allocation, PolicySettings, Round
from edgebed_controller.solver import split
from edgebed_core.errors import BadInput, RunFailed, describe
from edgebed_core.offloading.costs import budget_problem
from edgebed_core.settings import ControllerSettings
from edgebed_core.streams import stream
from edgebed_core.wire.messages import Begin, Checkpoint, Decide, Decision, Outcome, Ready, Save
from edgebed_core.wire.peer import Handler


def decision_from(choice: Any, round: Round, number: int) -> Decision:
    """A policy's choice as a message: flags get the best split, and units are checked against the budgets."""
    if not (type(choice) is Allocation and all(type(each) is int for units in choice for each in units)):
        given, clients = np.asarray(choice), round.settings.clients
        if given.shape == (clients,) and set(given.tolist()) <= {0, 1}:
            choice = split(round, given.astype(bool))
        elif given.shape == (2, clients) and given.dtype.kind in "iu":
            choice = Allocation(*given.tolist())
        else:
            raise ValueError(
                f"decide must return {clients} flags, or an Allocation of whole units, not {choice!r:.200}"
            )
    if problem := budget_problem(round.settings, *choice):
        raise ValueError(f"illegal decision {choice!r:.200}: {problem}")
    return Decision(number, *map(tuple, choice))


class Controller:
    def __init__(self, settings: ControllerSettings, kind: Any = None) -> None:
        """`kind` is a policy class to use in place of the one that the settings name."""
        self._seed, self._settings, self._kind = settings.seed, PolicySettings(**dict(settings.offloading)), kind
        self._policy: Any = None
        self._round: Round | None = None
        self._number = -1

    def handle(self, message: Begin | Decide | Outcome | Save) -> Ready | Decision | Checkpoint | None:
        try:
            if isinstance(message, Decide):
                self._number, self._round = message.round, Round(self._settings, message)
                return decision_from(self._policy.decide(self._round), self._round, message.round)
            if isinstance(message, Outcome):
                if self._round and message.round == self._number:
                    self._policy.learn(self._round, message.delay_s, message.battery_j)
                return None
            return self._begin(message) if isinstance(message, Begin) else self._save(message)
        except BadInput:
            raise
        except Exception as error:
            at = f", episode {self._round.episode}, round {self._round.step}" if self._round else ""
            raise RunFailed(f"controller{at}: {describe(error)}") from error

    def _begin(self, message: Begin) -> Ready:
        self.close()
        self._rng, self._round, episodes_done = stream(self._seed), None, 0
        self._policy = (self._kind or policy_class(self._settings.policy))(self._settings, self._rng)
        if message.checkpoint:
            episodes_done = checkpoint.restore(self._settings, message.checkpoint, self._policy, self._rng)
        return Ready(message.round, hasattr(self._policy, "learn"), episodes_done)

    def _save(self, message: Save) -> Checkpoint:
        if not hasattr(self._policy, "state"):
            return Checkpoint(message.round, b"")
        data = checkpoint.pack(self._settings, message.episodes_done, self._rng, self._policy.state())
        return Checkpoint(message.round, data)

    def close(self) -> None:
        if hasattr(self._policy, "close"):
            self._policy.close()


def build(settings_json: str) -> Handler:
    return Controller(ControllerSettings.model_validate_json(settings_json)).handle
