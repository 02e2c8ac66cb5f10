"""The learners that choose a UE's group, by name."""

from collections.abc import Sequence

from edgebed_core.grouping.game import Game
from edgebed_ue.learners.base import Learner
from edgebed_ue.learners.baselines import Random, Strongest
from edgebed_ue.learners.fictitious import Courteous, Fictitious
from edgebed_ue.learners.no_regret import BetterResponse, NoRegret, QueuedNoRegret
from edgebed_ue.learners.plugin import PluginLearner

BUILT_IN: dict[str, type[Learner]] = {
    "no-regret": NoRegret,
    "queued-no-regret": QueuedNoRegret,
    "better-response": BetterResponse,
    "random": Random,
    "strongest": Strongest,
    "fictitious": Fictitious,
    "courteous": Courteous,
}


def make_learner(game: Game, seeds: Sequence[int], ues: Sequence[int]) -> Learner:
    return BUILT_IN.get(game.learner, PluginLearner)(game, seeds, ues)
