"""Grouping gives the tables that release 0.1.0 gave, to nine digits.

`python test_golden.py`, with that release installed, wrote `golden/slots.parquet`.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import edgebed

GOLDEN = Path(__file__).parent / "golden" / "slots.parquet"
COLUMNS = ["slot", "ue", "utility", "energy_j", "oracle_utility"]
SMALL = {"seed": 5, "slots": 70, "network.ues": 4, "network.nodes": 6, "offloading.enabled": False}
EXAMPLE = f"{Path(__file__).parents[2]}/examples/learner.py:Greedy"
MIXED = ["no-regret", "fictitious", "queued-no-regret", "courteous"]

LATE = {"feedback.delay": "exponential", "feedback.loss": 0.2}
CAPACITY = {"feedback.delay": "capacity", "feedback.capacity_hz": 3e8}
BANDS = {"channel.bands": 2, "grouping.group_size": "auto", "grouping.candidates": 3, "grouping.power_levels": 3}
MOVING = {"network.speed_mps": 40, "network.scan_slots": 5, "grouping.candidates": 3}
SPARSE = {"network.area_m": 3000, "network.speed_mps": 100, "network.scan_slots": 5}
PRESENCE = {"network.mean_present_slots": 20, "network.mean_absent_slots": 5}


def faults(kind, **more):
    return {
        "faults": [
            {"kind": kind, "role": "ue-1", "slot": 15, **more},
            {"kind": kind, "role": "node-2", "slot": 30, **more},
        ]
    }


CASES = {
    "no-regret": ("no-regret", {"slots": 300}),
    "better-response": ("better-response", {}),
    "queued-no-regret": ("queued-no-regret", LATE),
    "random": ("random", BANDS),
    "strongest": ("strongest", BANDS | MOVING),
    "fictitious": ("fictitious", {"channel.correlation": 0.95}),
    "courteous": ("courteous", {}),
    "full-csi": ("full-csi", {}),
    "q-learning": ("q-learning", {"network.ues": 2, "grouping.candidates": 2, "slots": 150}),
    "plug-in": (EXAMPLE, LATE),
    "late": (MIXED, LATE),
    "late-15": ("no-regret", LATE | {"network.ues": 15, "network.nodes": 25}),
    "capacity": (MIXED, CAPACITY),
    "bands": (MIXED, BANDS),
    "many-strategies": ("fictitious", {"channel.bands": 2, "grouping.group_size": 3, "grouping.power_levels": 6}),
    "rician": (MIXED, {"channel.fading": "rician", "channel.shadowing_db": 6}),
    "moving": (["no-regret", "better-response", "queued-no-regret", "random"], MOVING | LATE),
    "short-sets": (["no-regret", "strongest", "queued-no-regret", "random"], SPARSE),
    "presence": (MIXED, PRESENCE),
    "visits": (MIXED, {"network.visits": [{"ue": 0, "join": 10, "leave": 50}]}),
    "kill": (MIXED, faults("kill", slots=20)),
    "kill-for-good": (MIXED, faults("kill")),
    "freeze": (MIXED, faults("freeze", slots=20) | LATE),
    "restart": (MIXED, faults("restart") | CAPACITY),
    "cut-off": (MIXED, faults("cut-off", slots=20)),
    "drop": (MIXED, faults("drop", slots=30)),
    "delay": (MIXED, faults("delay", slots=30)),
}


def slots_of(case, out):
    learner, settings = CASES[case]
    settings = SMALL | {"grouping.learner": learner} | settings
    return edgebed.run(None, settings, engine="inline", out=out, report=False).slots[COLUMNS]


@pytest.mark.parametrize("case", CASES)
def test_the_slots_are_those_of_the_first_release(case, tmp_path):
    golden, slots = pd.read_parquet(GOLDEN, filters=[("case", "==", case)]), slots_of(case, tmp_path / "run")
    columns = list(COLUMNS)
    if CASES[case][1].get("feedback.delay") == "capacity":
        columns.remove("oracle_utility")  # that release's oracle ignored capacity
    for column in columns:
        np.testing.assert_allclose(slots[column], golden[column], rtol=1e-9, atol=1e-9, err_msg=column)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        tables = [slots_of(case, Path(folder, case)).assign(case=case) for case in CASES]
    pd.concat(tables).to_parquet(GOLDEN, index=False, compression="zstd", use_dictionary=["case", "ue", "energy_j"])
