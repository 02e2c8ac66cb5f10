"""The offloading job, and the training that it offloads."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from edgebed_core.offloading.registry import AIR_POLICIES, POLICIES
from edgebed_core.scenario.base import (
    Count,
    Decibels,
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
    setting,
)

if TYPE_CHECKING:
    from edgebed_core.scenario.whole import Scenario


PolicyName = Annotated[str, part_name(tuple(POLICIES | AIR_POLICIES), "policies")]
Widths = Annotated[list[Annotated[Int, Field(ge=1, le=1024)]], OneOrMore, Field(max_length=8)]
Nodes = Annotated[list[Annotated[Int, Field(ge=0)]], OneOrMore, Field(max_length=100)]


class Offloading(Section):
    enabled: bool = setting(True, "the first UEs also take part in federated rounds")
    policy: PolicyName = setting("dqn", f"{', '.join(POLICIES | AIR_POLICIES)} or a plug-in")
    objective: Annotated[Literal["max", "sum"], Word] = setting("max", "of the clients' delays in a round: max or sum")
    clients: Int = setting(3, "how many UEs", ge=1, le=200)
    local_cpu_hz: Positives = setting([1e9, 2e9, 3e9], "repeated over the clients")
    battery_j: Positives = setting([1e7], "at the start of each episode; repeated over the clients")
    server_cpu_hz: Positive = setting(4e10, "of the trusted server")
    cpu_units: Int = setting(8, "shares of the server's CPU", ge=1, le=256)
    bandwidth_hz: Positive = setting(8e5, "the macro station's OFDMA band")
    bandwidth_units: Int = setting(8, "shares of that band", ge=1, le=256)
    data_bits: Positive = setting(2e8, "of a client's task; federated runs measure it")
    cycles_per_bit: Positive = setting(1000.0, "federated runs measure it")
    power_w: Positive = setting(1.0, "of an upload")
    capacitance: NonNegative = setting(1e-25, "local energy is this times frequency squared times cycles")
    shadowing_db: Real = setting(4.0, "log-normal, drawn for each client and round", ge=0, le=30)
    fixed_gain_db: Decibels | None = setting(None, "one gain for all uploads, without path loss, shadowing or fading")
    deadline_s: Positive | None = setting(None, "of a round; 10 times the slowest local time if unset")
    offline_probability: Probability = setting(0.0, "that a client skips a round")
    straggle_probability: Probability = setting(0.0, "that a client's own CPU is slow in a round")
    straggle_factor: Real = setting(4.0, "how many times slower", ge=1, le=1e6)
    rounds: Int = setting(30, "in an episode", ge=1, le=10_000)
    episodes: Int = setting(400, "of training, for policies that learn; 0 evaluates a checkpoint", ge=0, le=1_000_000)
    eval_episodes: Int = setting(10, "with exploration off, on draws not trained on", ge=1, le=1000)
    checkpoint: str | None = setting(None, "a checkpoint.safetensors to resume from or evaluate")
    hidden: Widths = setting([32, 64], "units in each hidden layer of a DQN")
    optimizer: Annotated[Literal["adam", "sgd"], Word] = setting("adam", "of a DQN: adam, or sgd as in the paper")
    learning_rate: Real = setting(1e-3, "of that optimiser", gt=0, le=1)
    batch_size: Int = setting(64, "transitions in an update", ge=1, le=4096)
    updates_per_round: Int | None = setting(None, "if unset, 1 for dqn and 3 for dqn-shared", ge=1, le=1000)
    target_every: Count | None = setting(None, "updates between copies to the target network; if unset, 100 and 50")
    replay_rounds: Int | None = setting(None, "kept for replay; if unset, 20,000 and 1,000", ge=1, le=100_000)
    log_every: Count = setting(100, "updates between rows of a DQN's loss and Q-value in metrics.parquet")
    warm_up: Count = setting(200, "dqn only: rounds before the first update, up to half of the training")
    exploring_share: Real = setting(0.5, "dqn only: of the training, over which epsilon falls from 1", gt=0, le=1)
    least_epsilon: Probability = setting(0.05, "dqn only")
    random_starts: bool = setting(True, "dqn only: each training episode starts from a random allocation")
    scaled_reward: bool = setting(True, "dqn only: false is the paper's 1 / delay")
    largest_saving: Positive = setting(10.0, "dqn-shared only: rewards are cut to this many usual shares of the delay")
    discount: Real = setting(0.9, "dqn only; dqn-shared plans to the episode's end", ge=0, lt=1)
    options: dict[str, Any] = setting({}, "handed to a plug-in policy")

    def check(self, scenario: "Scenario") -> None:
        if scenario.federated.enabled and not self.enabled:
            raise ValueError("federated.enabled needs offloading.enabled")
        known = AIR_POLICIES if scenario.federated.over_air else POLICIES
        if self.enabled and self.policy in POLICIES | AIR_POLICIES and self.policy not in known:
            over_air = str(scenario.federated.over_air).lower()
            raise ValueError(f"with federated.over_air = {over_air}, offloading.policy is one of {', '.join(known)}")
        most = POLICIES[self.policy].max_clients if self.policy in POLICIES else None
        if self.enabled and most and self.clients > most:
            raise ValueError(f"offloading.policy {self.policy} takes at most {most} clients; use dqn-shared or exact")


class Federated(Section):
    enabled: bool = setting(False, "really train a model in the first evaluation episode")
    data_file: str | None = setting(
        None, ".npz with x, y and optionally x_test, y_test; scikit-learn's digits if unset"
    )
    model: str | None = setting(None, "file.py:name of a torch classifier that takes no arguments; an MLP if unset")
    hidden: Int = setting(64, "units of the built-in MLP", ge=1, le=100_000)
    split: Annotated[Literal["even", "skewed"], Word] = setting("even", "even, or skewed by label")
    concentration: Real = setting(0.5, "skewed: Dirichlet parameter; smaller is more skewed", ge=1e-3, le=1e6)
    test_share: Real = setting(0.2, "held out if the data has no test set", gt=0, lt=1)
    epochs: Int = setting(3, "over its shard, by each client in each round", ge=1, le=1000)
    batch_size: Count = setting(32, "of SGD")
    learning_rate: Positive = setting(0.6, "of SGD")
    cycles_per_flop: Positive = setting(1.0, "turns the model's counted operations into cycles")
    trainer: str | None = setting(None, "file.py:Class that takes a client's training steps; plain SGD if unset")
    aggregator: str | None = setting(None, "file.py:Class that merges the updates; their weighted mean if unset")
    options: dict[str, Any] = setting({}, "handed to the trainer and the aggregator")
    over_air: bool = setting(False, "shards and models cross the slots' radio, beside the other UEs' streams")
    trusted_nodes: Nodes = setting([], "over_air: may train on a shard, as the macro station may")
    train_slots: Int = setting(0, "over_air: the evaluation begins at this slot, and a policy learns until then", ge=0)
    baselines: bool = setting(True, "over_air: play the built-in policies after the run")

    def check(self, scenario: "Scenario") -> None:
        if not self.over_air:
            return
        if not self.enabled:
            raise ValueError("federated.over_air needs federated.enabled")
        default = {name: field.default for name, field in Offloading.model_fields.items()}
        for given, what in (
            (scenario.tasks.enabled, "tasks.enabled"),
            (scenario.feedback.queued, 'feedback.delay = "capacity"'),
            (scenario.privileged, "a privileged learner"),
            (scenario.node.policy != "fifo", "node.policy"),
            (scenario.messages.bytes_per_slot, "messages.bytes_per_slot"),
            (scenario.grouping.checkpoint, "grouping.checkpoint"),
            (scenario.offloading.battery_j != default["battery_j"], "offloading.battery_j"),
        ):
            if given:
                raise ValueError(f"federated.over_air does not go with {what}")
