"""Each table of a scenario file, with its defaults, limits and the comments that `edgebed scenario` prints."""

from math import comb
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from edgebed_core.scenario.base import (
    BACKENDS,
    LEARNERS,
    MAX_ENTITIES,
    POLICIES,
    Decibels,
    Int,
    NonNegative,
    OneOrMore,
    Positive,
    Probability,
    Real,
    Section,
    Word,
    part_name,
    setting,
)

LearnerName = Annotated[str, part_name(LEARNERS, "learners")]
Count = Annotated[Int, Field(ge=1)]
Positives = Annotated[list[Positive], OneOrMore, Field(min_length=1, max_length=MAX_ENTITIES)]


class Visit(Section):
    ue: Int = Field(ge=0)
    join: Int = Field(0, ge=0)
    leave: Count | None = None


class Network(Section):
    ues: Int = setting(15, "number of UEs", ge=1, le=MAX_ENTITIES)
    nodes: Int = setting(25, "edge nodes, numbered from 0; the macro station comes after them", ge=0, le=MAX_ENTITIES)
    counts: Annotated[Literal["exact", "poisson"], Word] = setting("exact", "poisson: ues and nodes are means")
    area_m: Real = setting(500.0, "side of the square", ge=1, le=1e6)
    node_file: str | None = setting(None, "table of node positions, in metres or latitude and longitude")
    ue_file: str | None = setting(None, "table of UE positions")
    speed_mps: Real = setting(0.0, "UEs walk between random waypoints at this speed", ge=0, le=200)
    scan_slots: Count = setting(20, "slots between two scans for candidates")
    mean_present_slots: Real | None = setting(None, "UEs leave at random, after this long on average", ge=1)
    mean_absent_slots: Real = setting(200.0, "and come back after this long on average", ge=1)
    visits: list[Visit] = setting([], "UEs present only for a time, e.g. [{ue = 3, join = 100, leave = 400}]")


class Channel(Section):
    backend: Annotated[str, part_name(BACKENDS, "radios")] = setting("emulator", f"{', '.join(BACKENDS)} or a plug-in")
    fading: Annotated[Literal["rayleigh", "rician", "none"], Word] = setting("rayleigh", "rayleigh, rician or none")
    rician_k: NonNegative = setting(4.0, "linear")
    correlation: Real = setting(0.0, "of the complex gain from one slot to the next, for UEs at rest", ge=-1, le=1)
    path_loss: Annotated[Literal["power-law", "uma", "umi"], Word] = setting("power-law", "or TR 38.901's uma, umi")
    gain_at_1m_db: Decibels = setting(-30.0, "power law")
    path_loss_exponent: Real = setting(3.5, "power law", ge=0, le=10)
    line_of_sight: Annotated[Literal["random", "always", "never"], Word] = setting(
        "random", "uma, umi: random, always or never"
    )
    node_height_m: Real | None = setting(None, "uma, umi: 25 and 10 if unset", gt=1, le=200)
    ue_height_m: Real = setting(1.5, "uma, umi", ge=1.5, le=13)
    carrier_hz: Real = setting(5e9, "for uma, umi and the Doppler shift", ge=1e6, le=1e11)
    shadowing_db: Real = setting(0.0, "log-normal, drawn once for each UE and node", ge=0, le=30)
    noise_dbm: Decibels = setting(-100.0, "on each link")
    bandwidth_hz: Positive = setting(1e5, "of each band")
    bands: Int = setting(1, "at each node", ge=1, le=16)
    trace_file: str | None = setting(None, "trace: CSV or Parquet with time, ue, node, gain_db; or a links.parquet")
    trace_fading: bool = setting(False, "trace: put the fading above on top of the measured gains")
    trace_max_gap_s: Positive | None = setting(None, "trace: how long a sample holds; 3 median intervals if unset")
    endpoint: str | None = setting(None, "remote: the program's address; gnuradio: where your flowgraph takes samples")
    return_endpoint: str | None = setting(None, "gnuradio: where your flowgraph returns samples")
    gnuradio_python: str = setting("/usr/bin/python3", "gnuradio: an interpreter that can import it")
    options: dict[str, Any] = setting({}, "handed to a plug-in or remote backend")

    @property
    def noise_w(self) -> float:
        return 10 ** (self.noise_dbm / 10 - 3)

    @model_validator(mode="after")
    def _has_its_source(self) -> Self:
        if (self.backend == "trace") != (self.trace_file is not None) and self.backend in BACKENDS:
            raise ValueError('backend = "trace" and trace_file go together')
        if self.backend == "remote" and not self.endpoint:
            raise ValueError('backend = "remote" needs endpoint')
        if self.backend == "gnuradio" and bool(self.endpoint) != bool(self.return_endpoint):
            raise ValueError("your own flowgraph needs both endpoint and return_endpoint")
        return self


