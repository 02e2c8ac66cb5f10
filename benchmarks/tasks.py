"""The figures of docs/tasks.md, on seeds that nothing was tuned on."""

import time

import pandas as pd

import edgebed
from harness import run_rows
from results import FIRST, show, sweep

ALONE = {"tasks.baselines": [], "record.links": False}
FIGURES = ["miss_ratio", "mean_latency_s", "p95_latency_s", "energy_per_task_j"]
FIXED = ["local-only", "offload-only", "random", "greedy", "split"]


def policies(out, scenario, names, settings=(), seeds=10):
    table = sweep(out, scenario, seeds, {"tasks.policy": names}, ALONE | dict(settings))
    table = table.loc[:, ~table.columns.duplicated()]
    show(table.groupby("policy", sort=False)[FIGURES].mean())


def figures(out, scenario, settings):
    done = edgebed.run(scenario, ALONE | settings, engine="inline", out=out, overwrite=True, report=False)
    return done.summary["tasks"]


def tasks(out):
    policies(out, "tasks", [*FIXED, "group"])


def tang_wong(out):
    policies(out, "tang-wong", FIXED, {"slots": 1000})


def heavy(out):
    policies(out, "tang-wong", ["random", "greedy", "split"], {"slots": 1000, "tasks.rate_per_s": 5})


def short_slots(out):
    short = {"slots": 10_000, "grouping.slot_s": 0.01, "grouping.transmit_s": 0.01}
    policies(out, "tang-wong", ["local-only", "random"], short, seeds=3)


def dqn(out):
    """Trained once, then frozen on other layouts and arrivals."""
    began = time.process_time()
    figures(out / "trained", "tang-wong", {"tasks.policy": "dqn", "seed": 1, "slots": 4000})
    print(f"training took {time.process_time() - began:.0f} CPU-seconds")
    frozen = {"tasks.policy": "dqn", "tasks.checkpoint": out / "trained", "tasks.training": False, "slots": 1000}
    tested = [figures(out / "run", "tang-wong", frozen | {"seed": seed}) for seed in range(FIRST, FIRST + 10)]
    show(pd.DataFrame(tested)[FIGURES].agg(["mean", "max"]))


def closed_forms(out):
    """Every task takes 0.1 s of a CPU that is busy half of the time."""
    common = {"seed": FIRST, "tasks.bits": 1e3, "tasks.cycles_per_bit": 1e5, "tasks.deadline_s": 1e3}
    common |= {"grouping.slot_s": 0.004, "grouping.transmit_s": 0.004, "channel.fixed_bps": 1e12}
    local = {"tasks.policy": "local-only", "tasks.local_cpu_hz": 1e9, "tasks.rate_per_s": 5, "slots": 50_000}
    mean_s = figures(out, "tang-wong", common | local)["mean_latency_s"]
    print(f"M/D/1: {mean_s:.4f} s, against 0.15 s")
    # So many UEs that one hardly ever has two tasks at the node.
    shared = {"tasks.policy": "offload-only", "network.ues": 100, "network.nodes": 1, "tasks.rate_per_s": 0.05}
    shared |= {"tasks.node_cpu_hz": 1e9, "slots": 200_000}
    table = sweep(out / "shared", "tang-wong", 10, {}, ALONE | common | shared)
    print(f"processor sharing: {table.mean_latency_s.mean():.4f} s, against 0.2 s")


def speed(out):
    for _ in range(3):
        settings = {"tasks.baselines": [], "slots": 3000}
        done = edgebed.run("tang-wong", settings, engine="inline", out=out, overwrite=True, report=False)
        print(f"{done.summary['slots_per_s']:.0f} slots a second")


if __name__ == "__main__":
    run_rows([tasks, tang_wong, heavy, short_slots, dqn, closed_forms, speed])
