"""Street layers as people store them."""

import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from plans import (
    BLOCK,
    ORIGIN,
    ZIGZAG,
    along,
    expected,
    grid,
    matched_by_both,
    point_layer,
    route_of,
    street_layer,
)

from streetmatch.core import api
from streetmatch.core.errors import InputError
from streetmatch.core.settings import Settings
from streetmatch.core.streets import build, cache, topology


def drive(streets, corners=ZIGZAG, **options):
    return matched_by_both(streets, point_layer(along(corners)), **options)


@pytest.mark.parametrize("crs", [4326, 2263, 3857])
def test_the_crs_changes_no_route_or_length(crs):
    result = drive(grid().to_crs(crs))
    assert route_of(result) == expected(ZIGZAG)
    assert result.routes.crs.to_epsg() == crs
    assert result.routes["length_m"].item() == pytest.approx(
        drive(grid()).routes["length_m"].item()
    )


def test_a_street_on_another_continent_distorts_nothing():
    far = grid(9).translate(0, -4_400_000)
    streets = pd.concat([grid(), gpd.GeoDataFrame({"id": "far"}, far.index, geometry=far)])
    assert drive(streets).routes["length_m"].item() == pytest.approx(9 * BLOCK, abs=15)


def test_odd_geometries_are_read_and_counted():
    streets = grid()
    streets.geometry = streets.force_3d(12).apply(lambda line: shapely.MultiLineString([line]))
    junk = [None, shapely.LineString(), shapely.LineString([ORIGIN, ORIGIN]), shapely.Point(ORIGIN)]
    junk = gpd.GeoDataFrame({"id": list("wxyz")}, geometry=junk, crs=streets.crs)
    result = drive(pd.concat([streets, junk]))
    assert route_of(result) == expected(ZIGZAG)
    assert result.summary["streets"]["dropped"] == {"empty or not a line": 4}


@pytest.mark.filterwarnings("ignore")
def test_arcs_and_measures_are_read(tmp_path):
    x, y = ORIGIN
    shapes = [
        f"LINESTRING ZM ({x - 300} {y} 5 0,{x} {y} 5 1)",
        f"MULTICURVE (CIRCULARSTRING ({x} {y},{x + 150} {y + 150},{x + 300} {y}))",
    ]
    pd.DataFrame({"WKT": shapes, "id": ["straight", "arc"]}).to_csv(tmp_path / "s.csv", index=False)
    (tmp_path / "s.vrt").write_text(
        '<OGRVRTDataSource><OGRVRTLayer name="s"><SrcDataSource relativeToVRT="1">s.csv'
        "</SrcDataSource><LayerSRS>EPSG:32618</LayerSRS></OGRVRTLayer></OGRVRTDataSource>"
    )
    rows = cache.prepare(tmp_path / "s.vrt", Settings()).rows
    assert rows["length_m"].tolist() == pytest.approx([300, 150 * np.pi], rel=0.002)


def test_streets_as_wkt_need_a_crs_unless_they_are_in_degrees(tmp_path):
    grid().to_csv(tmp_path / "metres.csv", index=False)
    grid().to_crs(4326).to_csv(tmp_path / "degrees.csv", index=False, sep=";")
    with pytest.raises(InputError, match="--streets-crs"):
        drive(tmp_path / "metres.csv")
    assert route_of(drive(tmp_path / "metres.csv", streets_crs=32618)) == expected(ZIGZAG)
    assert route_of(drive(tmp_path / "degrees.csv")) == expected(ZIGZAG)


def test_a_zipped_shapefile_may_lie_in_a_folder(tmp_path):
    grid().to_file(tmp_path / "roads.shp")
    with zipfile.ZipFile(tmp_path / "city.zip", "w") as archive:
        for file in tmp_path.glob("roads.*"):
            archive.write(file, f"city/{file.name}")
    assert route_of(drive(tmp_path / "city.zip")) == expected(ZIGZAG)


