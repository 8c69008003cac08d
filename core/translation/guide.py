"""Windows and routes as a model's input, with the geometry that guides the CPU sizes.

A *cursor* follows each route along its window, and marks the first cell that is not yet passed.
Each street is described by where the cells around the cursor lie, as seen from the street's end.
All of it comes from the coordinates of tokens: a model sees no more of a fix than its cell.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..compiled import Array, inlined, kernel
from .streets import Geometry, Streets, project
from .vocabulary import Vocabulary, cell_centres

BEGIN, END = -2, -1  # in the place of an edge
CELL_FEATURES = 4
_BEHIND, _AHEAD, _BY_CELL, _OWN = 2, 3, 6, 10
STREET_FEATURES = _OWN + (_BEHIND + _AHEAD) * _BY_CELL
_USUAL_MISS_M, _PASSED_WITHIN_M = 25.0, 60.0
_PASSING = math.log1p((_PASSED_WITHIN_M / _USUAL_MISS_M) ** 2)
_USUAL_MISFIT = 0.5


class Windows(NamedTuple):
    xy: Array  # (windows, points, 2) the centres of the cells
    points: Array  # in each window; the rest is padding
    first_edges: Array  # (windows, choices) where a route may begin, or -1

    def take(self, rows: Array | slice) -> Windows:
        return Windows(*(values[rows] for values in self))


class Guidance(NamedTuple):
    features: Array  # by step, as are the next two
    cursor: Array
    misfit: Array  # of the passed cells, about 0 for a good route
    step: Array  # by choice, as are the rest
    edge: Array
    choice_features: Array


def windows_at(streets: Streets, xy: Array, count: Array) -> Windows:
    centres = cell_centres(xy)
    return Windows(centres, count, streets.near(centres[:, 0]))


def source_arrays(windows: Windows, vocabulary: Vocabulary) -> tuple[Array, Array, Array]:
    """The fields of `Source`: each window's cells between the marks for a beginning and an end."""
    (size, points, _), marks = windows.xy.shape, len(vocabulary.cell_xy)
    is_point = np.arange(points) < windows.points[:, None]
    cells = np.full((size, points + 2), marks + 1)
    cells[:, 0], cells[:, 1:-1][is_point] = marks, vocabulary.cell_tokens(windows.xy[is_point])
    hops = np.diff(windows.xy @ [1, 1j]) * is_point[:, 1:]
    hops = np.pad(hops, ((0, 0), (2, 2)))
    into, out = hops[:, :-1], hops[:, 1:]
    bend = out * into.conj() / np.maximum(abs(out * into), 1.0)
    lengths = (np.log1p(abs(hop) / 50) for hop in (into, out))
    features = np.stack([*lengths, bend.real, bend.imag], axis=2).astype(np.float32)
    return cells, features, np.arange(points + 2) < windows.points[:, None] + 2


def new_costs(routes: int, points: int) -> Array:
    """For each route and number n, the least cost of having passed the window's first n cells."""
    costs = np.full((routes, points + 1), np.inf)
    costs[:, 0] = 0
    return costs


def whole_misfit(costs: Array, count: Array) -> Array:
    """Of routes that end here, and so should have passed every cell."""
    return np.asarray(costs[np.arange(len(count)), count] + count * (_PASSING - _USUAL_MISFIT))


@inlined
def _advance(geometry: Geometry, edge: int, xy: Array, costs: Array) -> int:
    cursor = 0
    for cell in range(len(xy)):
        miss = project(geometry, edge, xy[cell, 0], xy[cell, 1])[0] / _USUAL_MISS_M
        costs[cell + 1] = min(costs[cell + 1], costs[cell] + math.log1p(miss * miss) - _PASSING)
        if costs[cell + 1] < costs[cursor]:
            cursor = cell + 1
    return cursor


@inlined
def _squashed(metres: float) -> float:
    return math.copysign(math.log1p(abs(metres) / 30), metres) / 2


@inlined
def _describe(
    out: Array, geometry: Geometry, before: int, edge: int, xy: Array, cursor: int
) -> None:
    out[0], out[1], out[2] = edge == END, before == BEGIN, min(len(xy) - cursor, 4) / 2 - 1
    if edge < 0:
        return
    out[3], out[4] = _squashed(geometry.length_m[edge]), edge == before ^ 1
    if before >= 0:
        for turn in range(geometry.turn_start[before], geometry.turn_start[before + 1]):
            if geometry.turn_edge[turn] == edge:
                angle = geometry.turn_angle[turn]
                out[5], out[6] = math.sin(angle), 1 - math.cos(angle)
    for side in range(3):
        out[7 + side] = geometry.ways_on[edge, side]
    cos, sin = geometry.heading[edge, 0], geometry.heading[edge, 1]
    for cell in range(max(cursor - _BEHIND, 0), min(cursor + _AHEAD, len(xy))):
        at, x, y = _OWN + (cell - cursor + _BEHIND) * _BY_CELL, xy[cell, 0], xy[cell, 1]
        dx, dy = x - geometry.head[edge, 0], y - geometry.head[edge, 1]
        ahead, left, apart = dx * cos + dy * sin, dy * cos - dx * sin, math.sqrt(dx * dx + dy * dy)
        out[at], out[at + 1] = _squashed(ahead), _squashed(left)
        out[at + 2], out[at + 3] = abs(out[at + 1]), ahead / (apart + 20)
        out[at + 4] = _squashed(project(geometry, edge, x, y)[0])
        out[at + 5] = 1


@kernel
def guide(
    geometry: Geometry,
    windows: Windows,
    window: Array,
    before: Array,
    edge: Array,
    costs: Array,
    route: Array,
) -> Guidance:
    """Take steps in order, each from `before` onto `edge`, and update the costs of its route."""
    steps, most = len(edge), 0
    for entered in edge:
        if entered == BEGIN:
            most += windows.first_edges.shape[1]
        else:
            most += 1 + geometry.turn_start[entered + 1] - geometry.turn_start[entered]
    features = np.zeros((steps, STREET_FEATURES), np.float32)
    cursors, misfit = np.zeros(steps, np.int64), np.zeros(steps)
    choice_step, choice_edge = np.empty(most, np.int64), np.empty(most, np.int64)
    choice_features = np.zeros((most, STREET_FEATURES), np.float32)
    count = 0
    for step in range(steps):
        entered, first, cursor = edge[step], count, 0
        xy = windows.xy[window[step], : windows.points[window[step]]]
        if entered == BEGIN:
            for onto in windows.first_edges[window[step]]:
                if onto >= 0:
                    choice_edge[count] = onto
                    count += 1
        else:
            cursor = _advance(geometry, entered, xy, costs[route[step]])
            choice_edge[count] = END
            count += 1
            for turn in range(geometry.turn_start[entered], geometry.turn_start[entered + 1]):
                choice_edge[count] = geometry.turn_edge[turn]
                count += 1
        cursors[step] = cursor
        misfit[step] = costs[route[step], cursor] + cursor * (_PASSING - _USUAL_MISFIT)
        _describe(features[step], geometry, before[step], entered, xy, cursor)
        for choice in range(first, count):
            choice_step[choice] = step
            _describe(choice_features[choice], geometry, entered, choice_edge[choice], xy, cursor)
    return Guidance(
        features, cursors, misfit, choice_step[:count], choice_edge[:count], choice_features[:count]
    )
