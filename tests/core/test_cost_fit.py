import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import shapely
from plans import along, grid, point_layer
from rides import Town

from streetmatch.core import api, job
from streetmatch.core.costs import wording
from streetmatch.core.costs.api import fit_costs, predict_costs
from streetmatch.core.costs.travel_times import read_travel_seconds
from streetmatch.core.errors import InputError
from streetmatch.core.settings import Settings
from streetmatch.core.streets.cache import prepare


@pytest.fixture
def town():
    return Town()


@pytest.mark.parametrize("trips", [80, 400])
def test_costs_are_recovered_exactly_without_noise(town, trips):
    routes = town.walks(trips)
    assert np.linalg.matrix_rank(town.matrix(routes)) == len(town.cost)
    assert town.matrix(routes).to_numpy().max() > 1, "some streets are driven twice"
    fit = fit_costs(town.streets, routes, town.totals(routes))
    assert town.column(fit).to_numpy() == pytest.approx(town.cost.to_numpy(), abs=1e-5)
    assert fit.summary["held_out"]["mean_error"] < 1e-5


@pytest.mark.parametrize(("size", "trips"), [(2, 12), (3, 32)])
def test_a_handful_of_trips_is_enough_without_noise(size, trips):
    town = Town(size)
    routes = town.walks(trips)
    assert np.linalg.matrix_rank(town.matrix(routes)) == len(town.cost)
    assert town.error(fit_costs(town.streets, routes, town.totals(routes))) < 1e-10
    assert fit_costs(town.streets, routes, town.totals(routes, noise=1)).summary["strength"] > 1e-4


def test_partial_traversals_count_by_their_share(town):
    routes = town.walks(200)
    routes["share"] = np.where(routes["seq"] == 0, town.random.uniform(0.1, 1, len(routes)), 1)
    assert town.error(fit_costs(town.streets, routes, town.totals(routes))) < 1e-10


def test_noisy_totals_agree_with_dense_least_squares(town):
    routes = town.walks(1500)
    totals, matrix = town.totals(routes, noise=1), town.matrix(routes).to_numpy()
    dense = np.linalg.lstsq(matrix, totals["total"])[0]
    standard_error = np.sqrt(np.diag(np.linalg.inv(matrix.T @ matrix)))

    plain = fit_costs(town.streets, routes, totals, strength=0)
    usual = fit_costs(town.streets, routes, totals)

    assert town.column(plain).to_numpy() == pytest.approx(dense, abs=1e-5)
    assert (np.abs(town.column(usual) - dense) < 0.2 * standard_error).all()
    for fit in (plain, usual):
        assert town.column(fit, "uncertainty").to_numpy() == pytest.approx(standard_error, rel=0.3)


def test_costs_are_never_negative_and_the_rest_make_up_for_it(town):
    town.cost.iloc[::3] = 0
    routes = town.walks(300)
    totals, matrix = town.totals(routes, noise=1), town.matrix(routes).to_numpy()
    assert np.linalg.lstsq(matrix, totals["total"])[0].min() < -0.1
    found = town.column(fit_costs(town.streets, routes, totals, strength=0)).to_numpy()
    assert found.min() == pytest.approx(0, abs=1e-6) and found.min() >= 0
    assert found == pytest.approx(scipy.optimize.nnls(matrix, totals["total"])[0], abs=1e-3)


def test_a_few_wild_totals_change_little(town):
    routes = town.walks(500)
    totals = town.totals(routes, noise=1)
    clean = fit_costs(town.streets, routes, totals)
    totals.loc[::25, "total"] += 3600
    fit = fit_costs(town.streets, routes, totals)
    assert fit.summary["outliers"] == 20
    assert town.error(fit) < 1.5 * town.error(clean)


def test_a_toll_on_few_trips_is_not_taken_for_outliers():
    town = Town(size=6)
    town.cost[:] = 0
    town.cost["2,2-3,2", 1] = 7
    routes = town.walks(600, longest=5)
    totals = town.totals(routes)
    assert 0 < (totals["total"] > 0).mean() < 0.05
    assert town.error(fit_costs(town.streets, routes, totals)) < 1e-4


def test_a_fares_fixed_part_is_kept_off_the_streets(town):
    routes = town.walks(300)
    fares = town.totals(routes).eval("total = total + 3.25")
    fit = fit_costs(town.streets, routes, fares, intercept=True)
    assert fit.summary["fixed_part"] == pytest.approx(3.25, abs=1e-4)
    assert town.error(fit) < 1e-8
    predicted = predict_costs(town.streets, fit, routes)["predicted"]
    assert predicted.to_numpy() == pytest.approx(fares["total"].to_numpy(), abs=1e-3)


