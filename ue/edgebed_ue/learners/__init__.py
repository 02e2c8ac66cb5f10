"""The learners that choose a UE's group. `edgebed_core.scenario.learners` names the built-in ones."""

import pkgutil
from collections.abc import Sequence

from edgebed_core.grouping.game import Game
from edgebed_core.plugins import load_plugin
from edgebed_core.scenario.learners import BUILT_IN_LEARNERS
from edgebed_ue.learners.base import Learner

BatchedLearner = Learner  # its public name
# The privileged ones are no UE's to run.
BUILT_IN = {name: each.home for name, each in BUILT_IN_LEARNERS.items() if not each.traits.privileged}


def make_learner(game: Game, seeds: Sequence[int], ues: Sequence[int]) -> Learner:
    """The learner `game.learner`, for entities with these seeds, which are these UEs."""
    if game.learner in BUILT_IN:
        return pkgutil.resolve_name(BUILT_IN[game.learner])(game, seeds, ues)
    from edgebed_ue.learners.plugin import plugin_learner

    return plugin_learner(game, seeds, ues)


def module_of(name: str) -> str:
    """The module of ours that runs a learner."""
    return BUILT_IN[name].partition(":")[0] if name in BUILT_IN else "edgebed_ue.learners.agents"


def is_batched(name: str) -> bool:
    """Whether a learner decides for many entities at once. This loads a plug-in."""
    if name in BUILT_IN_LEARNERS:
        return True
    kind = load_plugin(name, "learners")
    return isinstance(kind, type) and issubclass(kind, Learner)
