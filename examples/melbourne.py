"""Drive cars among the real sites of central Melbourne, and draw the map.

    python examples/melbourne.py FOLDER OUT

FOLDER holds site-optus-melbCBD.csv and users-melbcbd-generated.csv, from the EUA data set (P. Lai, Q. He,
M. Abdelrazek, F. Chen, J. Hosking, J. Grundy and Y. Yang, ICSOC 2018). Each car drives from one of its users
to another, along the two directions of the city's street grid. SUMO's output or a GPX file would serve as well.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pyproj import Geod

import edgebed

CARS, SPEED_MPS, GRID_BEARING = 24, 9.0, 70.0
EARTH = Geod(ellps="WGS84")


def trips(users, rng):
    """Three points for each car: where it starts, turns and stops."""
    rows = []
    for car in range(CARS):
        start, stop = rng.choice(users[["Longitude", "Latitude"]].to_numpy(), 2, replace=False)
        bearing, _, distance_m = EARTH.inv(*start, *stop)
        along_m = distance_m * np.cos(np.radians(bearing - GRID_BEARING))
        across_m = distance_m * np.sin(np.radians(bearing - GRID_BEARING))
        turn = EARTH.fwd(*start, GRID_BEARING, along_m)[:2]
        times_s = rng.uniform(0, 30) + np.cumsum([0, abs(along_m), abs(across_m)]) / SPEED_MPS
        rows += [(time_s, car, *point) for time_s, point in zip(times_s, (start, turn, stop))]
    return pd.DataFrame(rows, columns=["time", "id", "longitude", "latitude"])


def draw(run, path):
    axes = Figure((6.4, 4.8), layout="constrained").subplots()
    for _, car in run.table("positions").groupby("ue"):
        (line,) = axes.plot(car.x_m, car.y_m, linewidth=1.2, alpha=0.8)
        axes.plot(car.x_m.iloc[-1], car.y_m.iloc[-1], "o", markersize=4, color=line.get_color())
    axes.plot([], [], "-o", markersize=4, color="grey", label="A car's track, and its end")
    axes.plot(*np.array(run.overview["node_m"][:-1]).T, "k^", markersize=3.5, label="Site")
    axes.set(xlabel="East (m)", ylabel="North (m)", aspect="equal")
    axes.legend(frameon=False, loc="lower right")
    axes.figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    folder, out = map(Path, sys.argv[1:])
    out.mkdir(parents=True, exist_ok=True)
    users = pd.read_csv(folder / "users-melbcbd-generated.csv")
    trips(users, np.random.default_rng(1)).to_csv(out / "cars.csv", index=False)
    settings = {
        "network.node_file": folder / "site-optus-melbCBD.csv",
        "network.ue_file": out / "cars.csv",
        "network.scan_slots": 4,
        "channel.path_loss": "umi",
        "channel.by_line_of_sight": True,
        "grouping.learner": "fictitious",
    }
    run = edgebed.run("paper-grouping", settings, engine="inline", out=out / "run", overwrite=True)
    draw(run, out / "melbourne.svg")
    print(f"{run.summary['grouping']['oracle_share']:.0%} of the oracle; the map is {out / 'melbourne.svg'}")