@pytest.mark.parametrize("wild", [(0, 0), (1e9, 5), (-73.9, 400)])
def test_a_street_with_a_wild_vertex_is_dropped_and_counted(wild):
    streets = grid().to_crs(4326)
    long_road = shapely.segmentize(shapely.LineString([(-80, 40), (-75, 40)]), 0.5)
    odd = [shapely.LineString([(-73.99, 40.73), wild]), long_road]
    odd = gpd.GeoDataFrame({"id": ["wild", "long"]}, geometry=odd, crs=4326)
    result = drive(pd.concat([streets, odd]))
    assert route_of(result) == expected(ZIGZAG)
    assert sum(result.summary["streets"]["dropped"].values()) == 1


def test_too_much_street_is_refused(monkeypatch):
    monkeypatch.setattr(topology, "MOST_STREET_KM", 5)
    with pytest.raises(InputError, match="over 5 km long"):
        drive(grid(6))


def test_ends_that_miss_by_centimetres_connect():
    streets, rng = grid(), np.random.default_rng(0)
    streets.geometry = shapely.transform(
        streets.geometry, lambda xy: xy + rng.normal(0, 0.05, xy.shape)
    )
    assert route_of(drive(streets)) == expected(ZIGZAG)


@pytest.mark.parametrize(
    ("north", "connects"),
    [
        ([(300, -300), (300, 0), (300, 450)], True),
        ([(300, 0.1), (300, 450)], True),
        ([(300, -300), (300, 450)], False),
    ],
    ids=["shared vertex", "ends on the other", "bridge"],
)
def test_lines_join_only_where_they_share_a_vertex_or_end(north, connects):
    east = [(0, 0), *([(300, 0)] if len(north) == 3 else []), (600, 0)]
    result = drive(street_layer([east, north]), [(0.2, 0), (2, 0), (2, 2.5)])
    assert route_of(result) == [(1, 1), (2, 1)]
    assert result.routes["breaks"].item() == (0 if connects else 1)


@pytest.mark.parametrize("oneway", [1, False], ids=["as one-way rows", "as OSMnx does"])
def test_a_street_stored_once_for_each_direction(oneway):
    one = grid().assign(oneway=oneway)
    other = one.assign(id=one["id"] + " back", geometry=one.reverse())
    corners = [(0.5, 1), (3.6, 1), (1.5, 1)]
    wanted = [(name if forward else f"{name} back", 1) for name, forward in expected(corners)]
    assert route_of(drive(pd.concat([one, other]), corners)) == wanted


def test_node_fields_that_disagree_with_the_geometry_are_not_trusted():
    assert route_of(drive(grid().assign(source="survey", target="2030"))) == expected(ZIGZAG)


@pytest.mark.parametrize(
    ("both", "against", "options"),
    [
        ("no", "-1", {}),
        (0, -1, {}),
        ("B", "T", {}),
        ("TW", "TF", {}),
        ("x", "y2", {"oneway_codes": {"x": "both", "Y2": "backward"}}),
    ],
)
def test_one_way_codes_are_respected_and_shown(both, against, options):
    bypass = [(100, 0), (110, 12), (390, 12), (400, 0)]
    lines = [[(0, 0), (100, 0)], [(100, 0), (400, 0)], bypass, [(400, 0), (500, 0)]]
    streets = street_layer(lines, oneway=[both, against, both, both])
    result = drive(streets, [(0.1, 0), (3.2, 0)], **options)
    assert route_of(result) == [(1, 1), (3, 1), (4, 1)]
    assert f"{str(against).upper()} = backward" in result.summary["streets"]["oneway"]


def test_unknown_one_way_codes_are_named():
    with pytest.raises(InputError, match=r"'oneway'.*sometimes"):
        drive(grid().assign(oneway="sometimes"))


def lion(rows):
    """Rows of (SegmentID, TrafDir, line, from node, to node, levels)."""
    ids, directions, lines, tails, heads, levels = zip(*rows, strict=True)
    return street_layer(
        lines,
        SegmentID=[f"{number:07}" for number in ids],
        TrafDir=directions,
        NodeIDFrom=tails,
        NodeIDTo=heads,
        NodeLevelF=[pair[0] for pair in levels],
        NodeLevelT=[pair[1] for pair in levels],
    )


