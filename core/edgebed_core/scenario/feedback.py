"""What comes back to a UE, and when."""

from typing import TYPE_CHECKING, Annotated, Literal

from edgebed_core.scenario.base import (
    Int,
    NonNegative,
    Positive,
    Positives,
    Probability,
    Real,
    Section,
    Word,
    setting,
)

if TYPE_CHECKING:
    pass


class Feedback(Section):
    delay: Annotated[Literal["none", "exponential", "capacity"], Word] = setting(
        "none", "none, exponential (sampled) or capacity (a queue at each node)"
    )
    mean_slots: NonNegative = setting(3.0, "exponential: the mean before the cut")
    max_slots: Int = setting(10, "the longest delay; a queue holds this many slots of waiting work", ge=0, le=1000)
    capacity_hz: Positive | Positives = setting(1.5e9, "capacity: CPU cycles a second; repeated over the nodes")
    loss: Probability = setting(0.0, "chance that a feedback never arrives")
    pilots: bool = setting(True, "false: only the links in use are measured")
    noise_db: Real = setting(0.0, "Gaussian error on each reported SINR", ge=0, le=30)
    step_db: Real = setting(0.0, "a reported SINR is rounded down to a multiple of this", ge=0, le=30)

    @property
    def queued(self) -> bool:
        """Whether nodes have a capacity, and so a queue."""
        return self.delay == "capacity"

    def capacity_of(self, node: int) -> float:
        capacities = self.capacity_hz if isinstance(self.capacity_hz, list) else [self.capacity_hz]
        return capacities[node % len(capacities)]