def test_a_rating_costs_its_shortfall_for_each_kilometre(town):
    good, bad = [(0, 0), (2, 0)], [(0, 1), (2, 1)]
    routes = town.routes([good] * 38 + [bad] * 2)
    ratings = pd.DataFrame({"trip_id": range(40), "stars": [5] * 38 + [2] * 2})
    fit = fit_costs(town.streets, routes, ratings, rating=5, strength=0)
    per_km = town.column(fit, "cost_per_km")
    assert per_km["0,0-1,0", 1] == pytest.approx(0, abs=0.01)
    assert (per_km["0,1-1,1", 1] + per_km["1,1-2,1", 1]) / 2 == pytest.approx(3, abs=0.01)
    with pytest.raises(InputError, match="above the top mark of 4"):
        fit_costs(town.streets, routes, ratings, rating=4)


@pytest.mark.parametrize("two_rows", [False, True])
def test_tied_directions_share_what_is_learned_of_one(town, two_rows):
    streets = town.streets
    if two_rows:
        back = streets.assign(
            id="back " + streets["id"], geometry=shapely.reverse(streets.geometry)
        )
        streets = pd.concat([streets, back]).assign(oneway="yes")
    routes = town.routes([[(0, 0), (1, 0)], [(1, 0), (2, 0)]] * 10)
    fit = fit_costs(streets, routes, town.totals(routes), tie_directions=True)
    both = fit.costs[fit.costs["segment_id"].str.endswith("0,0-1,0")]
    assert both["cost"].tolist() == pytest.approx([town.cost["0,0-1,0", 1]] * 2, abs=1e-3)
    assert both["trips"].tolist() == [10, 10]


def test_streets_never_driven_or_only_driven_together_are_marked_and_uncertain(town):
    alone, pair = [(0, 0), (1, 0)], [(0, 1), (2, 1)]
    others = [[(x, 1), (x, 2)] for x in range(3)]
    routes = town.routes([alone, pair, *others] * 40)
    fit = fit_costs(town.streets, routes, town.totals(routes, noise=0.5))
    rows = fit.costs.query("forward == 1").set_index("segment_id")
    rows = rows.loc[["0,0-1,0", "0,1-1,1", "1,1-2,1", "0,2-1,2"]]
    assert rows["status"].tolist() == ["measured", "together", "together", "never_driven"]
    assert rows["trips"].tolist() == [40, 40, 40, 0]
    assert rows["together"].isna().tolist() == [True, False, False, True]
    assert rows["together"].nunique() == 1
    assert (rows["uncertainty"].iloc[1:] > 4 * rows["uncertainty"].iloc[0]).all()
    assert (rows["cost"] > 0).all()
    assert fit.summary["segments"] == {"measured": 4, "together": 2, "never_driven": 18}


def test_a_street_that_nobody_drove_follows_the_rest_of_its_name():
    town = Town(size=6)
    corner = town.streets["id"].str.extract(r"(\d),(\d)-(\d)")
    names = np.where(corner[0] == corner[2], "Avenue " + corner[0], "Street " + corner[1])
    town.cost[:] = np.where(names == "Street 2", 20.0, 5.0).repeat(2)
    routes = town.walks(500)
    routes = routes[~routes["trip_id"].isin(routes["trip_id"][routes["segment_id"] == "2,2-3,2"])]
    fit = fit_costs(town.streets.assign(name=names), routes, town.totals(routes, noise=1))
    assert town.column(fit, "trips")["2,2-3,2", 1] == 0
    assert town.column(fit)["2,2-3,2", 1] == pytest.approx(20, abs=2)


def test_held_out_trips_are_not_learned_from_and_do_not_depend_on_row_order(town):
    routes = town.walks(200)
    totals = town.totals(routes, noise=1)
    fit = fit_costs(town.streets, routes, totals)
    totals.loc[totals["trip_id"].isin(fit.held_out["trip_id"]), "total"] += 2
    other = fit_costs(town.streets, routes.sample(frac=1, random_state=0), totals)
    before, after = (f.held_out.set_index("trip_id").sort_index() for f in (fit, other))
    assert len(before) == 30
    change = (after - before).mean()
    assert change.tolist() == pytest.approx([2, 0, 0], abs=0.03)
    errors = fit.summary["held_out"]
    assert errors["mean_error"] == pytest.approx((before.predicted - before.observed).abs().mean())
    assert errors["mean_error"] < errors["baseline_mean_error"] / 2


def test_one_trip_gives_costs_and_says_that_nothing_was_held_out(town):
    routes = town.routes([[(0, 0), (2, 0)]])
    fit = fit_costs(town.streets, routes, pd.DataFrame({"trip_id": [0], "fuel": [6.0]}))
    assert fit.costs.query("trips == 1")["cost"].tolist() == pytest.approx([3, 3], abs=0.01)
    assert (fit.costs["uncertainty"] > 0).all()
    assert fit.summary["held_out"] is None
    assert "too few trips" in wording.error(fit.summary)


