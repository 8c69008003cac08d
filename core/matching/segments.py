"""Turn decoded legs back into the user's street rows, with their shapes.

Places on the routes of a batch are measured along one axis, on which parts lie a little apart.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import Array, inlined, kernel, unsigned
from ..streets.network import Network, Shapes, Stretches

_BETWEEN_PARTS_M = 10.0
_SHORTEST_END_M = 2.0
_OVERSHOOT_M = 20.0
_TOUCH_M = 0.02

_VISIT = np.dtype(
    [
        *((name, "f8") for name in ("enter_m", "leave_m", "along_m")),  # the first two: on the link
        *((name, "i4") for name in ("leg", "link", "stretch")),
    ]
)
SEGMENT = np.dtype(
    [
        *(("from_m", "f8"), ("to_m", "f8"), ("confidence", "f4")),
        *((name, "i4") for name in ("part", "row", "from_label", "to_label")),
        ("forward", "?"),
    ],
    align=True,
)


class Drawn(NamedTuple):
    segments: Array
    vertex_start: Array  # by segment
    xy: Array
    layer_xy: Array
    along_m: Array


def segment_tokens(segments: Array) -> Array:
    return np.asarray(2 * segments["row"].astype(np.int64) + segments["forward"])


def leg_starts_m(legs: Array) -> Array:
    length_m = legs["to_m"] - legs["from_m"]
    return np.asarray(np.cumsum(length_m + _BETWEEN_PARTS_M * legs["begins_part"]) - length_m)


def draw_segments(network: Network, legs: Array, starts_m: Array) -> Drawn:
    visits = _visits(network.stretches, network.graph.length_m, legs, starts_m)
    return _draw(network.shapes, network.stretches, network.row_length_m, legs, visits)


@kernel
def _visits(stretches: Stretches, edge_m: Array, legs: Array, starts_m: Array) -> Array:
    """The pieces that the legs cover, without those that a part's ends barely touch."""
    links = legs["edge"] // 2
    visits = np.empty((stretches.start[links + 1] - stretches.start[links]).sum(), _VISIT)
    count = part_start = 0
    for index in range(len(legs)):
        leg, link = legs[index], links[index]
        way, first, stop = leg.edge % 2, stretches.start[link], stretches.start[link + 1]
        link_m = stretches.end_m[stop - 1]
        # The graph's lengths are rounded, and its shortest edges are lengthened.
        from_m, to_m = leg.from_m * link_m / edge_m[leg.edge], leg.to_m * link_m / edge_m[leg.edge]
        low, high = (link_m - to_m, link_m - from_m) if way else (from_m, to_m)
        is_last = index + 1 == len(legs) or legs[index + 1].begins_part
        for step in range(stop - first):
            stretch = stop - 1 - step if way else first + step
            begin, end = (
                stretches.end_m[stretch - 1] if stretch > first else 0.0,
                stretches.end_m[stretch],
            )
            a, b = max(low, begin), min(high, end)
            is_whole = b - a > end - begin - _TOUCH_M / 2
            is_only = is_last and count == part_start and b - a > -_TOUCH_M
            if b - a > _TOUCH_M or is_whole or is_only:
                visit = visits[count]
                visit.leg, visit.link, visit.stretch = index, link, stretch
                visit.enter_m, visit.leave_m = (max(a, b), a) if way else (a, max(a, b))
                visit.along_m = starts_m[index] + max(high - b if way else a - low, 0.0)
                count += 1
                if count - part_start > 3 and _is_overshoot(stretches, visits, count - 3):
                    visits[count - 3] = visits[count - 1]
                    count -= 2
        if is_last:
            while count - part_start > 1 and _is_short(visits, count - 1):
                count -= 1
            while count - part_start > 1 and _is_short(visits, part_start):
                for place in range(part_start + 1, count):
                    visits[place - 1] = visits[place]
                count -= 1
            part_start = count
    return visits[:count]


@inlined
def _is_overshoot(stretches: Stretches, visits: Array, index: int) -> bool:
    """A U-turn a few metres into a street is one at the node before it."""
    out, back = visits[index], visits[index + 1]
    if out.stretch != back.stretch or out.leg == back.leg:
        return False
    is_return = abs(out.enter_m - back.leave_m) < _TOUCH_M
    length_m = abs(out.leave_m - out.enter_m)
    begin_m = stretches.end_m[out.stretch - 1] if out.stretch > stretches.start[out.link] else 0.0
    return bool(
        is_return and length_m < min(_OVERSHOOT_M, (stretches.end_m[out.stretch] - begin_m) / 2)
    )


