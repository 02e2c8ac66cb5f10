"""The time and memory that reading tracks takes, and how soon a file is refused."""

import os
import subprocess

import numpy as np

from harness import EDGEBED, run_rows

VEHICLES = 1000
HEADER = "timestep_time;vehicle_id;vehicle_x;vehicle_y;vehicle_angle;vehicle_type;vehicle_speed;vehicle_lane\n"
CSV_ROW = "{0}.00;veh{1};{2:.2f};{3:.2f};88.18;DEFAULT_VEHTYPE;12.02;ab_1\n"
XML_ROW = (
    '<vehicle id="veh{1}" x="{2:.2f}" y="{3:.2f}" angle="88.18" type="DEFAULT_VEHTYPE" speed="12.02" lane="ab_1"/>\n'
)


def write_tracks(path, seconds):
    """Random walks, as SUMO would write them."""
    rng, xml = np.random.default_rng(9001), path.suffix == ".xml"
    xy_m = rng.uniform(0, 2000, (VEHICLES, 2))
    with path.open("w") as file:
        file.write("<fcd-export>\n" if xml else HEADER)
        for time in range(seconds):
            xy_m += rng.normal(0, 5, xy_m.shape)
            rows = "".join(
                (XML_ROW if xml else CSV_ROW).format(time, *row) for row in zip(range(VEHICLES), *xy_m.T.tolist())
            )
            file.write(f'<timestep time="{time}.00">\n{rows}</timestep>\n' if xml else rows)
        file.write("</fcd-export>\n" if xml else "")


def load(name, path, status=0):
    """`edgebed scenario` reads and checks the file as a run does."""
    arguments = [EDGEBED, "scenario", "paper-grouping", f"--set=network.ue_file={path}"]
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, ended, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(ended) == status
    print(f"{name}: {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1e3:,.0f} MB", flush=True)


def tracks(path):
    for seconds in (1000, 10_000):
        write_tracks(path, seconds)
        load(f"{VEHICLES * seconds:,} points", path)


def tracks_csv(folder):
    tracks(folder / "tracks.csv")


def tracks_xml(folder):
    tracks(folder / "tracks.xml")


def refusals(folder):
    with (folder / "huge.csv").open("w") as file:
        file.truncate(3_000_000_000)
    load("3 GB", folder / "huge.csv", status=2)
    entities = "".join(f'<!ENTITY e{level} "{f"&e{level - 1};" * 10}">' for level in range(1, 10))
    (folder / "expanding.gpx").write_text(f'<!DOCTYPE gpx [<!ENTITY e0 "a">{entities}]><gpx>&e9;</gpx>')
    load("entities that expand", folder / "expanding.gpx", status=2)


if __name__ == "__main__":
    run_rows([tracks_csv, tracks_xml, refusals])
