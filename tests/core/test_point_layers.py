"""Point layers and tables as people save them."""

import gzip
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from plans import START, ZIGZAG, along, expected, grid, matched_by_both, point_layer, route_of

from streetmatch.core import api, limits, text_tables, trips
from streetmatch.core.errors import InputError, OutputError
from streetmatch.core.ids import as_numbers, places_of
from streetmatch.core.settings import Settings
from streetmatch.core.times import read_seconds


def table(trip="007"):
    points = point_layer(along(ZIGZAG), trip=trip).to_crs(4326)
    times = points["time"].dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    return pd.DataFrame(
        {"trip_id": trip, "time": times, "lon": points.geometry.x, "lat": points.geometry.y}
    )


def on_grid(points, **options):
    return matched_by_both(grid(), points, **options)


SAVED = {
    "clean": lambda t: t.to_csv(index=False),
    "semicolons and decimal commas": lambda t: t.to_csv(index=False, sep=";", decimal=","),
    "tabs": lambda t: t.to_csv(index=False, sep="\t"),
    "byte-order mark": lambda t: "\ufeff" + t.to_csv(index=False, lineterminator="\r\n"),
    "other names": lambda t: t.set_axis(
        ["Trip ID", "TIMESTAMP", "Longitude", "Latitude"], axis=1
    ).to_csv(index=False),
    "title": lambda t: "Fleet export, March\n\n" + t.to_csv(index=False),
    "units in names": lambda t: t.set_axis(
        ["trip", "Time (UTC)", "GPS_Lon", "Latitude [°]"], axis=1
    ).to_csv(index=False),
    "header ends in a delimiter": lambda t: t.to_csv(index=False).replace("lat\n", "lat,\n"),
    "rows end in a delimiter": lambda t: (
        t.to_csv(index=False).replace("\n", ",\n").replace("lat,", "lat")
    ),
    "comment and footer": lambda t: "# v2, raw\n" + t.to_csv(index=False) + "28 rows\n",
    "points as WKT": lambda t: (
        t[["trip_id", "time"]]
        .assign(WKT=[f"POINT ({x} {y})" for x, y in zip(t["lon"], t["lat"], strict=True)])
        .to_csv(index=False)
    ),
    "hemispheres": lambda t: t.assign(lon=-t["lon"], **{"E/W": "W", "N/S": "N"}).to_csv(
        index=False
    ),
    "empty rows": lambda t: t.to_csv(index=False).replace("\n", "\n\n,,,\n", 3),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it(tmp_path, form):
    path = tmp_path / "points.csv"
    path.write_bytes(SAVED[form](table()).encode())
    result = on_grid(path)
    assert route_of(result, "007") == expected(ZIGZAG)
    assert len(result.points) == len(table())
    assert result.routes["start_time"].item() == START


def test_gzip_parquet_and_gpx(tmp_path):
    (tmp_path / "p.csv.gz").write_bytes(gzip.compress(table().to_csv(index=False).encode()))
    table().to_parquet(tmp_path / "p.parquet")
    fixes = "".join(
        f'<trkpt lat="{r.lat}" lon="{r.lon}"><time>{r.time}</time></trkpt>'
        for r in table().itertuples()
    )
    (tmp_path / "p.gpx").write_text(
        f'<?xml version="1.0"?><gpx version="1.1"><trk><trkseg>{fixes}</trkseg></trk></gpx>'
    )
    for name in ("p.csv.gz", "p.parquet", "p.gpx"):
        result = on_grid(tmp_path / name)
        assert route_of(result) == expected(ZIGZAG)
        assert result.routes["start_time"].item() == START


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (["2024-03-14T08:00:00Z", "2024-03-14 09:00:05+01:00"], {}),
        (["2024-03-14 04:00:00", "2024-03-14T08:00:05Z"], {"time_zone": "America/New_York"}),
        (["2024/03/14 08:00:00", "2024/03/14 08:00:05"], {}),
        (["14.03.2024 08:00:00", "14.03.2024 08:00:05"], {}),
        (["3/14/2024 8:00:00 AM", "3/14/2024 8:00:05 AM"], {}),
        (["14 Mar 2024 08:00:00", "March 14, 2024 08:00:05"], {}),
        (["08:00:00 14/03/2024", "Thu 14/03/2024, 08:00:05"], {}),
        (["2024-03-14 09:00:00 GMT+01:00", "2024-03-14 08:00:05 UTC"], {"time_zone": "Asia/Tokyo"}),
        (["2024-03-14 08:00:00,000", "20240314T080005Z"], {}),
        (["2024-03-14T17:00:00", "2024-03-14T17:00:05"], {"time_zone": "Asia/Tokyo"}),
        (["2024:03:14 08:00:00", "20240314 080005"], {}),
        (["14-MAR-24 08:00:00", "14-Mar-24 08:00:05"], {}),
        ([1710403200, 1710403205], {}),
        (["1710403200000", "1710403205000"], {}),
        ([20240314080000, 20240314080005], {}),
        ([45365.33333333, 45365.33339120], {}),
    ],
)
def test_spellings_of_time(values, options):
    seconds = read_seconds(pd.Series(values), None, Settings(**options))
    assert seconds - START.timestamp() == pytest.approx([0, 5], abs=0.01)


