"""The time and memory of the commands, from the smallest job to the largest."""

import json
import os
import shutil
import time
from pathlib import Path
from statistics import median
from subprocess import DEVNULL, Popen, run

import numpy as np

import edgebed
from edgebed_controller.problem import Round
from edgebed_controller.solver import solve
from edgebed_core.offloading.messages import Decide, Status, from_rows
from edgebed_core.scenario.offloading import Offloading
from harness import EDGEBED, data, measured, run_rows, sets

SEED = {"seed": 9001}
FIRST_RELEASE = "3dbfd2e"


def grouping(out, engine, settings, weigh=True):
    arguments = ("run", "paper-grouping", f"--engine={engine}", f"--out={out}", "--overwrite", "--json")
    return measured(*arguments, *sets(SEED | settings), weigh=weigh)


def show(name, usage):
    print(f"{name}: {usage.seconds:.1f} s" + f", {usage.megabytes:,.0f} MB" * bool(usage.megabytes), flush=True)


def refusals(_):
    for arguments in (["--help"], ["run", "--set=network.uez=3"], ["run", "--set=network.nodes=1500"]):
        seconds = median(measured(*arguments, status=2 * (arguments[0] == "run")).seconds for _ in range(9))
        print(f"edgebed {' '.join(arguments)}: {seconds:.2f} s")


def default(out):
    began = time.time()
    with Popen([EDGEBED, "run", f"--out={out}/a", *sets(SEED)], stdout=DEVNULL, stderr=DEVNULL):
        summary = out / "a" / "summary.json"
        while not (summary.exists() and (first := json.loads(summary.read_text()))["slots"]):
            time.sleep(0.05)
        print(f"first slots on disk: {time.time() - began:.1f} s ({first['slots']} slots)")
    print(f"run, with its oracle and report: {time.time() - began:.1f} s")
    show("inline", measured("run", "--engine=inline", f"--out={out}/c", *sets(SEED)))
    show("grouping inline, of which the oracle is a part", grouping(out / "d", "inline", {}, False))
    show("report", measured("report", out / "a"))
    show("audit", measured("audit", out / "a"))


def first_release(out):
    """The default run of 0.1.0, on today's libraries, and then of this checkout."""
    run(["git", "archive", f"--output={out}/old.tar", FIRST_RELEASE], cwd=Path(__file__).parents[1], check=True)
    shutil.unpack_archive(out / "old.tar", out / "old")
    folders = [str(out / "old" / name) for name in (".", "core", "ue", "node", "channel", "controller")]
    for name, env in {"0.1.0": os.environ | {"PYTHONPATH": os.pathsep.join(folders)}, "now": None}.items():
        show(name, measured("run", f"--out={out}/{name}", *sets(SEED), weigh=True, env=env))


def ten_times(out):
    small = grouping(out, "inline", {})
    large = grouping(out, "inline", {"network": {"ues": 150, "nodes": 250, "area_m": 500 * 10**0.5}})
    show("15 UEs and 25 nodes", small), show("150 and 250", large)
    print(f"slot loop: {small.summary['slots_per_s'] / large.summary['slots_per_s']:.1f} times as long")


def many_processes(out):
    usage = grouping(out, "processes", {"slots": 300, "network": {"ues": 150, "nodes": 250, "area_m": 1581}})
    show(f"402 processes, 300 slots at {usage.summary['slots_per_s']:.0f} a second, {usage.summary['status']}", usage)


def long_run(out):
    for slots in (20_000, 200_000):
        show(f"{slots:,} slots inline", grouping(out, "inline", {"slots": slots}))


def melbourne(out):
    if folder := data("eua"):
        files = {"node_file": folder / "site-optus-melbCBD.csv", "ue_file": folder / "users-melbcbd-generated.csv"}
        show("125 sites, 816 users, 1,000 slots", grouping(out, "inline", {"slots": 1000, "network": files}))


def sweep(out):
    learners = "--vary=grouping.learner=no-regret,random,strongest,fictitious,courteous"
    show(
        "5 learners, 20 seeds", measured("sweep", "paper-grouping", learners, "--seeds=20", f"--out={out}", *sets(SEED))
    )


def trillion(out):
    game = {"grouping": {"learner": "fictitious", "candidates": 20, "group_size": 6, "power_levels": 16}}
    settings = SEED | game | {"channel.bands": 4, "slots": 500, "channel.correlation": 0.999}  # it plans in every slot
    for ues in (1, 15):
        done = edgebed.run("paper-grouping", settings | {"network.ues": ues}, engine="inline", out=out / str(ues))
        share, ms = done.summary["grouping"]["oracle_share"], 1000 / done.summary["slots_per_s"]
        print(f"{ues} UEs: {ms:.2f} ms a slot, {share:.1%} of the oracle")


def solver(_):
    rng = np.random.default_rng(9001)
    for objective in ("max", "sum"):
        for units in (8, 128, 256):
            settings = Offloading(clients=100, objective=objective, bandwidth_units=units, cpu_units=units)
            settings, times = settings.model_copy(update={"server_cpu_hz": 1.3e12}), []
            for _ in range(30):
                rates = 3.2e7 / units * rng.uniform(1, 14, 100)
                shared = {"receiver": 0, "battery_j": 1e7, "bits": 2e8, "cycles": 2e11}
                own = zip(range(100), rng.uniform(1e9, 3e9, 100), rates)
                rows = [shared | {"sender": at, "cpu_hz": hz, "unit_rate_bps": rate} for at, hz, rate in own]
                opening = {"phase": "eval", "episode": 0, "round": 0, "deadline_s": 2000.0, "server_up": True}
                messages = from_rows(Decide, [{"sender": 0, "receiver": 0, **opening}]), from_rows(Status, rows)
                began = time.perf_counter()
                solve(Round(settings, *messages))
                times.append(1000 * (time.perf_counter() - began))
            print(f"100 clients, {objective}, {units} units: median {median(times):.1f} ms, worst {max(times):.1f} ms")


if __name__ == "__main__":
    run_rows(
        [refusals, default, first_release, ten_times, many_processes, long_run, melbourne, sweep, trillion, solver]
    )
