import json
import zipfile
from pathlib import Path

import numpy as np
import pyproj
import pytest

from edgebed import BadInput, Scenario
from edgebed.runs.layout import in_words, survey
from edgebed.runs.settle import settle
from edgebed_channel.world import World

SITES = [(-0.1276, 51.5072), (-0.1251, 51.5083), (-0.1239, 51.5061), (-0.1288, 51.5094)]  # longitude, latitude
GRID = [pyproj.Transformer.from_crs(4326, 27700, always_xy=True).transform(*site) for site in SITES]
WINDOW = {"latitude": 51.507, "longitude": -0.126, "side_m": 1000}


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def geojson(points, kind="Point", **more):
    features = [{"properties": {"x": 1, "y": 2}, "geometry": {"type": kind, "coordinates": point}} for point in points]
    return json.dumps({"type": "FeatureCollection", "features": features, **more})


def sexagesimal(degrees, letters):
    minutes, seconds = divmod(abs(degrees) * 3600, 60)
    return f"{minutes // 60:.0f}°{minutes % 60:.0f}'{seconds:.2f}\"{letters[degrees < 0]}"


def load(text, name="sites.csv", **network):
    if text is not None:
        Path(name).write_text(text, encoding="utf-8")
    return settle(Scenario.load("paper-grouping", {"network": {"node_file": name, **network}}))


def assert_is_the_plain_layout(scenario):
    world, plain = World(scenario, [1]), World(load(table("lon,lat", SITES), "plain.csv"), [1])
    assert world.node_m == pytest.approx(plain.node_m, abs=0.02)
    assert world.ue_m == pytest.approx(plain.ue_m, abs=0.02)


@pytest.mark.parametrize(
    ("name", "text", "network"),
    [
        ("a.geojson", geojson(SITES), {}),
        ("a.json", geojson([SITES], "MultiPoint"), {}),
        ("a.geojson", geojson(GRID, crs={"properties": {"name": "urn:ogc:def:crs:EPSG::27700"}}), {}),
        ("a.gpx", "<gpx>" + "".join(f'<wpt lon="{x}" lat="{y}"/>' for x, y in SITES) + "</gpx>", {}),
        ("a.csv", table("easting,northing", GRID), {"coordinates": "epsg:27700"}),
        ("a.csv", table("X,Y", SITES), {"coordinates": "degrees"}),
        ("a.csv", table("lon,lat", [(sexagesimal(x, "EW"), sexagesimal(y, "NS")) for x, y in SITES]), {}),
        ("234.csv", "".join(f"LTE,234,10,7,99,,{x},{y},1000,3,1,1459813819,1459813819,0\n" for x, y in SITES), {}),
        ("a.csv", table("lon,lat", [*SITES, (9, 43), ("", "")]), {"nodes": 4}),
        ("a.csv", table("lon,lat", [(0, 0), ("", ""), *[(2.35, 48.85)] * 2500, *SITES]), {"window": WINDOW}),
    ],
    ids=range(10),
)
def test_sites_give_one_layout_however_they_are_published(name, text, network):
    assert_is_the_plain_layout(load(text, name, **network))


def write_workbook(sheets):
    def cell(value):
        return f'<c t="str"><v>{value}</v></c>' if isinstance(value, str) else f"<c><v>{value}</v></c>"

    schemas = "http://schemas.openxmlformats.org"
    kinds = f"{schemas}/officeDocument/2006/relationships"
    listed = "".join(f'<sheet name="{name}" sheetId="{at}" r:id="{name}"/>' for at, name in enumerate(sheets, 1))
    links = "".join(
        f'<Relationship Id="{name}" Type="{kinds}/worksheet" Target="worksheets/{name}.xml"/>' for name in sheets
    )
    root = f'<Relationship Id="book" Type="{kinds}/officeDocument" Target="xl/workbook.xml"/>'
    with zipfile.ZipFile("sites.xlsx", "w") as book:
        book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kinds}"><sheets>{listed}</sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>")


def test_a_workbook_gives_its_one_sheet_of_positions():
    sheet = [("Licensed sites",), ("Longitude", "Latitude"), *SITES]
    write_workbook({"Notes": [("Surveyed in May",)], "Sites": sheet})
    assert_is_the_plain_layout(load(None, "sites.xlsx"))
    write_workbook({"Old": sheet, "New": sheet})
    with pytest.raises(BadInput, match="sheets Old and New"):
        load(None, "sites.xlsx")


def test_projected_distances_are_the_geodesics():
    sites = np.random.default_rng(1).uniform([144.6, -38.1], [145.3, -37.5], (30, 2))
    node_m = World(load(table("lon,lat", sites), ues=200), [1]).node_m[0, :-1]
    true_m = pyproj.Geod(ellps="WGS84").line_lengths(*sites.T)
    assert np.hypot(*np.diff(node_m, axis=0).T) == pytest.approx(true_m, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "text", "network", "cause"),
    [
        (
            "a.csv",
            table("lon,lat", [*SITES, (9, 43)]),
            {},
            r"line 6: it lies about 1,1\d\d km .*window = \{latitude = 51.5",
        ),
        ("a.csv", table("x,y", SITES), {}, "look like degrees"),
        ("a.csv", table("x,y", [(6.1234, 47.5), (14.9, 54.8), (9.9, 50.1)]), {}, "look like degrees"),
        ("a.csv", "x,y\n0,0\n90000,90000\n", {}, "no UE has a node in range.*network.window"),
        ("a.csv", "lon,lat\n0,10\n20,40\n", {}, "limit is 1,000 km"),
        ("a.csv", table("lon,lat", SITES * 600), {}, "2,400 nodes, and the limit is 2,000.*network.window"),
        ("a.csv", table("lon,lat", SITES), {"window": WINDOW | {"latitude": 3}}, "holds nothing"),
        ("a.csv", table("x,y", GRID), {"window": WINDOW}, "window needs x and y"),
        ("a.csv", "lat_degrees,lat_minutes,long_degrees,long_minutes\n40,3,74,5\n", {}, "separate columns"),
        ("a.csv", "time,id,x,y\n0,a,200,1\n1,a,210,1\n2,a,220,1\n", {}, "holds tracks"),
        ("a.geojson", geojson([[SITES]], "Polygon"), {}, "feature 1: it is a Polygon"),
        ("a.txt", json.dumps([{"lat": 1, "lon": 2}] * 9000), {}, "is JSON, but .*reads CSV, Parquet"),
        ("a.shp", "", {}, "is a shapefile; edgebed reads"),
    ],
    ids=range(13),
)
def test_a_layout_that_makes_no_sense_is_refused(name, text, network, cause):
    with pytest.raises(BadInput, match=cause):
        load(text, name, **network)


def test_a_room_in_metres_is_not_taken_for_degrees():
    room = np.random.default_rng(2).uniform(0, 30, (12, 2))
    assert World(load(table("x,y", room)), [1]).node_m[0, :-1] == pytest.approx(room)


def test_the_survey_counts_shared_masts_and_ues_out_of_range():
    Path("ues.csv").write_text("x,y\n10,0\n500,20\n4000,300\n")
    scenario = load("x,y\n0,0\n0,0\n0,0\n500,0\n9,9\n", nodes=4, ue_file="ues.csv")
    assert in_words(survey(scenario, 1)) == (
        "4 sites and 3 UEs over 4,000 by 300 m; sites that share a position: 3; "
        "UEs with only the macro station: 1; sites left out: 1"
    )


def test_a_file_that_changes_is_read_again():
    assert [World(load(f"x,y\n{x},200\n"), [1]).node_m[0, 0, 0] for x in (300, 400)] == [300, 400]