@pytest.mark.parametrize(("level", "breaks"), [("M", 0), ("Q", 1)])
def test_a_lion_overpass_is_no_junction(level, breaks):
    streets = lion(
        [
            (1, "T", [(0, 0), (300, 0)], 1, 5, "MM"),
            (2, "T", [(300, 0), (600, 0)], 5, 2, "MM"),
            (3, "T", [(300, -300), (300, 0)], 3, 5, "M" + level),
            (4, "T", [(300, 0), (300, 450)], 5, 4, level + "M"),
        ]
    )
    assert drive(streets, [(0.2, 0), (2, 0), (2, 2.5)]).routes["breaks"].item() == breaks


def test_a_lion_level_change_does_not_cut_a_road():
    streets = lion(
        [(1, "W", [(0, 0), (300, 0)], 1, 2, "MM"), (2, "A", [(600, 0), (300, 0)], 3, 2, "QQ")]
    )
    result = drive(streets, [(0.2, 0), (3.8, 0)])
    assert route_of(result) == [("0000001", 1), ("0000002", 0)]
    assert result.segments[["from_node", "to_node"]].to_numpy().tolist() == [[1, 2], [2, 3]]
    assert result.routes["breaks"].item() == 0


def test_lion_repeats_and_non_streets_change_nothing(sample):
    streets, points, _ = sample
    repeats = streets.iloc[::3].assign(
        SpecAddr="A",
        geometry=lambda rows: rows.reverse(),
        TrafDir=lambda rows: rows["TrafDir"].replace({"W": "A", "A": "W"}),
    )
    repeats[["NodeIDFrom", "NodeIDTo"]] = repeats[["NodeIDTo", "NodeIDFrom"]].to_numpy()
    decoys = [
        streets.assign(SegmentID=f"9{number}" + streets["SegmentID"], **{field: code})
        for number, (field, code) in enumerate(
            [
                ("SegmentTyp", "G"),
                ("FeatureTyp", "1"),
                ("RW_TYPE", "14"),
                ("Status", "3"),
                ("TrafDir", " "),
            ]
        )
    ]
    messy = pd.concat([repeats, *decoys, streets]).sample(frac=1, random_state=0)
    result = api.match(messy, points, matcher="hmm")
    assert result.summary["streets"]["kind"] == "LION"
    assert route_of(result) == route_of(api.match(streets, points, matcher="hmm"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["shp", "geojson", "parquet", "zip"])
def test_lion_exports_give_the_same_routes(sample, tmp_path, form):
    streets, points, _ = sample
    path = tmp_path / f"lion é.{form}"
    if form == "zip":
        streets[:5].to_file(tmp_path / "lion.gdb", layer="altnames", driver="OpenFileGDB")
        streets.to_file(tmp_path / "lion.gdb", layer="lion", driver="OpenFileGDB")
        with zipfile.ZipFile(path, "w") as archive:
            for file in (tmp_path / "lion.gdb").iterdir():
                archive.write(file, f"lion/lion.gdb/{file.name}")
    elif form == "parquet":
        streets.astype({"RW_TYPE": float, "Status": int}).rename(columns=str.lower).to_parquet(path)
    else:
        streets.to_crs(4326).to_file(path)
    wanted = route_of(api.match(streets, points, matcher="hmm"))
    assert route_of(api.match(path, points, matcher="hmm")) == wanted


def test_the_cache_goes_by_content_and_survives_damage(tmp_path, monkeypatch):
    builds, build_network = [], build.build_network
    monkeypatch.setattr(
        build, "build_network", lambda rows: builds.append(1) or build_network(rows)
    )

    def prepare(path):
        cache._recent.clear()
        return cache.prepare(path, Settings())

    path, copy = tmp_path / "streets.gpkg", tmp_path / "copy.gpkg"
    grid().to_file(path)
    copy.write_bytes(path.read_bytes())
    first, second = prepare(path), prepare(copy)
    assert len(builds) == 1
    assert second.rows.equals(first.rows)
    assert route_of(drive(copy)) == expected(ZIGZAG)

    (stored,) = (tmp_path / "cache").rglob("*.safetensors")
    stored.write_bytes(stored.read_bytes()[:-2000] + bytes(2000))
    prepare(path)
    assert len(builds) == 2
    grid(4).to_file(path)
    assert len(prepare(path).rows) == 24
