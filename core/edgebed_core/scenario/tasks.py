"""Tasks with deadlines."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, ValidationError, model_validator

from edgebed_core.scenario.base import (
    MAX_ENTITIES,
    Count,
    Int,
    NonNegative,
    OneOrMore,
    Positive,
    Positives,
    Probability,
    Real,
    Section,
    Word,
    part_name,
    plain_key,
    setting,
)
from edgebed_core.scenario.keys import explain
from edgebed_core.scenario.lifecycle import CHECKPOINT, SAVE_SLOTS, TRAINING

if TYPE_CHECKING:
    from edgebed_core.scenario.whole import Scenario

TASK_POLICIES = {
    "local-only": "edgebed_ue.tasks.policies:LocalOnly",
    "offload-only": "edgebed_ue.tasks.policies:OffloadOnly",
    "random": "edgebed_ue.tasks.policies:Random",
    "greedy": "edgebed_ue.tasks.policies:Greedy",
    "split": "edgebed_ue.tasks.policies:Split",
    "group": "edgebed_ue.tasks.policies:Group",
    "dqn": "edgebed_ue.tasks.dqn:Dqn",
}
MAX_TASKS_IN_A_SLOT = 100_000

PolicyName = Annotated[str, part_name(tuple(TASK_POLICIES), "task_policies")]
Baseline = Annotated[Literal["local-only", "offload-only", "random", "greedy", "split", "group"], Word]
Rates = Annotated[list[NonNegative], Field(min_length=1, max_length=MAX_ENTITIES)]


class Spread(Section):
    """A quantity that is drawn for each task."""

    uniform: Annotated[list[Positive], Field(min_length=2, max_length=2)] | None = None
    choice: Positives | None = None

    @model_validator(mode="after")
    def _has_one_law(self) -> Self:
        if (self.uniform is None) == (self.choice is None):
            raise ValueError("should be a number, {uniform = [low, high]} or {choice = [...]}")
        if self.uniform and self.uniform[0] > self.uniform[1]:
            raise ValueError(f"uniform = {self.uniform} should have its low end first")
        return self


def largest(spread: float | Spread) -> float:
    return max(spread.uniform or spread.choice or []) if isinstance(spread, Spread) else spread


T = TypeVar("T")


def repeated(values: list[T], index: int) -> T:
    """The value for one UE or node, from a setting whose list is repeated over them."""
    return values[index % len(values)]


class DqnOptions(Section):
    """`tasks.options`, for the policy `dqn`."""

    hidden: Annotated[list[Annotated[Int, Field(ge=1, le=1024)]], OneOrMore, Field(max_length=8)] = Field([32, 32])
    optimizer: Annotated[Literal["adam", "sgd"], Word] = "adam"
    learning_rate: Positive = 0.01
    learning_half_life: Positive = 200  # updates, after which the rate has halved
    discount: Real = Field(0.7, ge=0, lt=1)  # from one task to the next
    miss_cost: NonNegative = 3.0  # in deadlines
    epsilon_half_life: Positive = 40  # tasks
    least_epsilon: Probability = 0.002
    memory: Int = Field(10_000, ge=1, le=1_000_000)
    batch: Int = Field(128, ge=1, le=100_000)
    train_every: Count = 8  # tasks
    target_every: Count = 10  # updates
    log_every: Count = 10  # updates

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        return cls.model_validate({key: value for key, value in options.items() if plain_key(key) in cls.model_fields})


class Tasks(Section):
    enabled: bool = setting(False, "UEs send tasks instead of a stream, on the slots and links of [grouping]")
    policy: PolicyName | Annotated[list[PolicyName], Field(min_length=1)] = setting(
        "greedy", f"{', '.join(TASK_POLICIES)} or file.py:Class; a list is repeated over the UEs"
    )
    rate_per_s: NonNegative | Rates = setting(3.0, "Poisson arrivals at each UE; a list is repeated over the UEs")
    bits: Positive | Spread = setting(Spread(uniform=[2e6, 5e6]), "a number, {uniform = [a, b]} or {choice = [...]}")
    cycles_per_bit: Positive | Spread = setting(297.0, "likewise")
    deadline_s: Positive | Spread = setting(1.0, "likewise; from the task's arrival")
    file: str | None = setting(None, "a table of tasks instead: arrival_s, ue, and any of bits, cycles, deadline_s")
    local_cpu_hz: Positives = setting([2.5e9], "repeated over the UEs")
    node_cpu_hz: Positives = setting([41.8e9], "repeated over the nodes")
    capacitance: NonNegative = setting(1e-27, "a local cycle takes this times the frequency squared, in joules")
    max_open: Int = setting(1000, "tasks that a UE holds at once; any more are missed", ge=1, le=100_000)
    baselines: Annotated[list[Baseline], OneOrMore] = setting(
        ["local-only", "offload-only", "random", "greedy"], "played after the run on the same arrivals; [] saves time"
    )
    training: bool = TRAINING
    checkpoint: str | None = CHECKPOINT
    save_slots: Int | None = SAVE_SLOTS
    options: dict[str, Any] = setting({}, "handed to the policy")

    @property
    def policies(self) -> list[str]:
        return [self.policy] if isinstance(self.policy, str) else self.policy

    def rate_of(self, ue: int) -> float:
        return repeated(self.rate_per_s, ue) if isinstance(self.rate_per_s, list) else self.rate_per_s

    def check(self, scenario: "Scenario") -> None:
        if not self.enabled:
            return
        if scenario.feedback.queued:
            raise ValueError('feedback.delay = "capacity" is for streams; with tasks, set tasks.node_cpu_hz')
        if scenario.privileged:
            raise ValueError(f"{scenario.learner_of(0)} decides for all UEs at once, and cannot carry tasks")
        if "dqn" in self.policies:
            mixed = any(name not in TASK_POLICIES for name in self.policies)  # a plug-in has options of its own
            try:
                DqnOptions.of(self.options) if mixed else DqnOptions.model_validate(self.options)
            except ValidationError as error:
                raise ValueError(f"tasks.options, for dqn: {explain(error, DqnOptions)}") from None
        each_s = sum(self.rate_of(ue) for ue in range(scenario.network.ues))
        if not self.file and (count := each_s * scenario.grouping.slot_s) > MAX_TASKS_IN_A_SLOT:
            raise ValueError(f"tasks.rate_per_s gives {count:.3g} tasks a slot; the limit is {MAX_TASKS_IN_A_SLOT:,}")
