"""What is known of each directed street row before any trip is seen."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..compiled import Array
from ..streets.axis import StreetAxis
from ..streets.network import Network

_AREA_M = 600.0
_SAME_LENGTH_M = 0.5


class Directed(NamedTuple):
    """All by token, 2 * row + forward. Tokens with the same number in a field belong together."""

    is_open: Array
    length_m: Array
    free_s: Array  # at the posted speed, or the usual one for the class
    bearing: Array  # from start to end, in degrees from north
    road_class: Array
    area: Array
    street: Array
    both_ways: Array


def describe(network: Network) -> Directed:
    rows, axis, length_m = network.rows, StreetAxis(network), network.row_length_m
    start, end = (axis.places(along_m, network.shapes.xy) for along_m in (axis.from_m, axis.to_m))
    stretch, way = np.nonzero(axis.token >= 0)
    token = axis.token[stretch, way]
    is_open = np.bincount(token, minlength=2 * len(rows)) > 0
    step = (end - start)[stretch] * (1 - 2 * way)[:, None]
    chord: Array = np.column_stack([np.bincount(token, values, len(is_open)) for values in step.T])
    chord = np.where(is_open[:, None], chord, -chord[np.arange(len(is_open)) ^ 1]).round(1) + 0.0

    home = np.zeros(len(rows), np.int64)
    home[token // 2] = stretch
    square = ((start + end)[home] / 2 // _AREA_M).astype(np.int64)
    name = pd.factorize(rows["name"])[0]
    # Without a name, a street is as much as runs from one junction to the next.
    street = np.where(name >= 0, name, name.max() + 1 + axis.link[home])
    road_class = (
        rows.groupby(["road_class", "speed_kmh", name < 0], dropna=False).ngroup().to_numpy()
    )

    # Some layers hold a two-way street as two rows.
    both_ways = np.arange(len(rows))
    pairs = np.sort(network.stretches.row, axis=1)
    is_pair = (pairs[:, 0] >= 0) & (np.ptp(length_m[pairs], axis=1) < _SAME_LENGTH_M)
    both_ways[pairs[is_pair, 1]] = pairs[is_pair, 0]

    area = pd.factorize((square[:, 0] << 32) + square[:, 1])[0]
    free_s = np.maximum(length_m, 0.1) * 3.6 / rows["speed_kmh"].to_numpy(float)
    return Directed(
        is_open,
        length_m.repeat(2),
        free_s.repeat(2),
        np.degrees(np.arctan2(*chord.T)) % 360,
        *(values.repeat(2) for values in (road_class, area, street, both_ways)),
    )
