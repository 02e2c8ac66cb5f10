"""Work out for a run folder of format 1 what later ones hold for the pages."""

from edgebed.runs.folder import Run

WINDOW = 100  # slots; its one snapshot is of the last ones


def fill_in(run: Run) -> None:
    """Only the open `run` changes, and not its folder."""
    summary, overview = run.summary, run.overview
    if summary["format"] != 1 or not (summary["grouping"] and summary["slots"]):
        return
    slots = {"from_slot": max(0, summary["slots"] - WINDOW), "to_slot": summary["slots"]}
    overview["snapshots"] = [
        slots | {"trails_m": [], "utility": None} | {key: overview[key] for key in ("ue_m", "links", "load_bps")}
    ]

    on_air = run.slots[run.slots["energy_j"] > 0]  # the slots that its fairness figures count
    means = on_air.groupby("ue")[["utility", "oracle_utility"]].mean().reindex(range(summary["ues"]))
    summary["grouping"] |= {
        "ue_utility": means["utility"].tolist(),
        "oracle_ue_utility": means["oracle_utility"].tolist(),
        "worst_ue": int(means["utility"].idxmin()) if means["utility"].count() else None,
    }
