"""The figures of docs/tasks.md, on seeds that nothing was tuned on."""

import time

import numpy as np
import pandas as pd

import edgebed
from harness import run_rows
from results import FIRST, show

ALONE = {"tasks.baselines": [], "record.links": False}
FIGURES = ["miss_ratio", "mean_latency_s", "p95_latency_s", "energy_per_task_j"]
FIXED = ["local-only", "offload-only", "random", "greedy", "split"]


def policies(out, scenario, names, settings=(), seeds=10):
    rows = [
        figures(out, scenario, dict(settings) | {"tasks.policy": name, "seed": seed})
        for name in names
        for seed in range(FIRST, FIRST + seeds)
    ]
    show(pd.DataFrame(rows).groupby("policy", sort=False)[FIGURES].mean())


def figures(out, scenario, settings):
    done = edgebed.run(scenario, ALONE | settings, engine="inline", out=out, overwrite=True, report=False)
    return done.summary["tasks"]


def tasks(out):
    policies(out, "tasks", [*FIXED, "group"], {"slots": 1000})


def tang_wong(out):
    policies(out, "tang-wong", ["local-only", "random", "greedy", "split"], {"slots": 1000})


def heavy(out):
    policies(out, "tang-wong", ["random", "greedy", "split"], {"slots": 600, "tasks.rate_per_s": 5})


def short_slots(out):
    short = {"slots": 8000, "grouping.slot_s": 0.01, "grouping.transmit_s": 0.01}
    policies(out, "tang-wong", ["local-only", "random"], short, seeds=3)


def dqn(out):
    """Trained once, then frozen on other layouts and arrivals."""
    began = time.process_time()
    figures(out / "trained", "tang-wong", {"tasks.policy": "dqn", "seed": 1, "slots": 3000})
    print(f"training took {time.process_time() - began:.0f} CPU-seconds")
    frozen = {"tasks.policy": "dqn", "tasks.checkpoint": out / "trained", "tasks.training": False, "slots": 1000}
    tested = [figures(out / "run", "tang-wong", frozen | {"seed": seed}) for seed in range(FIRST, FIRST + 10)]
    show(pd.DataFrame(tested)[FIGURES].agg(["mean", "max"]))


def closed_forms(out):
    """Poisson arrivals in continuous time, from a table. Each task takes 0.1 s of a CPU that is busy half the time."""
    rng, count = np.random.default_rng(FIRST), 100_000
    arrival_s = rng.exponential(0.2, count).cumsum()
    common = {"tasks.file": out / "tasks.parquet", "slots": int(arrival_s[-1] / 20) + 2, "network.nodes": 1}
    common |= {"grouping.slot_s": 20, "grouping.transmit_s": 20, "channel.fixed_bps": 1e12, "tasks.deadline_s": 100}
    common |= {"tasks.bits": 1e3, "tasks.cycles_per_bit": 1e5, "tasks.local_cpu_hz": 1e9, "tasks.node_cpu_hz": 1e9}
    # With so many UEs, one hardly ever has two tasks at the node.
    for name, policy, ues, expected_s in (("M/D/1", "local-only", 1, 0.15), ("sharing", "offload-only", 500, 0.2)):
        pd.DataFrame({"arrival_s": arrival_s, "ue": rng.integers(ues, size=count)}).to_parquet(out / "tasks.parquet")
        found = figures(out / "run", "tang-wong", common | {"tasks.policy": policy, "network.ues": ues})
        print(f"{name}: {found['mean_latency_s']:.4f} s, against {expected_s} s", flush=True)


if __name__ == "__main__":
    run_rows([tasks, tang_wong, heavy, short_slots, dqn, closed_forms])
