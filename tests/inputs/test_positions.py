from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgebed import BadInput, Scenario
from edgebed_core.inputs.layout import read_layout
from support import public_data


def sites(path, **network):
    return read_layout(Scenario.load(None, {"network": {"node_file": path, **network}})).node_m


def read(text):
    Path("sites.csv").write_text(text, encoding="utf-8", newline="")
    return sites("sites.csv")


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,20\n300,-4.25\n",
        "\ufeffX;Y\r\n1,5;20\r\n300;-4,25\r\n",
        "Our sites, spring\n\nName,Y (m),X (m)\n,,\nA,20,1.5\n\nB,-4.25,300\n,,\n",
        "sep=;\nx_m;y_m\n1,5;20\n300;\u22124,25",
        "x\ty\r1.5\t20\r300\t-4.25\r",
        '"x", "y"\n"1,5", "20"\n"300", "-4,25"\n',
        "# surveyed\nEasting Northing\n1.5  20\n3e2 -4.25\n",
        "site,x,y\n#1,1.5,20\n# moved, twice\n#2,300,-4.25\n",
        "x_km,y_km\n0.0015,0.02\n0.3,-0.00425\n",
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(text):
    assert read(text) == pytest.approx(np.array([[1.5, 20], [300, -4.25]]))


def test_parquet_reads_too():
    pd.DataFrame({"X": [1, 2], "Y": [3.5, 4]}).to_parquet("sites.parquet")
    assert sites("sites.parquet").tolist() == [[1, 3.5], [2, 4]]


@pytest.mark.parametrize("rows", ["60,10\n60.01,10.01", "60S,179.995E\n60.01S,179.995W"])
def test_degrees_become_metres(rows):
    # At 60 degrees of latitude, a degree is 55.80 km of longitude and 111.41 km of latitude.
    assert np.ptp(read(f"Lat,Lng\n{rows}"), axis=0) == pytest.approx([558.0, 1114.1], rel=1e-3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Title\nx,y\n1,2\n\n3,oops\n", "line 5: y 'oops' is not a number"),
        ("x,y\n1,2\n3,\n", "line 3: y"),
        ("x,y\n1,5,2,5\n", "line 2: it has 4 fields"),
        ("lat,lon\n144.9,-37.8\n", "line 2: latitude"),
        ('x,y\n"1,250",7\n', "decimal comma or a thousands mark"),
        ("a,b\n1,2\n", "no header with x and y"),
        ("x,y,x\n1,2,3\n", "two columns named x"),
        ("x,y\n", "no rows"),
        ("name,x,y\nA,1,2\nB,3,4\nTotal,4,6\n", "line 4: .*total"),
    ],
)
def test_a_bad_table_says_where_and_why(text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text)


def test_melbourne_loads_as_it_is(run):
    folder = public_data("eua")
    files = {
        "node_file": str(folder / "site-optus-melbCBD.csv"),
        "ue_file": str(folder / "users-melbcbd-generated.csv"),
    }
    done = run({"slots": 5, "network": files}, "paper-grouping")
    assert (done.summary["nodes"], done.summary["ues"]) == (125, 816)
    assert 1500 < np.ptp(done.overview["node_m"], axis=0)[0] < 2500
    assert run({"slots": 5, "network": files | {"ues": 10}}, "paper-grouping").summary["ues"] == 10
