"""Turn a walk on the POWDER testbed into a trace, and compare the learners on it.

    python examples/powder.py FOLDER OUT

FOLDER holds november_walking.json and no_tx.json, from F. Mitchell, N. Patwari, A. Bhaskara and
S. K. Kasera, IEEE SECON 2023 (doi:10.5281/zenodo.7259895). One transmitter of 1 W was heard by
fixed receivers, so each UE here walks a different part of its track.
"""

import json
import sys
from pathlib import Path

import pandas as pd

import edgebed

UES = 4
TRANSMITTER_DBM, NOISE_DBM = 30, -100


def levels(path):
    samples = json.loads(path.read_text())
    rows = [(time, node, level) for time, sample in samples.items() for level, _, _, node in sample["rx_data"]]
    return pd.DataFrame(rows, columns=["time", "node", "level_db"]).astype({"time": "datetime64[s]"})


def trace(folder):
    """Levels are uncalibrated, so each counts as an SNR above its receiver's own floor."""
    walk = levels(folder / "november_walking.json")
    floor_db = levels(folder / "no_tx.json").groupby("node")["level_db"].median()
    walk["gain_db"] = walk["level_db"] - walk["node"].map(floor_db) + NOISE_DBM - TRANSMITTER_DBM
    walk = walk.dropna()  # receivers whose floor was not measured
    walk["ue"] = (walk["time"].rank(method="dense").astype(int) - 1) * UES // walk["time"].nunique()
    walk["time"] = (walk["time"] - walk.groupby("ue")["time"].transform("min")).dt.total_seconds()
    return walk[walk["time"] <= walk.groupby("ue")["time"].max().min()][["time", "ue", "node", "gain_db"]]


if __name__ == "__main__":
    folder, out = map(Path, sys.argv[1:])
    out.mkdir(parents=True, exist_ok=True)
    trace(folder).to_csv(out / "powder.csv", index=False)
    settings = {"channel.backend": "trace", "channel.trace_file": out / "powder.csv", "channel.trace_fading": True}
    learners = {"grouping.learner": ["random", "strongest", "no-regret", "fictitious", "courteous"]}
    results = edgebed.sweep("paper-grouping", learners, overrides=settings, seeds=10, out=out)
    print(results.groupby("grouping.learner", sort=False)["grouping.oracle_share"].mean().round(3).to_string())
