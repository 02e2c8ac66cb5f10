"""Each job beside its peer, in turns. A row is the median of the turns' ratios."""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path
from statistics import median

from edgebed.engines.processes import ONE_THREAD
from harness import run_rows

TURNS = 5
HERE = Path(__file__).absolute().parent
PEERS_PYTHON = HERE.parent / ".venv-peers" / "bin" / "python"


def rate(python, script, *arguments, one_core=False):
    def pin():
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    options = {"env": os.environ | ONE_THREAD, "preexec_fn": pin if one_core else None, "timeout": 600}
    done = subprocess.run([python, "-P", HERE / script, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return float(done.stdout.split()[-1])


def compare(ours, python, peer, unit, one_core=False):
    pairs = [
        (rate(sys.executable, "ours.py", *ours.split(), one_core=one_core), rate(python, *f"peers/{peer}".split()))
        for _ in range(TURNS)
    ]
    ratios, (mine, theirs) = sorted(one / other for one, other in pairs), map(median, zip(*pairs))
    spread = f"{ratios[0]:.3g} to {ratios[-1]:.3g}"
    print(f"{mine:,.0f} {unit} against {theirs:,.0f}: {median(ratios):.3g} times ({spread})", flush=True)


def processes(_):
    compare("recorded processes 3000", sys.executable, "zeromq.py", "slots/s")


def processes_64(_):
    compare("batched processes 600", sys.executable, "zeromq.py", "run-slots/s")


def inline(_):
    compare("recorded inline 20000", PEERS_PYTHON, "mobile.py", "slots/s")


def inline_64(_):
    compare("batched inline 1000", PEERS_PYTHON, "mobile.py", "run-slots/s", one_core=True)


def pettingzoo(_):
    compare("pettingzoo", PEERS_PYTHON, "mobile.py", "slots/s")


def worlds_64(_):
    compare("worlds", PEERS_PYTHON, "mobile.py", "world-slots/s", one_core=True)


def dqn(_):
    compare("dqn", sys.executable, "sb3.py", "steps/s")


def federated(_):
    for work, clients in product(("training", "idle"), (3, 15)):
        unit = f"rounds/s ({clients} clients; Flower's are {work})"
        compare(f"federated {clients}", PEERS_PYTHON, f"flower.py {clients} {work}", unit)


if __name__ == "__main__":
    run_rows([processes, processes_64, inline, inline_64, pettingzoo, worlds_64, dqn, federated])
