"""What the learners and policies reach, on seeds that nothing was tuned on."""

import time

import numpy as np
import pandas as pd

import edgebed
from harness import run_rows

FIRST = 9001
FIGURES = ["oracle_share", "jain_index", "worst_ue_utility", "oracle_jain_index", "oracle_worst_ue_utility"]
DELAYED = {"feedback.delay": "exponential"}


def sweep(out, scenario, seeds, vary, settings=()):
    table = edgebed.sweep(
        scenario, vary, overrides={"seed": FIRST, **dict(settings)}, seeds=seeds, out=out, plots=False
    )
    assert set(table.status) == {"complete"}, table.error.dropna().iloc[0]
    return table.rename(columns=lambda name: name.partition(".")[2] or name)


def show(table):
    print(table.round(4).to_string(), flush=True)


def each_seed(out, scenario, settings, seeds=20):
    for seed in range(FIRST, FIRST + seeds):
        given = settings | {"seed": seed}
        yield edgebed.run(scenario, given, engine="inline", out=out / "run", overwrite=True, report=False)


def share(slots):
    return slots.utility.sum() / slots.oracle_utility.sum()


def learners(out):
    plain = ("random", "strongest", "q-learning", "better-response", "no-regret", "fictitious", "courteous")
    cases = {name: (name, {}) for name in plain} | {
        "no-regret, literal exploration": ("no-regret", {"grouping.exploration_players": "all"}),
        "queued-no-regret, delay": ("queued-no-regret", DELAYED),
        "fictitious, delay": ("fictitious", DELAYED),
        "fictitious, correlation": ("fictitious", {"channel.correlation": 0.95}),
        "courteous, 30 UEs": ("courteous", {"network.ues": 30}),
    }
    axis = [{"name": name, "grouping.learner": learner, **more} for name, (learner, more) in cases.items()]
    table = sweep(out, "paper-grouping", 20, {"case": axis}).groupby("case", sort=False)
    show(table[FIGURES].mean().assign(error=table.oracle_share.sem()))


def conditions(out):
    """The share of the oracle under each condition of a challenge."""
    settings = {"seed": FIRST}
    table = edgebed.challenge("fictitious", baseline="courteous", seeds=20, overrides=settings, out=out)
    shares = table.groupby(["condition", "grouping.learner"], sort=False)["grouping.oracle_share"]
    show(shares.agg(["mean", "sem"]).unstack())
    show(table.groupby("condition", sort=False)["grouping.oracle_unsettled_share"].mean())


