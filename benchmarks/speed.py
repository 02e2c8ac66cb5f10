"""Each job beside its peer, in turns. A row is the median of the turns' ratios."""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path
from statistics import median

from edgebed.engines.processes import ONE_THREAD
from edgebed_ue.learners import BUILT_IN
from harness import run_rows

TURNS = int(os.environ.get("TURNS", 3))
HERE = Path(__file__).absolute().parent
EXAMPLES = HERE.parent / "examples"
PEERS_PYTHON = HERE.parent / ".venv-peers" / "bin" / "python"


def rate(python, script, *arguments, one_core=False):
    def pin():
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    options = {"env": os.environ | ONE_THREAD, "preexec_fn": pin if one_core else None, "timeout": 600}
    done = subprocess.run([python, "-P", HERE / script, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return float(done.stdout.split()[-1])


def compare(jobs, python, peer, unit, one_core=False):
    """In each turn, the peer is timed once and then each of our jobs."""
    peers, ours = [], {job: [] for job in jobs}
    for _ in range(TURNS):
        peers.append(rate(python, *f"peers/{peer}".split()))
        for job, rates in ours.items():
            rates.append(rate(sys.executable, "ours.py", *job.split(), one_core=one_core))
    for job, rates in ours.items():
        ratios = sorted(one / other for one, other in zip(rates, peers))
        ratio = f"{median(ratios):.3g} times ({ratios[0]:.3g} to {ratios[-1]:.3g})"
        print(f"{job}: {median(rates):,.0f} {unit} against {median(peers):,.0f}: {ratio}", flush=True)


def processes(_):
    compare(["recorded processes 2000", "batched processes 400"], sys.executable, "zeromq.py", "run-slots/s")


def inline(_):
    learners = ["no-regret", "fictitious", f"{EXAMPLES}/learner.py:Greedy"]
    jobs = [*(f"recorded inline 5000 {learner}" for learner in learners), "tasks", "pettingzoo"]
    compare(jobs, PEERS_PYTHON, "mobile.py", "slots/s")


def inline_64(_):
    learners = [*BUILT_IN, f"{EXAMPLES}/batched_learner.py:Smooth"]
    jobs = [*(f"batched inline 400 {learner}" for learner in learners), "worlds"]
    compare(jobs, PEERS_PYTHON, "mobile.py", "run-slots/s", one_core=True)


def dqn(_):
    compare(["dqn"], sys.executable, "sb3.py", "steps/s")


def federated(_):
    for work, clients in product(("training", "idle"), (3, 15)):
        unit = f"rounds/s ({clients} clients; Flower's are {work})"
        compare([f"federated {clients}"], PEERS_PYTHON, f"flower.py {clients} {work}", unit)


if __name__ == "__main__":
    run_rows([processes, inline, inline_64, dqn, federated])
