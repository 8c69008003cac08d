"""Time a million observations on 100,000 segments: `python tests/benchmarks/costs_scale.py`.

The streets are a grid and the trips are simulated. The time runs from the observations in memory
to costs with their uncertainty and held-out error. An argument sets the blocks in an observation.
"""

# ruff: noqa: E402

import resource
import runpy
import sys
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

runpy.run_path(str(Path(__file__).parents[2] / "core" / "launch.py"))["import_package"]()

from streetmatch.core.costs import held_out
from streetmatch.core.costs.cells import Cells
from streetmatch.core.costs.directed import describe
from streetmatch.core.costs.fit import fit
from streetmatch.core.costs.observations import Observations, share_matrix
from streetmatch.core.costs.options import TIME, CostOptions
from streetmatch.core.settings import Settings
from streetmatch.core.streets.cache import prepare

SIDE, BLOCK_M, OBSERVATIONS, LEGS = 159, 100.0, 1_000_000, 20
STEPS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
random = np.random.default_rng(0)


def grid():
    """Row 2 * (x * SIDE + y) runs east from a corner, and the next one north."""
    x, y, north = (v.ravel() for v in np.meshgrid(*map(range, (SIDE, SIDE, 2)), indexing="ij"))
    ends = np.stack([np.column_stack([x, y]), np.column_stack([x + 1 - north, y + north])], axis=1)
    lines = shapely.linestrings(ends * BLOCK_M + (585_000, 4_510_000))
    name = np.where(north, x, SIDE + y)
    return gpd.GeoDataFrame({"id": range(len(x)), "name": name}, geometry=lines, crs=32618)


def walks(trips, blocks):
    """Tokens, by trip and block. A driver turns at one corner in five, and at the edge."""
    place, heading = random.integers(0, SIDE, (trips, 2)), random.integers(0, 4, trips)
    tokens = np.empty((trips, blocks), np.int32)
    for block in range(blocks):
        heading = (heading + random.choice([0, 1, 3], trips, p=[0.8, 0.1, 0.1])) % 4
        for _ in range(2):
            heading = (heading + ((place + STEPS[heading]) // SIDE != 0).any(axis=1)) % 4
        x, y = np.minimum(place, place + STEPS[heading]).T
        tokens[:, block] = 2 * (2 * (x * SIDE + y) + heading % 2) + (heading < 2)
        place = place + STEPS[heading]
    return tokens


def observations(streets, blocks):
    tokens = walks(OBSERVATIONS // LEGS, LEGS * blocks).reshape(OBSERVATIONS, blocks)
    by_street = random.lognormal(0, 0.3, 2 * SIDE)[streets["name"]].repeat(2)
    cost = 9 * by_street * random.lognormal(0, 0.2, len(by_street))
    total = cost[tokens].sum(axis=1) * random.lognormal(0, 0.2, OBSERVATIONS)
    total[::1000] += 3600
    row = np.arange(OBSERVATIONS)
    shape = OBSERVATIONS, len(cost)
    shares = share_matrix(row.repeat(blocks), tokens.ravel(), np.ones(tokens.size), *shape)
    length_m = np.full(OBSERVATIONS, blocks * BLOCK_M)
    return Observations(shares, total, length_m, row // LEGS, np.full(OBSERVATIONS, np.nan)), cost


blocks = int(sys.argv[1]) if sys.argv[1:] else 10
streets = grid()
network = prepare(streets, Settings())
seen, truth = observations(streets, blocks)
began, began_cpu = time.perf_counter(), time.process_time()
cells = Cells(describe(network), CostOptions())
seen = cells.gather(seen, "UTC")
fitted = fit(
    cells,
    seen,
    random.random(OBSERVATIONS // LEGS),
    TIME,
    lambda done, stage: print(f"{time.process_time() - began_cpu:5.1f} s  {stage}"),
)
print(
    f"{OBSERVATIONS:,} observations of {blocks} blocks on {(fitted.state.trips > 0).sum():,} "
    f"directed segments: {time.perf_counter() - began:.1f} s, "
    f"{time.process_time() - began_cpu:.1f} s of CPU, "
    f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB at the peak"
)
print(f"mean error of a segment: {np.abs(fitted.state.cost[:-1] / truth - 1).mean():.1%}")
print(held_out.summarise(fitted.held_out))