def drives(hour=0, slow_s=60, parked=()):
    """East along rows 1 and 3 at 15 s a block, and along row 5 at `slow_s`."""
    layers = []
    for trip in range(30):
        row = (1, 3, 5)[trip % 3]
        xy = along([(0.2 + trip / 40, row), (5.8, row)], step_m=30)
        seconds = 3600 * hour + (xy[:, 0] - xy[0, 0]) / 150 * (slow_s if row == 5 else 15)
        seconds[10:] += dict(parked).get(trip, 0)
        layers.append(point_layer(xy, trip=f"{hour}-{trip}", seed=trip, seconds=seconds))
    return pd.concat(layers, ignore_index=True)


def seconds_for(fit, street):
    return fit.costs.query("segment_id == @street and forward == 1")["cost"].tolist()


def test_travel_times_come_from_a_result_in_any_form_and_ignore_parking(tmp_path):
    streets = grid()
    result = api.match(streets, drives(parked={0: 3600, 3: 600}), matcher="hmm")
    result.save(tmp_path / "result.gpkg")
    result.segments.drop(columns="geometry").to_csv(tmp_path / "segments.csv", index=False)
    for routes in (result, tmp_path / "result.gpkg", tmp_path / "segments.csv"):
        fit = fit_costs(streets, routes)
        assert seconds_for(fit, "2,1-3,1") == pytest.approx([15], rel=0.1)
        assert seconds_for(fit, "2,5-3,5") == pytest.approx([60], rel=0.1)
        assert fit.summary["outliers"] >= 1


def test_each_time_band_has_its_own_costs_in_the_users_zone():
    streets, points = grid(), pd.concat([drives(0, slow_s=60), drives(6, slow_s=20)])
    result = api.match(streets, points.reset_index(drop=True), matcher="hmm")
    # The drives are at 08:00 and 14:00 in UTC, and so at 17:00 and 23:00 in Tokyo.
    fit = fit_costs(streets, result, bands="16, 19:30", time_zone="Asia/Tokyo")
    assert fit.costs["band"][:2].tolist() == ["16:00-19:30", "19:30-16:00"]
    assert seconds_for(fit, "2,5-3,5") == pytest.approx([60, 20], rel=0.1)
    predicted = predict_costs(streets, fit, result)["predicted"].to_numpy()
    assert predicted == pytest.approx(result.routes["duration_s"].to_numpy(), rel=0.05)


def test_an_update_and_a_prediction_read_local_times_in_the_zone_of_their_fit():
    streets, points = grid(), pd.concat([drives(0, slow_s=60), drives(6, slow_s=20)])
    routes = pd.DataFrame(api.match(streets, points, matcher="hmm").segments)
    for name in ("entry_time", "exit_time"):
        routes[name] = routes[name].dt.tz_convert("Asia/Tokyo").dt.tz_localize(None)
    zone = {"time_zone": "Asia/Tokyo"}
    fit = fit_costs(streets, routes, bands="16, 19:30", **zone)
    updated = fit_costs(streets, routes, update=fit)
    assert updated.costs["trips"].tolist() == (2 * fit.costs["trips"]).tolist()
    told = predict_costs(streets, fit, routes, **zone)
    pd.testing.assert_frame_equal(predict_costs(streets, fit, routes), told)
    elsewhere = fit_costs(streets, routes, update=fit, time_zone="Europe/Paris")
    assert "Asia/Tokyo" in elsewhere.summary["notes"][0]


def test_the_matcher_gets_seconds_for_the_directions_that_were_driven(tmp_path):
    streets = grid()
    fit_costs(streets, api.match(streets, drives(), matcher="hmm")).save(tmp_path / "fit.gpkg")
    seconds = read_travel_seconds(tmp_path / "fit.gpkg", prepare(streets, Settings()))
    row = streets["id"].tolist().index("2,5-3,5")
    assert seconds[2 * row + 1] == pytest.approx(60, rel=0.1)
    assert np.isnan(seconds[2 * row])


def test_the_sample_has_costs_for_its_lawful_directions_drawn_the_way_of_travel():
    fit = fit_costs(job.SAMPLE, api.match(job.SAMPLE, job.SAMPLE))
    assert fit.summary["notes"][0] == "The routes are the transformer's."
    rows = fit.costs.to_crs(fit.costs.estimate_utm_crs())
    start, end = (shapely.get_coordinates(rows.interpolate(at, normalized=True)) for at in (0, 1))
    turn = np.arctan2(*(end - start).T) - np.radians(rows["bearing"])
    assert (np.cos(turn) > 0.99).all()
    assert set(rows.groupby("segment_id").size()) == {1, 2}
