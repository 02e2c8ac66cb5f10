"""The situations in which `edgebed check` tries a task policy."""

from typing import Any

SMALL = {"slots": 120, "network.ues": 4, "network.nodes": 6, "tasks.rate_per_s": 4, "tasks.baselines": []}
SITUATIONS: dict[str, dict[str, Any]] = {
    "the scenario tasks": {},
    "one link at a time, at a fixed rate": {
        "grouping.group_size": 1,
        "channel.link": "fixed",
        "channel.fixed_bps": 1e7,
    },
    "only the macro station": {"network.nodes": 0},
    "overload": {"slots": 40, "tasks.rate_per_s": 40},
    "no pilots, and late and lost feedback": {"feedback": {"pilots": False, "delay": "exponential", "loss": 0.2}},
    "candidates that change": {
        "network.speed_mps": 100,
        "network.nodes": 12,
        "network.mean_present_slots": 40,
        "network.mean_absent_slots": 10,
    },
    "no node in reach": {"network.nodes": 0, "faults": [{"kind": "kill", "role": "macro", "slot": 30}]},
    "a dead node and a restarted UE": {
        "faults": [{"kind": "kill", "role": "node-0", "slot": 30}, {"kind": "restart", "role": "ue-1", "slot": 60}]
    },
}
