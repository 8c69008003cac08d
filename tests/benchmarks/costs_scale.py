"""Time a million observations on 100,000 segments: `python tests/benchmarks/costs_scale.py`.

The streets are a grid. Each simulated trip is ten blocks long and has one total. They are written
as files, and `streetmatch costs` runs on them in a process of its own.
"""

import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyarrow.csv
import shapely
from command import streetmatch

SIDE, BLOCK_M, TRIPS, BLOCKS = 159, 100.0, 1_000_000, 10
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


def write_inputs(folder):
    streets, tokens, trip = grid(), walks(TRIPS, BLOCKS), np.arange(TRIPS)
    by_street = random.lognormal(0, 0.3, 2 * SIDE)[streets["name"]].repeat(2)
    cost = 9 * by_street * random.lognormal(0, 0.2, len(by_street))
    total = cost[tokens].sum(axis=1) * random.lognormal(0, 0.2, TRIPS)
    total[::1000] += 3600
    streets.to_file(folder / "streets.gpkg")
    steps = {"trip_id": trip.repeat(BLOCKS), "seq": np.tile(np.arange(BLOCKS), TRIPS)}
    steps |= {"id": tokens.ravel() // 2, "forward": tokens.ravel() % 2}
    pyarrow.csv.write_csv(pa.table(steps), folder / "routes.csv")
    pyarrow.csv.write_csv(pa.table({"trip_id": trip, "s": total.round(1)}), folder / "totals.csv")


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    write_inputs(folder)
    inputs = (folder / "streets.gpkg", folder / "routes.csv", "--totals", folder / "totals.csv")
    run = streetmatch("costs", *inputs, "-o", folder / "out.gpkg", "--quiet")
    print(run["segments"], run["held_out"])
    print(f"{run['seconds']:.1f} s, {run['peak_mb']:.0f} MB at the peak")