def test_spellings_of_numbers():
    clear = ["-1234.5", " -1234,5", "\u22121,234.5", "-1.234,5", "-1\u00a0234,50", "-1.2345e3"]
    assert as_numbers(pd.Series(clear)).tolist() == [-1234.5] * 6
    assert as_numbers(pd.Series(["1 234 567", "1,234", "1.234"])).tolist() == [
        1234567,
        1.234,
        1.234,
    ]
    assert as_numbers(pd.Series(["", "1,2,3", "\uff11", "9 N", None])).isna().all()


def test_ids_join_whatever_their_zeros_and_accents():
    wanted, known = ["007", "7", "8.0", "Jose\u0301", "x"], ["7", "007", "08", "Jos\u00e9"]
    assert places_of(pd.Series(wanted), pd.Series(known)).tolist() == [1, 0, 2, 3, -1]


def test_the_hour_that_repeats_keeps_its_order():
    times = pd.Series(
        [f"2024-11-03 {clock}" for clock in ("00:50", "01:20", "01:50", "01:20", "01:50", "02:20")]
    )
    assert set(np.diff(read_seconds(times, None, Settings(time_zone="America/New_York")))) == {1800}


def test_one_trip_does_not_move_another_through_the_hour_that_repeats():
    times = pd.Series([f"2024-11-03 01:{minute}" for minute in (40, 10, 41, 11)])
    seconds = read_seconds(times, None, Settings(time_zone="America/New_York"), np.arange(4) % 2)
    assert (seconds - seconds[1]).tolist() == [1800, 0, 1860, 60]


@pytest.mark.parametrize(
    ("date", "times"),
    [
        ("2024-03-14", ["08:00:00", "08:01:05"]),
        ("14.03.2024", ["8:00", "9:01:05+01:00"]),
        (pd.Timestamp("2024-03-14"), ["8:00:00 AM", "8:01:05 AM"]),
        (45365, ["08:00:00", "08:01:05"]),
        (20240314, [80000, 80105]),
        ("2024/03/14", [28800, 28865]),
        ("2024-03-14", [1 / 3, 1 / 3 + 65 / 86400]),
        ("Thursday", [1710403200, 1710403265]),
    ],
)
def test_date_and_time_in_two_fields(date, times):
    seconds = read_seconds(pd.Series(times), pd.Series([date] * 2), Settings())
    assert seconds - START.timestamp() == pytest.approx([0, 65], abs=0.01)


def test_a_clock_without_a_date_runs_on_past_midnight():
    points = table()
    clock = pd.to_datetime(points["time"]) - pd.Timedelta("8h1min")
    assert route_of(on_grid(points.assign(time=clock.dt.strftime("%X")))) == expected(ZIGZAG)


def test_a_table_without_a_header_needs_its_columns_named(tmp_path):
    table().to_csv(tmp_path / "p.csv", index=False, header=False, sep=";", decimal=",")
    with pytest.raises(InputError, match=r"no header row.*--columns"):
        on_grid(tmp_path / "p.csv")
    result = on_grid(tmp_path / "p.csv", columns="trip_id,time,lon,lat")
    assert route_of(result, "007") == expected(ZIGZAG)
    assert len(result.points) == len(table())


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_never_guessed(tmp_path, encoding):
    table("José").to_csv(tmp_path / "p.csv", index=False, encoding=encoding)
    with pytest.raises(InputError, match=r"not UTF-8.*--encoding"):
        on_grid(tmp_path / "p.csv")
    assert route_of(on_grid(tmp_path / "p.csv", encoding=encoding), "José") == expected(ZIGZAG)


