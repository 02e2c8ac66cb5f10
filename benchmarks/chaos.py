"""Short runs whose processes are killed and frozen at random, and the decoder under a fuzzer."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from pathlib import Path

import psutil

import edgebed
from harness import EDGEBED, run_rows, sets

RUNS, AT_ONCE, HANG_S = int(os.environ.get("RUNS", 1000)), 8, 180
SMALL = {
    "slots": 300,
    "network": {"ues": 4, "nodes": 5},
    "clock": {"silence_s": 1.5, "reply_s": 10, "rejoin_s": 0.5, "join_s": 60},
}
ROUNDS = {"offloading": {"policy": "exact", "eval_episodes": 2}}
KINDS = {  # the scenario and its settings
    "both jobs": ("default", ROUNDS),
    "queues": ("default", ROUNDS | {"feedback.delay": "capacity"}),
    "messages": ("cooperative", {"feedback.delay": "exponential"}),
    "tasks": ("tasks", {}),
    "cluster": ("cooperative", {}),
}


def living(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def disturb(launcher, family, rng):
    for _ in range(rng.randint(1, 4)):
        victim = rng.choice([launcher, *family])
        with suppress(psutil.NoSuchProcess):
            victim.send_signal(number := rng.choice([signal.SIGKILL, signal.SIGSTOP]))
            if number == signal.SIGSTOP and (victim is launcher or rng.random() < 0.5):
                time.sleep(2 * rng.random())
                victim.resume()
        time.sleep(rng.random() / 2)


def disturbed_run(folder, kind, rng, cluster=None):
    """What became of it. A word in capitals is a fault of ours."""
    scenario, settings = KINDS[kind]
    arguments = [EDGEBED, "run", scenario, f"--out={folder}", *sets(SMALL | settings)]
    if cluster:
        arguments.append(f"--cluster={cluster.scheduler_address}")
    launcher = psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    sign = folder / rng.choice(["summary.json", *["messages"] * 4])  # some are hit as they start
    while not sign.exists() and launcher.poll() is None:
        time.sleep(0.02)
    if launcher.returncode:
        return f"DID NOT START {launcher.communicate()[1]}"
    endpoint, family = json.loads((folder / "processes.json").read_text())["endpoint"], launcher.children(True)
    for worker in cluster.workers.values() if cluster else ():
        family += psutil.Process(worker.pid).children(True)
    disturb(launcher, family, rng)
    try:
        errors = launcher.communicate(timeout=HANG_S)[1]
    except subprocess.TimeoutExpired:
        launcher.kill()
        return f"HUNG {folder.name}"
    deadline = time.monotonic() + 60
    while any(map(living, family)) or Path(endpoint.removeprefix("ipc://")).exists():
        if time.monotonic() > deadline:
            return f"LEFT SOMETHING BEHIND {folder.name} {[each.cmdline() for each in family if living(each)]}"
        time.sleep(0.1)
    done = edgebed.load_run(folder)
    rows = {path.stem: len(done.table(path.stem)) for path in folder.glob("*.parquet")}
    if done.summary["grouping"] and rows["slots"] != 4 * done.summary["slots"]:
        return f"TORN {folder.name}"
    shutil.rmtree(folder)
    return f"TRACEBACK {errors}" if "Traceback" in errors else done.summary["status"]


def kills(out):
    """$RUNS sets their number. The cluster is Dask's, on loopback, and has one run at a time."""
    from distributed import LocalCluster

    def one(number):
        rng = random.Random(number)
        (kind,) = rng.choices(list(KINDS), [5, 4, 5, 5, 1])
        with its_turn if kind == "cluster" else nullcontext():
            ending = disturbed_run(out / str(number), kind, rng, cluster if kind == "cluster" else None)
        print(number, kind, ending, file=sys.stderr, flush=True)
        return kind, ending

    its_turn = threading.Lock()
    cluster = LocalCluster(n_workers=2, threads_per_worker=4, host="127.0.0.1", dashboard_address=None)
    with cluster, ThreadPoolExecutor(AT_ONCE) as threads:
        endings = Counter(threads.map(one, range(RUNS)))
    for (kind, ending), count in sorted(endings.items()):
        print(count, kind, ending)


def decoder(out):
    """A minute of atheris. Any error but `Malformed` stops it with the input."""
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "atheris"], check=True)
    import atheris
    import numpy as np

    from edgebed_core.grouping.messages import Transmit
    from edgebed_core.messages import Logged, objects
    from edgebed_core.wire import codec, frames
    from edgebed_core.wire.packing import pack, unpack

    def one_input(data):
        with suppress(codec.Malformed):
            frame = codec.decode(data)
            codec.encode(frame)
            for packed in getattr(frame, "outbox", ()):
                unpack([packed])

    row = np.zeros(2, int)
    messages = Transmit(row, row, np.ones((2, 5, 1))), Logged(row, row, objects(["a", "b"]), row)
    for frame in (frames.Hello("ue-0", 1, 0), frames.Reply(1, tuple(pack(each)[0] for each in messages))):
        (out / type(frame).__name__).write_bytes(codec.encode(frame))
    (out / ".words").write_text("".join(f'"\\x{0xA0 + len(kind):x}{kind}"\n' for kind in codec.KINDS))
    atheris.instrument_func(codec.decode)
    atheris.instrument_func(unpack)
    os.chdir(out)
    # Parsing is native code and gives no coverage, so the valid messages are kept as the base for mutation.
    options = [".", "-max_total_time=60", "-dict=.words", "-keep_seed=1", "-entropic=0"]
    atheris.Setup([sys.argv[0], *options], atheris.instrument_func(one_input))
    atheris.Fuzz()


if __name__ == "__main__":
    run_rows([kills, decoder])
