"""The search for candidates and moves, against slower ways to the same answer."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapely
from plans import street_layer
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from streetmatch.core import job
from streetmatch.core.matching import anchors, forest, lattice, nearby, paths
from streetmatch.core.ragged import owners_of
from streetmatch.core.settings import Settings
from streetmatch.core.streets.cache import prepare
from streetmatch.core.training.simulate import Fleet, simulate


@pytest.mark.parametrize("seed", range(3))
def test_the_nearest_street_is_found_among_winding_streets_in_distant_towns(seed):
    rng = np.random.default_rng(seed)
    towns = rng.uniform(-150_000, 150_000, (40, 2))
    lines = [town + np.cumsum(rng.normal(0, 60, (9, 2)), axis=0) for town in towns.repeat(6, 0)]
    shapes = prepare(street_layer(lines), Settings()).shapes
    places = np.zeros(3000, anchors.ANCHOR)
    xy = rng.choice(shapes.xy, len(places)) + rng.normal(0, 130, (len(places), 2))
    places["x"], places["y"], places["scale"] = *xy.T, 1.0

    links = shapely.STRtree(shapely.linestrings(shapes.xy, indices=shapes.vertex_link))
    wanted = links.query_nearest(shapely.points(xy), return_distance=True, all_matches=False)[1]
    wanted[wanted > nearby.SEARCH_RADIUS_M] = np.inf
    assert 0.5 < np.isfinite(wanted).mean() < 0.99
    assert nearby.nearest_street_m(shapes, places) == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("interval_s", [2, 30, 120])
def test_buffers_that_run_out_and_trees_that_are_kept_change_no_move(interval_s, monkeypatch):
    monkeypatch.setattr(lattice, "_DRAFTS_IN_ANCHOR", 0)
    monkeypatch.setattr(lattice, "_MOVES_IN_ANCHOR", 0)
    network = prepare(job.SAMPLE, Settings())
    fixes = simulate(network, 40, 1, Fleet(interval_s, 25))[0].in_plane(network.plane)
    cramped, warm = lattice.LatticeBuilder(network), lattice.LatticeBuilder(network)
    cramped._forest = forest.new_forest(len(network.graph.cost), 50)
    *_, wanted = (warm.build(fixes) for _ in range(6))
    found = cramped.build(fixes)
    assert np.array_equal(found.path_edges, wanted.path_edges)
    assert np.array_equal(found.hmm_scores, wanted.hmm_scores)


@pytest.mark.parametrize("room", [2000, 1 << 22])
def test_threads_that_plant_in_one_forest_find_the_same_moves(room, monkeypatch):
    network = prepare(job.SAMPLE, Settings())
    fixes = simulate(network, 200, 2, Fleet(30, 25))[0].in_plane(network.plane)
    batches = [fixes.of(slice(first, first + 10)) for first in range(0, 200, 10)] * 3
    wanted = [lattice.LatticeBuilder(network).build(batch) for batch in batches]
    monkeypatch.setattr(lattice, "_FOREST_ROOM", room)
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lattice.LatticeBuilder(network).build, batches))
    for ours, theirs in zip(found, wanted, strict=True):
        assert np.array_equal(ours.path_edges, theirs.path_edges)
        assert np.array_equal(ours.hmm_scores, theirs.hmm_scores)


def test_paths_cost_what_scipy_finds():
    graph = prepare(job.SAMPLE, Settings()).graph
    edges, bound = len(graph.cost), 20_000
    costs = graph.turn_cost + graph.cost[owners_of(graph.turn_start)]
    matrix = csr_array((costs, graph.turn_edge, graph.turn_start), (edges, edges))
    trees, search = forest.new_forest(edges, 1 << 20), paths.new_search(graph)
    search.target_of[:], hits = 0, np.empty(edges + 1, np.uint32)
    goal = (0.0, 0.0, 1e9, edges)
    for root in np.random.default_rng(0).choice(np.flatnonzero(graph.is_open), 30):
        wanted = dijkstra(matrix, indices=root) - graph.cost[root]
        count = paths.entries_at_targets(graph, trees, search, root, bound, goal, False, hits)
        found = trees.entries[hits[:count]]
        found = found[found["edge"] != root]
        assert set(found["edge"]) | {root} == set(np.flatnonzero(wanted <= bound))
        assert np.array_equal(found["cost"], wanted[found["edge"]])
