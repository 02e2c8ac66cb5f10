"""Locality: a UE's actions follow from its own settings and messages. Independence: not from the controller."""

import json
import math
import os
import signal
import sys
import tempfile
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from edgebed.audit.claim import Claim, claim
from edgebed.audit.records import Columns, Records
from edgebed.engines.inline_crew import InlineCrew
from edgebed.engines.processes import cores, start_python
from edgebed.runs.folder import Run
from edgebed_channel.faults import Faults
from edgebed_channel.radios import open_radio
from edgebed_channel.slots.air import Air
from edgebed_core.plugins import plugin_file
from edgebed_core.settings import ue_settings
from edgebed_core.wire import codec

SHOWN = 20  # culprits named in the evidence; the JSON has them all


def locality(run: Run, records: Records) -> Claim:
    scenario, tick_bytes = run.scenario, 0
    outputs: dict[int, Any] = {}
    with tempfile.TemporaryDirectory(prefix="edgebed-audit-") as folder:
        for ue in range(scenario.network.ues):
            settings = ue_settings(scenario, [scenario.seed], ue).model_copy(update={"client": None})
            frames = [codec.encode(tick) for tick in records.messages(ue)]
            tick_bytes += sum(map(len, frames))
            journal = [settings.model_dump_json(), frames, math.ceil(scenario.clock.reply_s)]
            Path(folder, f"{ue}.in").write_bytes(msgpack.packb(journal))
        with start_python("edgebed.audit.replay", stdout=2) as replayer:
            try:
                replayer.communicate(json.dumps({"folder": folder, "path": sys.path, "at_once": cores()}) + "\n")
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(replayer.pid, signal.SIGKILL)
        for ue in range(scenario.network.ues):
            path = Path(folder, f"{ue}.out")
            outputs[ue] = msgpack.unpackb(path.read_bytes()) if path.exists() else [b"", "it crashed or hung", []]

    written = {what for _, _, seen in outputs.values() for _, way, what in seen if way == "write"}
    own_code = {os.path.realpath(file) for name in scenario.grouping.learners if (file := plugin_file(name))}
    culprits, loaded = {}, set()
    for ue, (levels, error, seen) in outputs.items():
        problems = []
        for phase, way, what in (each for each in seen if each[1] != "write" and each[2] not in own_code):
            if way == "use" or phase == "slots" or what in written or Path(what).is_relative_to(run.path.resolve()):
                problems.append(f"it {way}s {what}")
            else:
                loaded.add(what)
        problems = [*problems[:2], *filter(None, [_difference(records.of(ue)[0], levels, error)])]
        if problems:
            culprits[f"ue-{ue}"] = f"{scenario.learner_of(ue).rpartition('/')[2]}: {'; '.join(problems)}"
    figures = {"culprits": culprits, "tick_bytes": tick_bytes}
    if culprits:
        return claim("fail", *[f"{name}, {why}" for name, why in culprits.items()][:SHOWN], **figures)
    count = int(records.ticks["answered"].sum())
    evidence = [f"{len(outputs)} UEs, each replayed alone in a fresh process, repeated all {count:,} of their actions"]
    return claim("pass", *evidence, *(f"read once, at the start: {path}" for path in sorted(loaded)[:SHOWN]), **figures)


def _difference(ticks: Columns, levels: bytes, error: str | None) -> str | None:
    if not len(ticks["slot"]):
        return error
    replayed = np.frombuffer(levels, np.uint8).reshape(-1, ticks["level"].shape[1])
    done = len(replayed)
    differs = (replayed != ticks["level"][:done]).any(1) & ticks["answered"][:done]
    if differs.any():
        return f"alone, it acts differently, first in slot {ticks['slot'][differs.argmax()]}"
    return f"alone, it fails ({error})" if ticks["answered"][done:].any() else None


def independence(run: Run, records: Records, local: bool) -> Claim:
    scenario, summary = run.scenario, run.summary
    if not scenario.offloading.enabled:
        return claim("pass", "this run had no controller")
    if not local:
        return claim("unchecked", "it rests on locality")
    replayed = "the replays gave the UEs nothing from the controller, and their actions were the same"
    accidents = [each for each in summary["missing"] if each not in summary["faults"] and each["role"] != "controller"]
    if accidents or summary["dropped"] or scenario.channel.backend not in ("emulator", "trace"):
        return claim(
            "pass", replayed, "no second run was made: this radio, or what went wrong here, cannot be repeated"
        )
    ticks = records.ticks
    starts = ticks["slot"].searchsorted(np.arange(summary["slots"] + 1)).tolist()
    with closing(open_radio(scenario, [scenario.seed])) as radio:
        air = Air(radio, InlineCrew(scenario, [scenario.seed]), Faults(scenario))
        for slot, (start, end) in enumerate(pairwise(starts)):
            air.play()
            decided = air.rows.pop().decided[ticks["ue"][start:end]]
            if decided.tobytes() != ticks["level"][start:end].tobytes():
                return claim("fail", f"run again with the controller dead, the UEs decide differently in slot {slot}")
    return claim(
        "pass",
        replayed,
        f"run again with the controller dead from the start, all {len(ticks['slot']):,} decisions were the same",
    )
