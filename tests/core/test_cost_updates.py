import pytest
import shapely
from rides import Town, articles_experiment, learn

from streetmatch.core.costs.api import fit_costs, predict_costs, read_costs
from streetmatch.core.errors import InputError


@pytest.fixture
def town():
    return Town()


def test_a_saved_fit_takes_new_trips_nearly_as_well_as_a_fit_of_all(town, tmp_path):
    routes = town.walks(1200)
    totals, is_old = town.totals(routes, noise=1), routes["trip_id"] < 100
    first = fit_costs(town.streets, routes[is_old], totals)
    first.save(tmp_path / "first.gpkg")

    updated = fit_costs(town.streets, routes[~is_old], totals, update=tmp_path / "first.gpkg")

    whole = fit_costs(town.streets, routes, totals)
    assert town.error(updated) < min(town.error(first) / 5, 2 * town.error(whole))
    assert updated.costs["trips"].tolist() == whole.costs["trips"].tolist()
    ratio = updated.costs["uncertainty"] / whole.costs["uncertainty"]
    assert ratio.between(0.6, 1.6).all()
    assert (updated.summary["trips"], updated.summary["earlier_trips"]) == (1100, 100)
    assert read_costs(tmp_path / "first.gpkg").costs["cost"].equals(first.costs["cost"])


def test_the_articles_ordering_of_single_steps_averaging_and_batching(town):
    steps, averaged_steps, batches, averaged_batches = articles_experiment(town, steps=400)
    assert steps > max(averaged_steps, batches)
    assert min(averaged_steps, batches) > 1.5 * averaged_batches


def test_old_trips_are_forgotten_only_when_asked(town):
    before, street = learn(town, 600), ("0,1-1,1", 1)
    old_cost = town.cost[street]
    town.cost[street] += 10
    kept, fresh = (learn(town, 600, update=before, half_life=h) for h in (None, 80))
    assert town.column(kept)[street] == pytest.approx(old_cost + 5, abs=1.5)
    assert town.column(fresh)[street] == pytest.approx(old_cost + 10, abs=0.8)
    assert fresh.costs["uncertainty"].mean() > 1.5 * kept.costs["uncertainty"].mean()


def test_one_wild_trip_does_not_spoil_a_fit_and_is_predicted_before_it_is_learned(town):
    before, routes = learn(town, 500, intercept=True), town.walks(1)
    after = fit_costs(town.streets, routes, town.totals(routes).assign(total=3600), update=before)
    assert (after.costs["cost"] - before.costs["cost"]).abs().max() < 0.1
    assert after.summary["outliers"] == 1
    expected = predict_costs(town.streets, before, routes)["predicted"]
    assert after.held_out["predicted"].tolist() == pytest.approx(expected.tolist())


def test_new_trips_tell_apart_streets_that_were_only_driven_together(town):
    def status(paths, **options):
        routes = town.routes(paths)
        fit = fit_costs(town.streets, routes, town.totals(routes), **options)
        marks = town.column(fit, "status")
        return fit, [marks[street, 1] for street in ("0,0-1,0", "1,0-2,0", "2,0-2,1", "2,1-2,2")]

    first, marks = status([[(0, 0), (2, 0), (2, 1)]] * 3)
    assert marks == ["together", "together", "together", "never_driven"]
    _, marks = status([[(2, 0), (2, 2)]], update=first)
    assert marks == ["together", "together", "measured", "measured"]


def test_a_fit_follows_streets_that_are_shuffled_and_redrawn_but_refuses_another_map(town):
    fit, routes = learn(town, 200), town.walks(20)
    redrawn = town.streets.assign(geometry=shapely.reverse(town.streets.geometry))[::-1]
    found = predict_costs(redrawn.to_crs(4326), fit, routes.eval("forward = 1 - forward"))
    expected = predict_costs(town.streets, fit, routes)
    assert found["predicted"].tolist() == pytest.approx(expected["predicted"].tolist())
    larger = town.streets.assign(geometry=town.streets.scale(2, 2, origin=(585_000, 4_510_000)))
    with pytest.raises(InputError, match="fitted on other streets"):
        predict_costs(larger, fit, routes)


def test_an_update_keeps_the_options_of_its_fit(town):
    fit = learn(town, 50, intercept=True)
    assert learn(town, 5, update=fit).summary["fixed_part"] is not None
    with pytest.raises(InputError, match="--tie-directions differs"):
        learn(town, 5, update=fit, tie_directions=True)
    with pytest.raises(InputError, match="is of totals"):
        fit_costs(town.streets, town.walks(5), update=fit)
