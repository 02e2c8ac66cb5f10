"""edgebed's side of each comparison, in a process of its own: ours.py NAME [ARGUMENT]... prints a rate."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import edgebed
from edgebed.engines.processes import run_processes
from edgebed.runs.claim import reserve

SEED = 9001


def recorded(engine, slots, learner="no-regret"):
    settings = {"seed": SEED, "slots": int(slots), "grouping.learner": learner}
    return edgebed.run("paper-grouping", settings, engine=engine, out=out, report=False).summary["slots_per_s"]


def batched(engine, slots, learner="no-regret"):
    settings = {"seed": SEED, "slots": int(slots), "grouping.learner": learner}
    scenario = "cooperative" if learner == "fair" else "paper-grouping"
    options = {"seeds": 64, "batch": 64, "workers": 1, "engine": engine, "out": out, "plots": False}
    speeds = edgebed.sweep(scenario, overrides=settings, **options).slots_per_s
    assert speeds.nunique() == 1, "the seeds did not share a batch"
    return 64 * speeds[0]


def tasks():
    settings = {"seed": SEED, "slots": 2000, "tasks.baselines": []}
    return edgebed.run("tang-wong", settings, engine="inline", out=out, report=False).summary["slots_per_s"]


def dqn():
    import torch

    torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports much of torch, which neither side is timed for
    began = time.perf_counter()
    done = edgebed.run("paper-offloading", {"seed": SEED}, engine="inline", out=out, report=False)
    return done.summary["offloading"]["rounds"] / (time.perf_counter() - began)


def federated(clients):
    """See `models.py` for what is trained."""
    x, y = np.random.default_rng(SEED).normal(size=(int(clients), 96)), np.arange(int(clients)) % 3
    np.savez(out / "data.npz", x=x, y=y, x_test=x[:1], y_test=y[:1])
    settings = {
        "network.ues": int(clients),
        "offloading": {"clients": int(clients), "rounds": 12_000 // int(clients), "policy": "local-only"},
        "federated": {
            "data_file": str(out / "data.npz"),
            "model": f"{Path(__file__).parent}/models.py:small",
            "epochs": 1,
        },
    }
    scenario, seen = edgebed.Scenario.load("federated", settings), {}
    with reserve(scenario, out, overwrite=False) as place:
        run_processes(scenario, [SEED], place, id, lambda _, done, total: seen.setdefault(done, time.perf_counter()))
    first, last = sorted(seen)[1], sorted(seen)[-2]  # neither the start nor the end of the processes
    return (last - first) / (seen[last] - seen[first])


def pettingzoo():
    from edgebed.envs import GroupingEnv

    env, rng = GroupingEnv(None, {"slots": 5000}), np.random.default_rng(SEED)
    env.reset(seed=SEED)
    began = time.perf_counter()
    while env.agents:
        env.step(dict(zip(env.agents, rng.integers(60, size=15).tolist())))
    return 5000 / (time.perf_counter() - began)


def worlds():
    from edgebed.envs import GroupingWorlds

    many, rng, over = GroupingWorlds(None, {"slots": 2000}, worlds=64), np.random.default_rng(SEED), False
    many.reset(seed=SEED)
    began = time.perf_counter()
    while not over:
        _, _, over, _ = many.step(rng.integers(60, size=(64, 15)))
    return 64 * 2000 / (time.perf_counter() - began)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        print(globals()[sys.argv[1]](*sys.argv[2:]))
