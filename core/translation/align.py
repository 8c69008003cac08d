"""Place points on a route that is already known, in order and never backwards."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..compiled import Array, kernel
from .streets import Geometry, project

_KEPT = 8
_USUAL_MISS_M = 20.0
_DETOUR_M, _DEAREST_DETOUR = 120.0, 15.0
_LEAST_REACH_M = 4000.0
_LOST_M, _MOST_LOST = 150.0, 20
_FAR_FROM_AN_END_M = 400.0


class Alignment(NamedTuple):
    place: Array  # by point: an index into the edges, or -1 if its route is empty
    offset_m: Array
    distance: Array  # in units of the plane


@kernel
def align(
    geometry: Geometry, edge_start: Array, edges: Array, point_start: Array, xy: Array
) -> Alignment:
    """Viterbi over the few cheapest places of each point, so time is linear in trip length."""
    shape = (len(xy), _KEPT)
    place, came_from = np.full(shape, -1, np.int32), np.zeros(shape, np.int8)
    cost, offset_m, distance = np.full(shape, np.inf), np.zeros(shape), np.zeros(shape)
    found = Alignment(np.full(len(xy), -1), np.zeros(len(xy)), np.zeros(len(xy)))
    for route in range(len(edge_start) - 1):
        own, first = edges[edge_start[route] : edge_start[route + 1]], point_start[route]
        last = point_start[route + 1] - 1
        if not len(own) or last < first:
            continue
        along_m, lost = np.zeros(len(own) + 1), 0
        along_m[1:] = np.cumsum(geometry.length_m[own].astype(np.float64))
        for point in range(first, last + 1):
            low, high, chord = 0, len(own), 0.0
            if point > first:
                chord = math.hypot(xy[point, 0] - xy[point - 1, 0], xy[point, 1] - xy[point - 1, 1])
                kept = np.argmin(cost[point - 1])
                best = place[point - 1, kept]
                low = place[point - 1][place[point - 1] >= 0].min()
                # Points far from the route may be waiting for it to come back from a detour.
                lost = min(lost + 1, _MOST_LOST) if distance[point - 1, kept] > _LOST_M else 0
                reach_m = along_m[best + 1] + _LEAST_REACH_M * (1 + lost) + 3 * chord
                high = min(np.searchsorted(along_m, reach_m), high)
            for index in range(low, high):
                apart, offset = project(geometry, own[index], xy[point, 0], xy[point, 1])
                own_cost, worst = (
                    2 * math.log1p((apart / _USUAL_MISS_M) ** 2),
                    np.argmax(cost[point]),
                )
                if point == last:
                    own_cost += math.log1p((along_m[-1] - along_m[index + 1]) / _FAR_FROM_AN_END_M)
                least, source, at = math.log1p(along_m[index] / _FAR_FROM_AN_END_M), 0, offset
                if point > first:
                    least = np.inf
                    for slot in range(_KEPT):
                        was, was_at = place[point - 1, slot], offset_m[point - 1, slot]
                        if 0 <= was <= index:
                            driven_m = along_m[index] + offset - along_m[was] - was_at
                            detour = min(abs(driven_m - chord) / _DETOUR_M, _DEAREST_DETOUR)
                            total = cost[point - 1, slot] + detour
                            total -= min(driven_m, 0.0) / _USUAL_MISS_M
                            if total < least:
                                least, source = total, slot
                                at = max(offset, was_at) if was == index else offset
                if least + own_cost < cost[point, worst]:
                    cost[point, worst], place[point, worst] = least + own_cost, index
                    came_from[point, worst] = source
                    offset_m[point, worst], distance[point, worst] = at, apart
        slot = int(np.argmin(cost[last]))
        for point in range(last, first - 1, -1):
            found.place[point] = edge_start[route] + place[point, slot]
            found.offset_m[point], found.distance[point] = (
                offset_m[point, slot],
                distance[point, slot],
            )
            slot = came_from[point, slot]
    return found
