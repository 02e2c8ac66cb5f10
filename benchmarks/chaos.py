"""Short runs whose processes are killed and frozen at random, and the decoder under a fuzzer."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

import edgebed
from harness import EDGEBED, run_rows, sets

RUNS, AT_ONCE, HANG_S = 200, 4, 120
SETTINGS = {
    "slots": 1000,
    "network": {"ues": 4, "nodes": 5},
    "offloading": {"policy": "exact", "eval_episodes": 5},
    "clock": {"silence_s": 1.5, "reply_s": 10, "rejoin_s": 0.5, "join_s": 20},
}


def living(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def disturbed_run(folder, rng):
    """What became of it. A word in capitals is a fault of ours."""
    delay = {"feedback.delay": rng.choice(["none", "exponential", "capacity"])}
    arguments = [EDGEBED, "run", f"--out={folder}", *sets(SETTINGS | delay)]
    launcher = psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    sign = folder / rng.choice(["summary.json", *["slots.parquet/00000001.parquet"] * 4])  # some are hit as they start
    while not sign.exists() and launcher.poll() is None:
        time.sleep(0.01)
    job, family = json.loads((folder / "processes.json").read_text()), launcher.children(recursive=True)
    for _ in range(rng.randint(1, 4)):
        time.sleep(rng.random() / 2)
        victim = rng.choice([launcher, *family])
        with suppress(psutil.NoSuchProcess):
            victim.send_signal(number := rng.choice([signal.SIGKILL, signal.SIGSTOP]))
            if number == signal.SIGSTOP and (victim is launcher or rng.random() < 0.5):
                time.sleep(2 * rng.random())
                victim.resume()
    try:
        errors = launcher.communicate(timeout=HANG_S)[1]
    except subprocess.TimeoutExpired:
        launcher.kill()
        return "HUNG"
    deadline = time.monotonic() + 15
    while any(map(living, family)) or Path(job["endpoint"].removeprefix("ipc://")).exists():
        if time.monotonic() > deadline:
            return "LEFT SOMETHING BEHIND"
        time.sleep(0.1)
    done = edgebed.load_run(folder)
    tables = done.slots, done.links, done.rounds
    if len(tables[0]) != 4 * done.summary["slots"]:
        return "TORN"
    return f"TRACEBACK {errors}" if "Traceback" in errors else done.summary["status"]


def kills(out):
    with ThreadPoolExecutor(AT_ONCE) as threads:
        endings = Counter(threads.map(lambda at: disturbed_run(out / str(at), random.Random(at)), range(RUNS)))
    for ending, count in endings.most_common():
        print(count, ending)


def decoder(out):
    """A minute of atheris. Any error but `Malformed` stops it with the input."""
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "atheris"], check=True)
    import atheris
    import numpy as np

    from edgebed_core.wire import codec, messages

    def one_input(data):
        with suppress(codec.Malformed):
            codec.encode(codec.decode(data))

    row = np.ones(2)
    for message in (
        messages.Hello("ue-0", 1, 0),
        messages.Tick(1, messages.Scan(row, row), (messages.Feedback(row, row, row, row, row),)),
        messages.Decide(1, "eval", 0, 0, (messages.Status(1, True, 1.0, 1.0, 1.0, 1.0, 1.0), None)),
        messages.Serve(1, 0, (messages.Job(0, 1.0, 1, 1.0, 1, b"x"),), True, b""),
    ):
        (out / type(message).__name__).write_bytes(codec.encode(message))
    (out / ".words").write_text("".join(f'"\\x{0xA0 + len(kind):x}{kind}"\n' for kind in codec.KINDS))
    atheris.instrument_func(codec.decode)
    os.chdir(out)
    # Parsing is native code and gives no coverage, so the valid messages are kept as the base for mutation.
    options = [".", "-max_total_time=60", "-dict=.words", "-keep_seed=1", "-entropic=0"]
    atheris.Setup([sys.argv[0], *options], atheris.instrument_func(one_input))
    atheris.Fuzz()


if __name__ == "__main__":
    run_rows([kills, decoder])
