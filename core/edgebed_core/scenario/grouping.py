"""The grouping game."""

from math import comb, lcm
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from edgebed_core.scenario.base import (
    LEARNERS,
    MAX_ENTITIES,
    Count,
    Decibels,
    Int,
    NonNegative,
    Positive,
    Probability,
    Real,
    Section,
    Word,
    part_name,
    setting,
)
from edgebed_core.scenario.learners import BUILT_IN_LEARNERS, Traits, traits_of
from edgebed_core.scenario.lifecycle import CHECKPOINT, SAVE_SLOTS, TRAINING

if TYPE_CHECKING:
    from edgebed_core.scenario.whole import Scenario

MAX_LISTED = 50_000
LearnerName = Annotated[str, part_name(LEARNERS, "learners")]


class Grouping(Section):
    enabled: bool = setting(True, "UEs stream work to groups of nodes")
    learner: LearnerName | Annotated[list[LearnerName], Field(min_length=1)] = setting(
        "no-regret", "a name or file.py:Class; a list is repeated over the UEs"
    )
    defector: LearnerName | None = setting(None, "every third UE, from UE 0, runs this learner instead")
    candidates: Int = setting(5, "strongest nodes that a UE considers", ge=1, le=64)
    group_size: Count | Annotated[Literal["auto"], Word] = setting(2, 'nodes that a UE uses at once, or "auto"')
    power_levels: Int = setting(4, "steps in the power budget", ge=1, le=64)
    max_power_w: Positive | Annotated[list[Positive], Field(min_length=1, max_length=MAX_ENTITIES)] = setting(
        0.1, "a UE's budget over all its links; a list is repeated over the UEs"
    )
    pilot_power_w: Positive = setting(1e-3, "on unused links; costs nothing and disturbs nobody")
    sensitivity_dbm: Decibels = setting(-120.0, "a node heard below this at full power is no candidate")
    slot_s: Real = setting(0.5, "length of a slot", ge=1e-6, le=3600)
    transmit_s: Positive = setting(0.3, "time on the air in each slot")
    cycles_per_bit: Positive = setting(1900.0, "kappa")
    cycle_weight: NonNegative = setting(2e-6, "lambda 1: utility of a CPU cycle")
    energy_weight: NonNegative = setting(600.0, "lambda 2: cost of a joule")
    awake: Real = setting(1.0, "chance that a UE may change its action in a slot", gt=0, le=1)
    exploration_players: Count | Annotated[Literal["all"], Word] = setting(
        3, 'exploration falls as t^(-1/this); "all" is the number of UEs'
    )
    exploration_scale: NonNegative = setting(1.0, "c epsilon")
    inertia: Probability | None = setting(None, "eta; 1/ues if unset")
    learning_offset: Positive = setting(0.01, "C nu")
    learning_exponent: Real = setting(0.9, "rho nu", gt=0, le=1)
    regret_weight: Real = setting(0.91, "alpha: weight of the newest regret", gt=0, le=1)
    information_step_db: Real = setting(20.0, "keyed-no-regret: the step to which I is rounded", ge=0.1, le=300)
    fairness: Real = setting(0.8, "fair: 0 seeks the best total, 1 proportional fairness", ge=0, le=2)
    training: bool = TRAINING
    checkpoint: str | None = CHECKPOINT
    save_slots: Int | None = SAVE_SLOTS
    options: dict[str, Any] = setting({}, "handed to a plug-in learner")

    @property
    def learners(self) -> list[str]:
        """The learner of each UE, as a list that repeats."""
        own = [self.learner] if isinstance(self.learner, str) else self.learner
        if self.defector is None:
            return own
        return [self.defector if ue % 3 == 0 else own[ue % len(own)] for ue in range(lcm(3, len(own)))]

    @property
    def budgets_w(self) -> list[float]:
        """The `max_power_w` of each UE, as a list that repeats."""
        return self.max_power_w if isinstance(self.max_power_w, list) else [self.max_power_w]

    def budget_of(self, ue: int) -> float:
        return self.budgets_w[ue % len(self.budgets_w)]

    @property
    def sizes(self) -> range:
        """The group sizes open to a UE with a full set of candidates."""
        if self.group_size == "auto":
            return range(1, min(self.candidates, self.power_levels) + 1)
        return range(self.group_size, self.group_size + 1)

    def strategy_count(self, bands: int) -> int:
        return sum(comb(self.candidates, size) * bands**size * comb(self.power_levels, size) for size in self.sizes)

    @model_validator(mode="after")
    def _group_fits(self) -> Self:
        if self.sizes[-1] > self.candidates:
            raise ValueError(f"group_size {self.group_size} is more than the {self.candidates} candidates")
        if self.sizes[-1] > self.power_levels:
            raise ValueError(
                f"group_size {self.group_size} needs a power level on each link, and power_levels is "
                f"{self.power_levels}"
            )
        return self

    def check(self, scenario: "Scenario") -> None:
        if not self.enabled:
            return
        for name in dict.fromkeys(self.learners):
            if reason := self.why_unfit(traits_of(name), scenario):
                raise ValueError(f"{name} {reason}")
        values = scenario.network.ues * self.candidates * scenario.channel.bands * self.power_levels
        if values > 4_000_000:
            raise ValueError(f"ues x candidates x bands x power_levels is {values:,}; the limit is 4,000,000")

    def why_unfit(self, traits: Traits, scenario: "Scenario") -> str | None:
        """Why a learner with these traits cannot run in the scenario, to follow its name."""
        if traits.privileged and len(set(self.learners)) > 1:
            return "decides for all UEs, and cannot be mixed with other learners"
        count = self.strategy_count(scenario.channel.bands)
        limit = min(MAX_LISTED, 200 * MAX_LISTED // scenario.network.ues)
        if traits.lists_strategies and count > limit:
            others = ", ".join(name for name, each in BUILT_IN_LEARNERS.items() if not each.traits.lists_strategies)
            return f"lists every strategy, and there are {count:,} (the limit is {limit:,}); {others} do not list them"
        if traits.needs_pilots and not scenario.feedback.pilots:
            return "needs pilots on the links that it does not use, and feedback.pilots is false"
        if traits.needs_common_beat and self.awake < 1:
            return f"needs every UE to be free to move in every slot, and grouping.awake is {self.awake:g}"
        return None
