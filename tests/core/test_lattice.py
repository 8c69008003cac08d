"""The search for candidates and moves, against slower ways to the same answer."""

import numpy as np
import pytest
import shapely
from plans import street_layer

from streetmatch.core import job
from streetmatch.core.matching import anchors, lattice, moves, nearby, paths, pruning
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
    cramped._drafts, cramped._kept = np.empty(1, moves.DRAFT), pruning.new_kept(1)
    cramped._forest = cramped._forest._replace(entries=np.empty(5000, paths.ENTRY))
    *_, wanted = (warm.build(fixes) for _ in range(6))
    found = cramped.build(fixes)
    assert np.array_equal(found.path_edges, wanted.path_edges)
    assert np.array_equal(found.hmm_scores, wanted.hmm_scores)
