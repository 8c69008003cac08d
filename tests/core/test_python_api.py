"""What people pass in a notebook, which is seldom just a clean frame."""

import numpy as np
import pandas as pd
import pytest

import streetmatch
from streetmatch.core.ids import as_ids


@pytest.fixture
def streets(sample):
    return sample[0]


@pytest.fixture
def points(sample):
    return sample[1].query("trip_id <= 4")


def match(streets, points, **options):
    return streetmatch.match(streets, points, matcher="hmm", **options)


def with_ids(frame, *ids):
    return frame.assign(trip_id=frame["trip_id"].map(dict(enumerate(ids, 1))))


def test_a_result_is_its_own_perfect_reference_even_with_ids_that_look_alike(streets, points):
    points = with_ids(points, "7", " 7", "7.0", "007")
    result = match(streets, points)
    assert streetmatch.evaluate(streets, result, result)["mismatch"].tolist() == [0] * 4
    assert match(streets, points, reference=result).metrics["mismatch"].tolist() == [0] * 4


def test_a_trip_does_not_borrow_the_reference_of_one_with_a_padded_id(streets, points, sample):
    reference = with_ids(sample[2].query("trip_id == 1"), "007")
    result = match(streets, with_ids(points, "007", "7", "a", "b"), reference=reference)
    assert result.metrics["kind"].notna().tolist() == [True, False, False, False]


def test_points_without_a_trip_id_are_reported(streets, points):
    notes = match(streets, with_ids(points, None, "a", "b", "c")).summary["notes"]
    assert notes == ["35 points have no trip id, so they are matched as one trip."]


def test_values_that_a_geopackage_has_no_type_for_are_saved_as_text(streets, points, tmp_path):
    odd = points.assign(
        trip_id=points["trip_id"].astype("uint64") + np.uint64(2**63),
        bus=[12 if trip == 1 else "X9" for trip in points["trip_id"]],
        delay=pd.Timedelta("90s"),
    )
    match(streets, odd, carry=["bus", "delay"], threads=np.int64(1)).save(tmp_path / "a.gpkg")
    routes = streetmatch.read_result(tmp_path / "a.gpkg").routes
    assert routes["trip_id"][0] == str(2**63 + 1)
    assert routes["bus"].tolist() == ["12", "X9", "X9", "X9"]
    assert pd.Timedelta(routes["delay"][0]) == pd.Timedelta("90s")


@pytest.mark.parametrize(
    ("value", "dtype"), [(2**63 + 1, "UInt64"), (7, "uint8"), (7, "float64[pyarrow]")]
)
def test_an_id_keeps_its_value_whatever_its_type(value, dtype):
    assert str(as_ids(pd.Series([value, value], dtype=dtype))[0]) == str(value)


def test_costs_take_a_series_of_totals_and_shapely_places(streets, points, tmp_path):
    stars = points.groupby("trip_id").size()
    fit = streetmatch.fit_costs(streets, match(streets, points), stars, rating=stars.max())
    fit.save(tmp_path / "fit.gpkg")
    assert streetmatch.read_costs(tmp_path / "fit.gpkg").summary["trips"] == 4
    ends = points.geometry[[0, 30]]
    by_shape = streetmatch.cheapest_route(streets, fit, *ends, crs=4326)
    by_numbers = streetmatch.cheapest_route(streets, fit, *ends.get_coordinates().values, crs=4326)
    assert by_shape.equals(by_numbers)


def test_a_match_takes_costs_by_path_and_records_where_they_are(
    streets, points, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    fit = streetmatch.fit_costs(streets, match(streets, points))
    with pytest.raises(streetmatch.InputError, match="path of a fit"):
        match(streets, points, costs=fit)
    fit.save("fit.gpkg")
    used = match(streets, points, costs="fit.gpkg").info["settings"]
    assert used["costs"] == str(tmp_path / "fit.gpkg")


@pytest.mark.parametrize("field", ["time", "date"])
def test_dates_without_a_clock_give_the_routes_of_points_without_times(streets, points, field):
    untimed = points.drop(columns="time")
    dated = match(streets, untimed.assign(**{field: points["time"].dt.date}))
    assert dated.segments.equals(match(streets, untimed).segments)
    assert "4 of 4 trips stand still" in dated.summary["notes"][0]


def test_a_repeated_fix_and_daily_pings_keep_their_times(streets, points):
    pings = points[::10].assign(trip_id=2)
    pings["time"] = pd.date_range("2026-01-01", periods=len(pings), tz="UTC")
    result = match(streets, pd.concat([points[:1]] * 3 + [pings] * 2))
    assert result.points["time"].notna().all()


def test_the_column_types_of_databases_give_the_same_result(streets, points):
    table = pd.DataFrame(points[["trip_id", "time"]]).join(points.get_coordinates())
    day = table["time"].dt.normalize()
    split = table.assign(date=day.dt.date, time=table["time"] - day)
    for frame in (split, table.convert_dtypes(dtype_backend="pyarrow")):
        assert match(streets, frame).segments.equals(match(streets, table).segments)
