"""The controller's view and actions as vectors, for agents trained with other tools."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgebed_controller.moves import FEATURES, Moves
from edgebed_controller.problem import Allocation, Round
from edgebed_core.arrays import Array
from edgebed_core.errors import BadInput
from edgebed_core.scenario.offloading import Offloading


class AgentView:
    """With `"moves"`, an action is one of the paper's moves. With `"flags"`, it says who offloads."""

    def __init__(self, settings: Offloading, actions: str) -> None:
        if actions not in ("moves", "flags"):
            raise BadInput(f'actions is "moves" or "flags", not {actions!r}')
        self._moves, self._flags = Moves(settings), actions == "flags"
        self.move_count = self._moves.count
        self.size = 4 * settings.clients + 1 if self._flags else FEATURES * settings.clients

    def reset(self) -> None:
        self._moves.reset()

    def observe(self, round: Round, batteries_j: Sequence[float | None] | None = None) -> Array:
        """`batteries_j` are the charges after an episode's last round."""
        state = np.array(self._moves.observe(round, batteries_j), np.float32)
        if not self._flags:
            return state
        charge, slowness = state[::FEATURES], state[FEATURES - 1 :: FEATURES]
        left = 0 if batteries_j else round.rounds_left / round.settings.rounds
        local = round.local_s / (round.local_s.max() or 1)
        return np.concatenate([charge, slowness, local, round.online, [left]], dtype=np.float32)

    def allowed(self, round: Round) -> Array:
        """A mask over the moves. For flags it says, client by client, whether 0 is allowed and whether 1 is."""
        if self._flags:
            return np.column_stack([np.ones_like(round.online), round.online]).ravel()
        return self._moves.allowed(np.array(self._moves.options(round)))

    def choice(self, action: Any, round: Round) -> Allocation | Array:
        """A move that is not allowed changes nothing."""
        if self._flags:
            return np.asarray(action)
        if not 0 <= int(action) < self.move_count:
            raise ValueError(f"there is no move {action}")
        self._moves.apply(int(action) if self.allowed(round)[int(action)] else 0)
        return self._moves.allocation()


class AgentPolicy:
    """A policy that sees and acts as in `OffloadingEnv`. Subclass it, set `actions`, and implement `act`."""

    actions = "moves"

    def __init__(self, settings: Offloading, rng: np.random.Generator) -> None:
        self._view = AgentView(settings, self.actions)

    def act(self, observation: Array) -> Any:
        raise NotImplementedError

    def decide(self, round: Round) -> Allocation | Array:
        if round.step == 0:
            self._view.reset()
        return self._view.choice(self.act(self._view.observe(round)), round)
