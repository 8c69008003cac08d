"""Labelled trips laid along their routes, from which training windows are cut afresh each time."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..compiled import Array
from ..errors import InputError
from ..matching.anchors import find_anchors
from ..metrics import TokenRoutes
from ..ragged import owners_of, starts_by_owner, starts_of
from ..streets.network import Network
from ..translation.align import align
from ..translation.legs import positions
from ..translation.streets import Streets
from ..translation.windows import spaced
from ..trips import Fixes

_FARTHEST_M = 250.0
_DROPPED_FIXES, _HALF_RATE_WINDOWS, _SHORT_WINDOWS, _RESAMPLED_WINDOWS = 0.04, 0.08, 0.15, 0.6
_JITTER_M, _ERROR_SPREAD = 4.0, 0.3


class Drawn(NamedTuple):
    xy: Array  # (windows, points, 2)
    points: Array  # in each window; the rest is padding
    first: Array  # of the window's edges, among the pool's
    length: Array


class WindowPool:
    def __init__(self, streets: Streets, fixes: Fixes, truth: TokenRoutes, interval_s: float):
        self._streets, anchors = streets, find_anchors(fixes)
        is_token = spaced(anchors.records, anchors.run_start, interval_s)
        run, xy = owners_of(anchors.run_start)[is_token], positions(anchors.records)[is_token]
        edge_start, self.edges, is_gap = edge_routes(streets.network, truth)
        point_start = starts_by_owner(anchors.run_trip[run], len(edge_start) - 1)
        place, offset_m, distance = align(streets.geometry, edge_start, self.edges, point_start, xy)
        is_used = (place >= 0) & (distance < _FARTHEST_M)
        if not is_used.any():
            raise InputError("No GPS point lies near its trip's route. Check the trip ids.")
        run, self.xy, place, offset_m = (values[is_used] for values in (run, xy, place, offset_m))

        length_m = streets.geometry.length_m[self.edges].astype(float)
        self.street_m = float(length_m.mean())
        self._edge_start_m = np.cumsum(length_m) - length_m
        self._along_m = self._edge_start_m[place] + np.clip(offset_m, 0.01, length_m[place] - 0.01)
        self._error = self.xy - streets.places(self.edges[place], offset_m)
        # No window reaches over a pause, or over a break in the route.
        begins = np.diff(run + np.cumsum(is_gap)[place], prepend=-1) > 0
        starts = np.append(np.flatnonzero(begins), len(run))
        self._first, self._last = (
            ends[owners_of(starts)] for ends in (starts[:-1], starts[1:] - 1)
        )

    def draw(
        self, size: int, points: int, streets: int, is_varied: bool, rng: np.random.Generator
    ) -> Drawn:
        """Varied windows lose some fixes, and most are sampled anew along the route."""
        middle = rng.integers(len(self.xy), size=size)
        first = np.maximum(middle - rng.integers(points // 2, size=size), self._first[middle])
        last = self._last[middle][:, None]
        is_thin = (rng.random((size, points)) < _DROPPED_FIXES) | (
            rng.random((size, 1)) < _HALF_RATE_WINDOWS
        )
        hops = 1 + is_thin * is_varied
        point = first[:, None] + np.cumsum(hops, axis=1) - hops
        is_short = rng.random(size) < _SHORT_WINDOWS
        wanted = np.where(is_short, rng.integers(1, points, size), points)
        count, point = np.minimum((point <= last).sum(axis=1), wanted), np.minimum(point, last)

        is_anew = (rng.random((size, 1)) < _RESAMPLED_WINDOWS) & is_varied
        phase, following = rng.random((size, 1)) * is_anew, np.minimum(point + 1, last)
        along_m = (1 - phase) * self._along_m[point] + phase * self._along_m[following]
        place = np.searchsorted(self._edge_start_m, along_m, side="right") - 1
        # The error is borrowed from a neighbouring fix, so it keeps the place's noise and bias.
        error = self._error[np.where(rng.random(point.shape) < phase, following, point)]
        spread = rng.lognormal(0, _ERROR_SPREAD, (*point.shape, 1))
        anew = error * spread + rng.normal(0, _JITTER_M, error.shape)
        on_route = self._streets.places(self.edges[place], along_m - self._edge_start_m[place])
        xy = on_route + np.where(is_anew[:, :, None], anew, error)

        count = np.minimum(count, (place - place[:, :1] < streets).sum(axis=1))
        return Drawn(xy, count, place[:, 0], place[np.arange(size), count - 1] - place[:, 0] + 1)


def edge_routes(network: Network, truth: TokenRoutes) -> tuple[Array, Array, Array]:
    """Routes of street rows as routes of edges: their starts, the edges, and which follow a gap.

    An edge can hold several rows, and a row that runs through junctions lies on several edges.
    """
    stretches, graph = network.stretches, network.graph
    edges_of: dict[int, list[int]] = defaultdict(list)
    edge = 2 * owners_of(stretches.start)[:, None] + [0, 1]
    is_open, token = stretches.row >= 0, 2 * stretches.row + stretches.forward
    for one, on in np.unique([token[is_open], edge[is_open]], axis=1).T.tolist():
        edges_of[one].append(on)
    exits = [graph.turn_edge[low:high].tolist() for low, high in pairwise(graph.turn_start)]

    edges: list[int] = []
    counts, gaps = [], []
    for low, high in pairwise(truth.start):
        first, row = len(edges), list[int]()
        for one in [*truth.tokens[low:high].tolist(), -1]:
            left, row = row, edges_of[one]
            if left and edges[-1] in row:
                continue
            way = _way_onto(row, edges[-1], left, exits) if left else None
            if way is None:
                for _ in left[1:]:
                    edges += [onto for onto in exits[edges[-1]] if onto in left][:1]
                gaps.append(len(edges))
                later = {onto for on in row for onto in exits[on]}
                way = sorted(row, key=later.__contains__)[:1]
            edges += way
        counts.append(len(edges) - first)
    is_gap = np.isin(np.arange(len(edges)), gaps)
    return starts_of(np.array(counts)), np.array(edges, np.int64), is_gap


def _way_onto(
    goal: list[int], edge: int, through: list[int], exits: Sequence[list[int]]
) -> list[int] | None:
    ways, seen = deque([[edge]]), {edge}
    while ways:
        way = ways.popleft()
        for onto in exits[way[-1]]:
            if onto in goal:
                return [*way[1:], onto]
            if onto in through and onto not in seen:
                seen.add(onto)
                ways.append([*way, onto])
    return None