@inlined
def _is_short(visits: Array, index: int) -> bool:
    return bool(abs(visits[index].leave_m - visits[index].enter_m) < _SHORTEST_END_M)


@kernel
def _draw(shapes: Shapes, stretches: Stretches, row_m: Array, legs: Array, visits: Array) -> Drawn:
    leg_part = np.cumsum(legs["begins_part"]) - 1
    links = visits["link"]
    inner = np.empty((len(visits), 2), np.int64)
    for index in range(len(visits)):
        visit, first = visits[index], shapes.vertex_start[links[index]]
        offsets = shapes.offset_m[first : shapes.vertex_start[links[index] + 1] - 1]
        low, high = min(visit.enter_m, visit.leave_m), max(visit.enter_m, visit.leave_m)
        inner[index, 0] = first + max(np.searchsorted(offsets, low + _TOUCH_M / 2), 1)
        inner[index, 1] = max(
            first + np.searchsorted(offsets, high - _TOUCH_M / 2), inner[index, 0]
        )
    size = (inner[:, 1] - inner[:, 0] + 2).sum()
    xy, layer_xy, along_m = np.empty((size, 2)), np.empty((size, 2)), np.empty(size)
    segments, vertex_start = np.zeros(len(visits), SEGMENT), np.zeros(len(visits) + 1, np.int64)
    count, vertices, reached_m = 0, 0, -np.inf
    for index in range(len(visits)):
        visit = visits[index]
        leg, length_m = legs[visit.leg], abs(visit.leave_m - visit.enter_m)
        way, segment = leg.edge % 2, segments[max(count - 1, 0)]
        row, forward = stretches.row[visit.stretch, way], stretches.forward[visit.stretch, way]
        goes_on = (
            count > 0
            and (segment.part, segment.row, segment.forward) == (leg_part[visit.leg], row, forward)
            and segment.to_m - segment.from_m + length_m < row_m[row] + 0.5
        )
        if not goes_on:
            segment = segments[count]
            segment.part, segment.row, segment.forward = leg_part[visit.leg], row, forward
            segment.from_m, segment.confidence = visit.along_m, leg.confidence
            segment.from_label = stretches.label[visit.stretch, way]
            count += 1
        segment.to_m = visit.along_m + length_m
        segment.to_label = stretches.label[visit.stretch, 1 - way]
        segment.confidence = max(segment.confidence, leg.confidence)
        first, stop = inner[index]
        for step in range(int(goes_on), stop - first + 2):
            place = stop - first + 1 - step if way else step
            vertex, to = unsigned(min(first + place - 1, stop - 1)), unsigned(vertices)
            offset_m, share = np.float64(shapes.offset_m[vertex]), 0.0
            if step == 0 or step == stop - first + 1:
                offset_m = visit.leave_m if step else visit.enter_m
                share = _share_of_step(shapes.offset_m, vertex, offset_m)
            for axis in range(2):
                xy[to, axis] = _between(shapes.xy, vertex, axis, share)
                layer_xy[to, axis] = _between(shapes.layer_xy, vertex, axis, share)
            reached_m = max(reached_m, visit.along_m + abs(offset_m - visit.enter_m))
            along_m[to], vertices = reached_m, vertices + 1
        vertex_start[count] = vertices
    return Drawn(
        segments[:count],
        vertex_start[: count + 1],
        xy[:vertices],
        layer_xy[:vertices],
        along_m[:vertices],
    )


@inlined
def _share_of_step(offsets_m: Array, vertex: int, offset_m: float) -> float:
    """A place that all but touches a vertex is on it."""
    past_m, short_m = offset_m - offsets_m[vertex], offsets_m[vertex + unsigned(1)] - offset_m
    if min(past_m, short_m) < _TOUCH_M / 2:
        return 1.0 if past_m > short_m else 0.0
    return float(past_m / (past_m + short_m))


@inlined
def _between(xy: Array, vertex: int, axis: int, share: float) -> float:
    return float((1 - share) * xy[vertex, axis] + share * xy[vertex + unsigned(1), axis])
