"""Point layers and tables as people save them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from plans import START, ZIGZAG, along, expected, grid, point_layer, route_of

from streetmatch.core import api
from streetmatch.core.errors import InputError
from streetmatch.core.settings import Settings
from streetmatch.core.times import read_seconds


def table(trip="007"):
    points = point_layer(along(ZIGZAG), trip=trip).to_crs(4326)
    times = points["time"].dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    return pd.DataFrame(
        {"trip_id": trip, "time": times, "lon": points.geometry.x, "lat": points.geometry.y}
    )


def hmm(points, **options):
    return api.match(grid(), points, matcher="hmm", **options)


SAVED = {
    "clean": lambda t: t.to_csv(index=False),
    "semicolons and decimal commas": lambda t: t.to_csv(index=False, sep=";", decimal=","),
    "tabs": lambda t: t.to_csv(index=False, sep="\t"),
    "byte-order mark": lambda t: "\ufeff" + t.to_csv(index=False, lineterminator="\r\n"),
    "other names": lambda t: t.set_axis(
        ["Trip ID", "TIMESTAMP", "Longitude", "Latitude"], axis=1
    ).to_csv(index=False),
    "title": lambda t: "Fleet export, March\n\n" + t.to_csv(index=False),
    "empty rows": lambda t: t.to_csv(index=False).replace("\n", "\n\n,,,\n", 3),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it(tmp_path, form):
    path = tmp_path / "points.csv"
    path.write_bytes(SAVED[form](table()).encode())
    result = hmm(path)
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
        result = hmm(tmp_path / name)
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
        ([1710403200, 1710403205], {}),
        (["1710403200000", "1710403205000"], {}),
        ([20240314080000, 20240314080005], {}),
        ([45365.33333333, 45365.33339120], {}),
    ],
)
def test_spellings_of_time(values, options):
    seconds = read_seconds(pd.Series(values), None, Settings(**options))
    assert seconds - START.timestamp() == pytest.approx([0, 5], abs=0.01)


def test_the_hour_that_repeats_keeps_its_order():
    times = pd.Series(
        [f"2024-11-03 {clock}" for clock in ("00:50", "01:20", "01:50", "01:20", "01:50", "02:20")]
    )
    assert set(np.diff(read_seconds(times, None, Settings(time_zone="America/New_York")))) == {1800}


def test_date_and_time_in_two_fields():
    points = table().assign(date="2024-03-14", time=lambda t: t["time"].str[11:19])
    assert hmm(points).routes["start_time"].item() == START


def test_day_and_month_are_asked_about():
    points = table().assign(time=lambda t: "03/04/2024 " + t["time"].str[11:19])
    with pytest.raises(InputError, match="--date-order"):
        hmm(points)
    assert hmm(points, date_order="day-first").routes["start_time"].item().month == 4
    assert hmm(points, date_order="month-first").routes["start_time"].item().month == 3


def test_points_without_times_or_trips(match):
    result = match(grid(), table()[["lon", "lat"]])
    assert route_of(result) == expected(ZIGZAG)
    assert result.segments["entry_time"].isna().all()
    assert len(result.summary["notes"]) == 2


def test_chosen_fields_and_carried_fields():
    points = table().assign(
        run="=1+1", key=lambda t: "k" + t.index.astype(str), length_m=12, bus="é"
    )
    result = hmm(points, trip_field="run", source_id_field="key", carry=["bus", "length_m"])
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
        (grid(), table().drop(columns="lat"), "--x-field and --y-field"),
        ("nowhere.gpkg", table(), "does not exist"),
        (__file__, table(), "cannot be read"),
    ],
)
def test_bad_input_names_the_cause(streets, points, cause):
    with pytest.raises(InputError, match=cause):
        api.match(streets, points, matcher="hmm")
