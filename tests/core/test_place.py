import numpy as np
import pandas as pd
import plans
import pytest

from streetmatch.core import api
from streetmatch.core.metrics import TokenRoutes
from streetmatch.core.place.cells import BIAS_Y, EVIDENCE, NOISE, fit_cells
from streetmatch.core.place.habits import best_strength, count_turns
from streetmatch.core.settings import Settings
from streetmatch.core.streets.cache import prepare

# With fixes only near its ends, nothing but habit tells this way from one with fewer turns.
HABIT = [(0.2, 1), (2, 1), (2, 2), (3, 2), (3, 3), (4, 3), (4, 4), (5.8, 4)]


def sparse_trip(trip, seed):
    xy = plans.along(HABIT, 20.0)
    rows = np.array([0, 5, 10, len(xy) - 11, len(xy) - 6, len(xy) - 1])
    return plans.point_layer(xy[rows], trip=trip, seed=seed, seconds=rows * 2.5)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    trips, route = range(40), pd.DataFrame(plans.expected(HABIT), columns=["id", "forward"])
    points = pd.concat([sparse_trip(trip, trip) for trip in trips], ignore_index=True)
    routes = pd.concat([route.assign(trip_id=trip, seq=route.index) for trip in trips])
    folder = tmp_path_factory.mktemp("place")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STREETMATCH_CACHE", str(folder))
        path = folder / "model.safetensors"
        api.train(plans.grid(), points, reference=routes, output=path, epochs=30, interval_s=1)
    return path


def matched(streets, points, **options):
    return api.match(streets, points, matcher="transformer", **options)


def test_a_trained_model_takes_the_fleets_way_between_fixes(model):
    points, habit = sparse_trip("new", 99), plans.expected(HABIT)
    assert plans.route_of(matched(plans.grid(), points)) != habit
    result = matched(plans.grid(), points, model=model)
    assert plans.route_of(result) == habit
    assert result.summary["notes"] == []


def test_the_hmm_beside_it_is_unchanged(model):
    points = sparse_trip("new", 99)
    beside = api.match(plans.grid(), points, model=model).segments.query("matcher == 'hmm'")
    alone = api.match(plans.grid(), points, matcher="hmm").segments
    assert beside["segment_id"].tolist() == alone["segment_id"].tolist()


def test_habits_carry_over_to_a_renumbered_and_redrawn_layer(model):
    streets = plans.grid()[::-1].to_crs(2263)
    streets = streets.assign(id="new " + streets["id"], geometry=streets.reverse())
    route = plans.route_of(matched(streets, sparse_trip("new", 99), model=model))
    assert route == [(f"new {street}", 1 - forward) for street, forward in plans.expected(HABIT)]


def test_it_says_how_much_applies_to_a_changed_map(model):
    streets = plans.grid().query("id != '3,3-4,3'")
    notes = matched(streets, sparse_trip("new", 99), model=model).summary["notes"]
    assert "streets that are the same" in notes[0]


def test_it_matches_another_city_and_says_so(model):
    streets, points = plans.grid(), plans.point_layer(plans.along(plans.ZIGZAG))
    for layer in (streets, points):
        layer.geometry = layer.translate(-90_000, 20_000)
    result = matched(streets, points, model=model)
    assert plans.route_of(result) == plans.expected(plans.ZIGZAG)
    assert "None of the streets" in result.summary["notes"][0]


def test_cells_recover_bias_and_noise():
    rng = np.random.default_rng(0)
    xy = np.repeat([(10.0, 10.0), (1000.0, 10.0)], 400, axis=0)
    north_m = np.concatenate([rng.normal(12, 2, 400), rng.normal(0, 30, 400)])
    side = rng.choice([-1.0, 1.0], 800)
    cells = fit_cells(xy, np.outer(side, [0, 1]), side * north_m)
    biased, noisy, unseen = cells.at(np.array([(10.0, 10.0), (1000.0, 10.0), (500.0, 500.0)]))
    assert biased[BIAS_Y] == pytest.approx(12, abs=1)
    assert noisy[BIAS_Y] == pytest.approx(0, abs=4)
    assert noisy[NOISE] > biased[NOISE]
    assert biased[EVIDENCE] > 0.9
    assert not unseen.any()


def test_counts_are_trusted_only_if_they_predict_other_trips():
    network = prepare(plans.grid(), Settings())
    row = {street: number for number, street in enumerate(network.rows["segment_id"])}

    def strength(corners):
        route = [2 * row[street] + forward for street, forward in plans.expected(corners)]
        routes = TokenRoutes(np.arange(21) * len(route), np.tile(route, 20))
        return best_strength(network.graph, count_turns(network, routes))

    turn_cost = network.graph.turn_cost
    generic = np.random.default_rng(0).poisson(30 * np.exp(-turn_cost / 330))
    assert strength(HABIT) < 2 < 30 < best_strength(network.graph, generic)