def why_not(out):
    """Where a claim of the grouping paper does not hold, the experiment that our explanation implies."""

    def test(title, figure, settings, **vary):
        axes = {key.replace("__", "."): values for key, values in vary.items()}
        options = {"overrides": {"seed": FIRST} | settings, "seeds": 8, "out": out / title, "plots": False}
        table = edgebed.sweep("paper-grouping", axes, **options)
        print(f"{title}: {figure}")
        show(table.groupby(list(axes))[f"grouping.{figure}"].mean())

    sizes = [{"name": n, "network": {"nodes": n, "ues": n * 3 // 5, "area_m": 100 * n**0.5}} for n in (5, 25)]
    test("one density", "sum_utility", {}, size=sizes)
    pair = {"network.ues": 2, "network.nodes": 2, "grouping.candidates": 2}
    test("few joint strategies", "oracle_share", pair, grouping__learner=["no-regret", "q-learning"])
    keyed = {"grouping.learner": "keyed-no-regret"}
    test("keyed", "oracle_share", keyed, grouping__information_step_db=[5, 20, 300])
    test("exploration", "regret_share", {}, grouping__exploration_players=[2, 3])
    groups = {"slots": 100, "grouping": {"learner": "random", "candidates": 8, "power_levels": 7}, "network.nodes": 8}
    test("crowding", "oracle_sum_utility", groups, network__ues=[2, 5], grouping__group_size=[*range(1, 8)])
    queued = {"grouping.learner": "queued-no-regret", **DELAYED}
    test("short runs", "oracle_share", queued, slots=[200, 2000], feedback__mean_slots=[1, 6])


def early(out):
    runs = each_seed(out, "paper-grouping", {"grouping.learner": "fictitious", "slots": 60})
    print(f"slots 40 to 59: {np.mean([share(done.slots.query('slot >= 40')) for done in runs]):.1%}")


def group_size(out):
    sizes = {"grouping.group_size": [1, 2, 3, 4, "auto"]}
    show(
        sweep(out, "paper-grouping", 20, sizes, {"grouping.learner": "fictitious"})
        .groupby("group_size")
        .sum_utility.mean()
    )


def recovery(out):
    faults = [{"kind": "kill", "role": f"node-{node}", "slot": 1001} for node in range(5)]
    runs = each_seed(out, "paper-grouping", {"grouping.learner": "fictitious", "slots": 1101, "faults": faults})
    shares = [[share(done.slots.query(f"slot >= {first}")) for first in (1001, 1081)] for done in runs]
    show(pd.DataFrame(shares, columns=["all 100 slots", "their last 20"]).agg(["mean", "min"]))


def paper_dqn(out):
    show(sweep(out / "paper", "paper-offloading", 5, {}).filter(regex="delay_s|optimum_s|baselines"))
    show(sweep(out / "default", None, 10, {}, {"grouping.enabled": False}).filter(regex="delay_s|optimum_s|baselines"))


def dqn_sgd(out):
    """What the paper's DQN needs in order to learn with SGD."""
    printed = {"random_starts": False, "scaled_reward": False}
    cases = {
        "0.01": {"learning_rate": 0.01},
        "0.1": {"learning_rate": 0.1},
        "0.1, no random starts": {"learning_rate": 0.1, "random_starts": False},
        "0.1, the paper's reward": {"learning_rate": 0.1, "scaled_reward": False},
        "0.0001, neither departure": {"learning_rate": 1e-4, **printed},
    }
    axis = [{"name": name, "offloading": settings} for name, settings in cases.items()]
    table = sweep(out, "paper-offloading", 3, {"case": axis}, {"offloading.optimizer": "sgd"})
    show(table.pivot(index="case", columns="seed", values="delay_s"))


def batteries(out):
    for scenario in ("battery-3", "battery-50"):
        for policy in ("dqn-shared", "dqn"):
            began = time.perf_counter()
            table = sweep(out / scenario / policy, scenario, 5, {}, {"offloading.policy": policy})
            print(f"{scenario}, {policy}: five runs in {time.perf_counter() - began:.0f} s")
            ratios = {name: table.delay_s / table[name] for name in ("baselines_s.exact", "optimum_s")}
            show(pd.DataFrame({"delay_s": table.delay_s} | ratios).agg(["mean", "min", "max"]))


def federated(out):
    table = sweep(out, "federated", 5, {"federated.split": ["even", "skewed"]})
    show(table.groupby("split")[list(table.filter(regex="accuracy|time_to"))].agg(["mean", "min"]).T)


def federated_air(out):
    table = sweep(out, "federated-air", 10, {})
    times_s = table.filter(like="time_to_90_s.").rename(columns=lambda name: name.partition(".")[2])
    later_s = times_s.sub(times_s.dqn, axis=0)
    half_width_s = 2.262 * later_s.sem()  # Student's t for 10 seeds
    show(pd.DataFrame({"time_s": times_s.mean(), "more than dqn": later_s.mean(), "±": half_width_s}))
    show(table.accuracy.agg(["mean", "min"]))
    show(times_s[["local-only", "offload-only", "random"]].idxmin(axis=1).value_counts().rename_axis("best on"))
    show(times_s.round(1).join(table[["skipped", "late"]]))


if __name__ == "__main__":
    run_rows(
        [
            learners,
            conditions,
            why_not,
            early,
            group_size,
            recovery,
            paper_dqn,
            dqn_sgd,
            batteries,
            federated,
            federated_air,
        ]
    )