class Grouping(Section):
    enabled: bool = setting(True, "UEs stream work to groups of nodes")
    learner: LearnerName | Annotated[list[LearnerName], Field(min_length=1)] = setting(
        "no-regret", "a name or file.py:Class; a list is repeated over the UEs"
    )
    candidates: Int = setting(5, "strongest nodes that a UE considers", ge=1, le=64)
    group_size: Count | Annotated[Literal["auto"], Word] = setting(2, 'nodes that a UE uses at once, or "auto"')
    power_levels: Int = setting(4, "steps in the power budget", ge=1, le=64)
    max_power_w: Positive = setting(0.1, "a UE's budget over all its links")
    pilot_power_w: Positive = setting(1e-3, "on unused links; costs nothing and disturbs nobody")
    sensitivity_dbm: Decibels = setting(-120.0, "a node heard below this at full power is no candidate")
    slot_s: Real = setting(0.5, "length of a slot", ge=1e-6, le=3600)
    transmit_s: Positive = setting(0.3, "time on the air in each slot")
    cycles_per_bit: Positive = setting(1900.0, "kappa")
    cycle_weight: NonNegative = setting(2e-6, "lambda 1: utility of a CPU cycle")
    energy_weight: NonNegative = setting(600.0, "lambda 2: cost of a joule")
    exploration_players: Count | Annotated[Literal["all"], Word] = setting(
        3, 'exploration falls as t^(-1/this); "all" is the number of UEs'
    )
    exploration_scale: NonNegative = setting(1.0, "c epsilon")
    inertia: Probability | None = setting(None, "eta; 1/ues if unset")
    learning_offset: Positive = setting(0.01, "C nu")
    learning_exponent: Real = setting(0.9, "rho nu", gt=0, le=1)
    regret_weight: Real = setting(0.91, "alpha: weight of the newest regret", gt=0, le=1)
    options: dict[str, Any] = setting({}, "handed to a plug-in learner")

    @property
    def learners(self) -> list[str]:
        return [self.learner] if isinstance(self.learner, str) else self.learner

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


class Feedback(Section):
    delay: Annotated[Literal["none", "exponential", "capacity"], Word] = setting(
        "none", "none, exponential (sampled) or capacity (a queue at each node)"
    )
    mean_slots: NonNegative = setting(3.0, "exponential: the mean before the cut")
    max_slots: Int = setting(10, "the longest delay; a queue holds this many slots of waiting work", ge=0, le=1000)
    capacity_hz: Positive = setting(1.5e9, "capacity: CPU cycles a second at each node")
    loss: Probability = setting(0.0, "chance that a feedback never arrives")


class Offloading(Section):
    enabled: bool = setting(True, "the first UEs also take part in federated rounds")
    policy: Annotated[str, part_name(POLICIES, "policies")] = setting("dqn", f"{', '.join(POLICIES)} or a plug-in")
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
    learning_rate: Real = setting(1e-3, "of Adam", gt=0, le=1)
    batch_size: Int = setting(64, "transitions in an update", ge=1, le=4096)
    discount: Real = setting(0.9, "dqn only; dqn-shared plans to the episode's end", ge=0, lt=1)
    options: dict[str, Any] = setting({}, "handed to a plug-in policy")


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


class Clock(Section):
    mode: Annotated[Literal["lockstep", "real-time"], Word] = setting(
        "lockstep", "lockstep waits for everyone; real-time gives each slot grouping.slot_s"
    )
    join_s: Real = setting(120.0, "for every role to join at the start", gt=0, le=86_400)
    silence_s: Real = setting(5.0, "a role without a heartbeat for this long is missing", ge=0.5, le=3600)
    reply_s: Real = setting(120.0, "a living role that owes a reply for this long is given up", gt=0, le=86_400)
    radio_s: Real = setting(10.0, "a radio that does not answer in this time ends the run", gt=0, le=3600)
    rejoin_s: Real = setting(10.0, "rounds wait at least this long for a lost controller", ge=0, le=86_400)


class Record(Section):
    links: bool = setting(True, "keep links.parquet and the messages that an audit replays")


class Fault(Section):
    kind: Annotated[Literal["kill", "freeze", "restart", "cut-off", "drop", "delay"], Word]
    role: Annotated[str, Word]
    slot: Int = Field(ge=0)
    slots: Count | None = None
    probability: Probability = 0.5
    delay_slots: Int = Field(3, ge=1, le=1000)
