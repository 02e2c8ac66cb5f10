"""The built-in learners: where each is, and its traits. Nothing is imported until a learner is used."""

from typing import Any, NamedTuple


class Traits(NamedTuple):
    """What a learner needs. A plug-in declares any of these as an attribute of its class."""

    lists_strategies: bool = False  # keeps a number for each, so the game must be small
    needs_pilots: bool = False  # must be told of the links that it does not use
    needs_common_beat: bool = False  # every UE must be free to move in every slot
    foresees_gains: bool = False
    privileged: bool = False  # sees other UEs, so it decides for all of them, inline

    @classmethod
    def declared_by(cls, plugin: Any) -> "Traits":
        """A plug-in is handed nothing privileged, so it cannot declare those traits."""
        names = ("lists_strategies", "needs_pilots", "needs_common_beat")
        return cls(**{name: bool(getattr(plugin, name, False)) for name in names})


class BuiltIn(NamedTuple):
    home: str  # module:Class
    traits: Traits = Traits()


_LISTS = Traits(lists_strategies=True)
BUILT_IN_LEARNERS = {
    "no-regret": BuiltIn("edgebed_ue.learners.no_regret:NoRegret", _LISTS),
    "keyed-no-regret": BuiltIn("edgebed_ue.learners.keyed:KeyedNoRegret", _LISTS),
    "queued-no-regret": BuiltIn("edgebed_ue.learners.no_regret:QueuedNoRegret", _LISTS),
    "better-response": BuiltIn("edgebed_ue.learners.no_regret:BetterResponse", _LISTS),
    "random": BuiltIn("edgebed_ue.learners.baselines:Random"),
    "strongest": BuiltIn("edgebed_ue.learners.baselines:Strongest"),
    "fictitious": BuiltIn("edgebed_ue.learners.fictitious:Fictitious"),
    "courteous": BuiltIn("edgebed_ue.learners.fictitious:Courteous"),
    "fair": BuiltIn("edgebed_ue.learners.fair:Fair"),
    "q-learning": BuiltIn("edgebed.jobs.grouping.privileged:QLearning", Traits(lists_strategies=True, privileged=True)),
    "full-csi": BuiltIn(
        "edgebed.jobs.grouping.privileged:FullCsi", Traits(needs_common_beat=True, foresees_gains=True, privileged=True)
    ),
}


def traits_of(name: str) -> Traits:
    """Those of a built-in learner. A plug-in's are known only once its code has run: see `Traits.declared_by`."""
    return BUILT_IN_LEARNERS[name].traits if name in BUILT_IN_LEARNERS else Traits()
