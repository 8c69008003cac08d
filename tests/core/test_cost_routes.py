import numpy as np
import pytest
import shapely
from plans import BLOCK, CRS, ORIGIN
from pyproj import Transformer
from rides import Town

from streetmatch.core.costs.api import cheapest_route, fit_costs
from streetmatch.core.errors import InputError


@pytest.fixture(scope="module")
def town():
    """Each block costs 1, but going east along row 1 costs 10. A trip costs 2 more."""
    town = Town(size=4)
    town.cost[:] = 1.0
    town.cost[[(f"{x},1-{x + 1},1", 1) for x in range(3)]] = 10
    town.trips = town.walks(400)
    town.fares = town.totals(town.trips).eval("total = total + 2")
    return town


def compare(town, start, end, streets=None, **options):
    fit = fit_costs(town.streets, town.trips, town.fares, intercept=True)
    places = ORIGIN + BLOCK * np.array([start, end])
    streets = town.streets if streets is None else streets
    return cheapest_route(streets, fit, *places, **options).set_index("route")


def test_the_cheapest_route_goes_round_a_dear_street(town):
    routes = compare(town, (0.1, 1.05), (2.9, 0.95))
    assert routes["cost"].tolist() == pytest.approx([2 + 0.1 + 5 + 0.1, 2 + 28], abs=0.01)
    assert (routes["length_m"] / BLOCK).tolist() == pytest.approx([5.2, 2.8], abs=0.01)
    assert routes.length.tolist() == pytest.approx(routes["length_m"].tolist(), rel=0.001)
    corners = (shapely.get_coordinates(routes.geometry["cheapest"]) - ORIGIN) / BLOCK
    assert corners[[0, 1, -2, -1]].ravel() == pytest.approx([0.1, 1, 0, 1, 3, 1, 2.9, 1], abs=0.001)


def test_the_other_direction_has_its_own_cost(town):
    routes = compare(town, (2.9, 1), (0.1, 1))
    assert routes["cost"].tolist() == pytest.approx([4.8, 4.8], abs=0.01)


def test_places_on_one_block_obey_its_one_way_rule(town):
    streets = town.streets.assign(oneway=(town.streets["id"] == "1,2-2,2").astype(int))
    ahead, behind = (
        compare(town, *ends, streets)["length_m"]["shortest"] / BLOCK
        for ends in ([(1.2, 2), (1.7, 2)], [(1.7, 2), (1.2, 2)])
    )
    assert (ahead, behind) == pytest.approx((0.5, 3.5), abs=0.01)
    assert compare(town, (1.2, 2), (1.2, 2))["length_m"].tolist() == [0, 0]


def test_places_may_be_in_another_crs(town):
    fit = fit_costs(town.streets, town.trips, town.fares, intercept=True)
    to_degrees = Transformer.from_crs(CRS, 4326, always_xy=True).transform
    places = [to_degrees(*ORIGIN + BLOCK * np.array(at)) for at in ((0.5, 2), (2.5, 2))]
    routes = cheapest_route(town.streets, fit, *places, crs=4326)
    assert routes["cost"].tolist() == pytest.approx([4, 4], abs=0.01)


def test_what_cannot_be_routed_is_explained(town):
    with pytest.raises(InputError, match="The end is over 2 km"):
        compare(town, (0, 0), (90, 0))
    with pytest.raises(InputError, match="No lawful route"):
        compare(town, (2.5, 2), (0.5, 1), town.streets.assign(oneway=1))
    with pytest.raises(InputError, match="no bands"):
        compare(town, (0, 0), (1, 1), band="07:00-10:00")
