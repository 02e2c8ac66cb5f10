"""What `fair` reaches with `pricing` nodes, on seeds that nothing was tuned on."""

from pathlib import Path

from matplotlib.figure import Figure

from harness import run_rows
from results import FIGURES, show, sweep

ALLOWANCES = [0, 0.04, 0.1, 0.3, 1, 4]
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "allowance.svg"


def fair(out):
    cases = [{"name": f"{ues} UEs", "network.ues": ues} for ues in (15, 30)]
    cases += [case | {"name": f"{case['name']}, 30% lost", "messages.loss": 0.3} for case in cases]
    table = sweep(out, "cooperative", 20, {"case": cases}).groupby("case", sort=False)
    show(table[[*FIGURES, "sum_utility"]].mean().assign(lowest=table.worst_ue_utility.min()))


def allowance(out):
    """It also draws the manual's figure."""
    vary = {"messages.bytes_per_slot": ALLOWANCES}
    table = sweep(out, "cooperative", 10, vary, {"network.ues": 30, "slots": 2000}).groupby("bytes_per_slot")
    means = table[FIGURES].mean()
    show(means)
    figure = Figure((7, 2.6), layout="constrained")
    panels = {"Total (% of the oracle's)": 100 * means.oracle_share, "Jain's index": means.jain_index}
    for axes, (label, values), oracle in zip(figure.subplots(1, 2), panels.items(), (100, means.oracle_jain_index[0])):
        axes.plot(ALLOWANCES, values, "o-", color="#0077BB", label="fair")
        axes.axhline(oracle, color="black", linestyle="--", linewidth=1, label="oracle")
        axes.set_xscale("symlog", linthresh=ALLOWANCES[1], linscale=0.5)
        axes.set_xticks(ALLOWANCES, [f"{each:g}" for each in ALLOWANCES])
        axes.set(xlabel="Bytes a slot toward each neighbour", ylabel=label, xlim=(-0.01, 6))
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(PICTURE, metadata={"Date": None})


if __name__ == "__main__":
    run_rows([fair, allowance])
