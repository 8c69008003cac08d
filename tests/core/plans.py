"""Small street plans and drives on them, in metres."""

from itertools import pairwise

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from streetmatch.core import api

CRS = 32618
ORIGIN = np.array([585_000.0, 4_510_000.0])
BLOCK = 150.0
START = pd.Timestamp("2024-03-14 08:00:00", tz="UTC")


def street_layer(lines, **columns):
    shapes = [shapely.LineString(np.array(line) + ORIGIN) for line in lines]
    return gpd.GeoDataFrame({"id": range(1, len(lines) + 1), **columns}, geometry=shapes, crs=CRS)


def grid(size=7):
    """Two-way streets drawn east and north, named as in "0,0-1,0"."""
    ends = [
        ((x, y), (x + dx, y + dy))
        for x in range(size)
        for y in range(size)
        for dx, dy in ((1, 0), (0, 1))
        if max(x + dx, y + dy) < size
    ]
    streets = street_layer([np.array(pair) * BLOCK for pair in ends])
    return streets.assign(id=[f"{a[0]},{a[1]}-{b[0]},{b[1]}" for a, b in ends])


def along(corners, step_m=50.0):
    """Places every `step_m` along corners that are given in blocks."""
    line = shapely.LineString(np.array(corners, float) * BLOCK)
    distances = np.append(np.arange(0, line.length - 1, step_m), line.length)
    return shapely.get_coordinates(shapely.line_interpolate_point(line, distances))


def point_layer(xy, every_s=5.0, noise_m=3.0, trip="a", seed=0, seconds=None):
    xy = np.array(xy, float) + np.random.default_rng(seed).normal(0, noise_m, np.shape(xy))
    seconds = np.arange(len(xy)) * every_s if seconds is None else np.array(seconds, float)
    times = START + pd.to_timedelta(seconds, unit="s")
    shapes = gpd.points_from_xy(*(xy + ORIGIN).T)
    return gpd.GeoDataFrame({"trip_id": trip, "time": times}, geometry=shapes, crs=CRS)


def expected(corners):
    """The (id, forward) of each grid street that a drive along these corners touches."""
    route = []
    for a, b in pairwise(np.array(corners, float)):
        axis = int(a[0] == b[0])
        low, high = sorted((a[axis], b[axis]))
        blocks = list(range(int(np.floor(low)), int(np.ceil(high))))
        forward = int(b[axis] > a[axis])
        for block in blocks if forward else blocks[::-1]:
            x, y = (int(a[0]), block) if axis else (block, int(a[1]))
            route.append((f"{x},{y}-{x + 1 - axis},{y + axis}", forward))
    return route


def route_of(result, trip=None):
    segments = result.segments
    rows = segments if trip is None else segments[segments["trip_id"] == trip]
    return list(zip(rows["segment_id"], rows["forward"], strict=True))


def matched_by_both(streets, points, **options):
    """The HMM's result, once the transformer is seen to give the same routes."""
    hmm, transformer = (
        api.match(streets, points, matcher=matcher, **options) for matcher in ("hmm", "transformer")
    )
    assert route_of(transformer) == route_of(hmm)
    return hmm


ZIGZAG = [(0.5, 1), (3, 1), (3, 3), (5, 3), (5, 5.5)]