def test_a_field_that_is_not_used_may_be_in_any_encoding(tmp_path):
    table().assign(précision="élevée").to_csv(tmp_path / "p.csv", index=False, encoding="cp1252")
    assert route_of(on_grid(tmp_path / "p.csv")) == expected(ZIGZAG)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("trip_id,lon,lat", "no features"),
        ("trip_id,lon,lat\n", "no features"),
        ("trip_id,lon,lat\na,1,2\nb,1,2\nSmith, J,1,2\n", "'Smith, J,1,2'"),
        ("lon,lat,lat\n1,2,3\n", "more than one column named 'lat'"),
        ("lon,lat\n9°E,45°N\n", "no coordinates as numbers"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(tmp_path, text, cause):
    (tmp_path / "p.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        on_grid(tmp_path / "p.csv")


def test_a_file_read_in_many_pieces_gives_the_same_trips(tmp_path, monkeypatch):
    points = pd.concat([table(f"é{n}").assign(bus=f"0{n}") for n in range(9)], ignore_index=True)
    points = points.sample(frac=1, random_state=0).reset_index(drop=True)
    points.loc[5, "lon"], points.loc[9, "time"] = np.nan, None
    points.to_csv(tmp_path / "p.csv", index=False)
    monkeypatch.setattr(text_tables, "_PIECE_BYTES", 500)
    pieced, whole = (on_grid(source, carry="bus") for source in (tmp_path / "p.csv", points))
    pd.testing.assert_frame_equal(pieced.routes, whole.routes)
    assert (pieced.points["source_id"] - 1).tolist() == whole.points["source_id"].tolist()
    assert pieced.summary["statuses"]["hmm"]["invalid"] == 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["gpkg", "shp", "geojson", "gdb", "fgb", "parquet"])
def test_point_layers_in_each_format(tmp_path, form):
    points, path = (
        table().assign(trip_id=2**53 + 1 if form == "gpkg" else 7),
        tmp_path / f"p.csv.{form}",
    )
    shapes = gpd.points_from_xy(points.pop("lon"), points.pop("lat"), 12, crs=4326)
    layer = gpd.GeoDataFrame(points.assign(id=points.index + 5), geometry=shapes).to_crs(2263)
    driver = "OpenFileGDB" if form == "gdb" else None
    layer.to_parquet(path) if form == "parquet" else layer.to_file(path, driver=driver)
    result = on_grid(path)
    assert route_of(result, points["trip_id"][0]) == expected(ZIGZAG)
    assert result.routes["start_time"].item() == START
    assert result.points["source_id"].is_unique


def test_a_databases_stand_in_for_no_time_marks_its_point():
    points = table()
    points.loc[3, "time"] = "0001-01-01T00:00:00"
    result = on_grid(points, time_zone="Europe/Paris")
    assert result.summary["statuses"]["hmm"] == {"matched": len(points) - 1, "invalid": 1}


@pytest.mark.skipif(sys.platform == "win32", reason="pyogrio leaves Windows paths alone")
def test_a_path_that_gdal_would_mistake_is_refused(tmp_path):
    (tmp_path / "new!.gpkg").touch()
    with pytest.raises(InputError, match="Rename it"):
        on_grid(tmp_path / "new!.gpkg")
    with pytest.raises(OutputError, match="Rename it"):
        on_grid(table()).save(tmp_path / "a;b.gpkg")


def test_a_gpx_route_without_a_track(tmp_path):
    places = "".join(f'<rtept lat="{r.lat}" lon="{r.lon}"/>' for r in table().itertuples())
    (tmp_path / "p.gpx").write_text(
        f'<?xml version="1.0"?><gpx version="1.1"><rte>{places}</rte></gpx>'
    )
    assert route_of(on_grid(tmp_path / "p.gpx")) == expected(ZIGZAG)


def test_too_many_points_are_refused(tmp_path, monkeypatch):
    table().to_csv(tmp_path / "p.csv.gz")
    point_layer(along(ZIGZAG)).to_file(tmp_path / "p.gpkg")
    monkeypatch.setattr(trips, "MOST_POINTS_IN_A_TRIP", 20)
    with pytest.raises(InputError, match=r"Trip 007 has more than 20 points.*--trip-field"):
        on_grid(table())
    monkeypatch.setitem(limits.MOST_ROWS, "points", 20)
    for source in (table(), tmp_path / "p.csv.gz", tmp_path / "p.gpkg"):
        with pytest.raises(InputError, match="more than 20 rows"):
            on_grid(source)


def test_day_and_month_are_asked_about():
    points = table().assign(time=lambda t: "03/04/2024 " + t["time"].str[11:19])
    with pytest.raises(InputError, match="--date-order"):
        on_grid(points)
    assert on_grid(points, date_order="day-first").routes["start_time"].item().month == 4
    assert on_grid(points, date_order="month-first").routes["start_time"].item().month == 3


def test_points_without_times_or_trips(match):
    result = match(grid(), table()[["lon", "lat"]])
    assert route_of(result) == expected(ZIGZAG)
    assert result.segments["entry_time"].isna().all()
    assert len(result.summary["notes"]) == 2


def test_chosen_fields_and_carried_fields():
    points = table().assign(
        run="=1+1", key=lambda t: "k" + t.index.astype(str), length_m=12, bus="é"
    )
    result = on_grid(points, trip_field="run", source_id_field="key", carry=["bus", "length_m"])
    assert result.routes[["trip_id", "bus", "source_length_m"]].iloc[0].tolist() == [
        "=1+1",
        "é",
        12,
    ]
    assert result.points["source_id"].tolist() == points["key"].tolist()


@pytest.mark.parametrize(
    ("streets", "points", "cause"),
    [
        (point_layer(along(ZIGZAG)), table(), "streets must be lines.*Point"),
        (grid(), grid(), "must hold points.*LineString"),
        (
            grid().set_crs(None, allow_override=True),
            table(),
            "streets have no coordinate reference",
        ),
        (grid().set_crs(4326, allow_override=True), table(), "off the Earth"),
        (grid(), point_layer(along(ZIGZAG)).set_crs(None, allow_override=True), "--points-crs"),
        (grid(), table().assign(lon=585_000, lat=4_510_000), "--points-crs"),
        (grid(), table().rename(columns={"lon": "lat", "lat": "lon"}), "swapped"),
        (grid(), table().assign(lon=2.35, lat=48.85), "do not overlap.*km"),
        (grid(), table()[:0], "no features"),
        (grid()[:0], table(), "no features"),
        (grid(), table().assign(time="soon"), "'soon', which is not a time"),
        (grid(), table().assign(time="00:05.0"), "'00:05.0', which is not a time"),
        (grid(), table().assign(time="0001-01-01T08:00:00"), "which is not a time"),
        (grid(), table().drop(columns="lat"), "--x-field and --y-field"),
        ("nowhere.gpkg", table(), "does not exist"),
        (__file__, table(), "cannot be read"),
    ],
)
def test_bad_input_names_the_cause(streets, points, cause):
    with pytest.raises(InputError, match=cause):
        api.match(streets, points, matcher="hmm")


@pytest.mark.parametrize("has_times", [True, False])
def test_vehicles_that_use_one_trip_id_at_once_are_told_apart(has_times):
    ways = {"van": ZIGZAG, "bus": [(0.5, 6), (5.5, 6)]}
    clashing = [point_layer(along(way), trip=1).assign(vehicle_id=v) for v, way in ways.items()]
    alone = point_layer(along(ZIGZAG), trip=2).assign(vehicle_id="van")
    alone.loc[::2, "vehicle_id"] = None
    points = pd.concat([*clashing, alone], ignore_index=True)
    result = api.match(grid(), points if has_times else points.drop(columns="time"), matcher="hmm")
    assert result.routes["trip_id"].tolist() == ["van/1", "bus/1", "2"]
    for vehicle, way in ways.items():
        assert route_of(result, f"{vehicle}/1") == expected(way)
    assert "several vehicles at once" in result.summary["notes"][0]


def test_a_trip_that_changes_vehicle_stays_one():
    points = point_layer(along(ZIGZAG), trip=1)
    points["vehicle_id"] = np.where(points.index < 10, 5, 6)
    result = api.match(grid(), points, matcher="hmm")
    assert route_of(result, 1) == expected(ZIGZAG)
