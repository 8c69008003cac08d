"""Find the places on nearby streets where each anchor could be: the lattice's nodes.

A run's nodes are a start node, then each anchor's candidates followed by its off-network node,
then an end node. Only candidates have an edge.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..compiled import Array, bare_kernel, inlined, unsigned
from ..streets.network import (
    BEGINS_LINK,
    GRID_CELL,
    LINK_GOES_ON,
    STEP_FLAGS,
    Graph,
    Shapes,
    bucket_of,
)
from .anchors import Anchors
from .hmm import Tuning, estimate_noise

SEARCH_RADIUS_M = 200.0
MOST_CANDIDATES = 20
_FIRST_RADIUS_M = 25.0
_AWAY_M = 40.0
_MOST_LINKS = 256

NODE = np.dtype(
    [
        *(("x", "f8"), ("y", "f8")),
        *((name, "i4") for name in ("anchor", "edge")),
        *((name, "f4") for name in ("offset_m", "distance_m", "error_x", "error_y")),
        *((name, "f4") for name in ("heading_x", "heading_y")),
    ],
    align=True,
)
_PROJECTION = np.dtype(
    [("link", "i4"), ("vertex", "i4"), ("share", "f8"), ("offset_m", "f8"), ("distance_m", "f8")]
)


@inlined
def _closest_steps(shapes: Shapes, x: float, y: float, radius: float, steps: Array) -> int:
    """Fill `steps` with those in the cells around a place where a link stops coming closer."""
    xy, start, buckets = shapes.xy, shapes.bucket_start, len(shapes.bucket_start) - 1
    low, high = math.floor((y - radius) / GRID_CELL), math.floor((y + radius) / GRID_CELL)
    count, last, one = unsigned(0), unsigned(len(steps) - 1), unsigned(1)
    for column in range(
        math.floor((x - radius) / GRID_CELL), math.floor((x + radius) / GRID_CELL) + 1
    ):
        row = low
        while row <= high:
            bucket = bucket_of(column, row, buckets)
            rows = min(high + 1 - row, buckets - bucket)
            row += rows
            for entry in range(start[bucket], start[bucket + rows]):
                step = shapes.bucket_step[unsigned(entry)]
                a = unsigned(step >> STEP_FLAGS)
                b, c = a + one, a + one + unsigned(step & LINK_GOES_ON)
                dx, dy, px, py = (
                    xy[b, 0] - xy[a, 0],
                    xy[b, 1] - xy[a, 1],
                    x - xy[b, 0],
                    y - xy[b, 1],
                )
                nears = (x - xy[a, 0]) * dx + (y - xy[a, 1]) * dy > 0
                further = px * (xy[c, 0] - xy[b, 0]) + py * (xy[c, 1] - xy[b, 1])
                leaves = min(px * dx + py * dy, further) <= 0
                steps[count] = a
                count = min(count + unsigned((nears | (step & BEGINS_LINK > 0)) & leaves), last)
    return int(np.int64(count))


@inlined
def _project(xy: Array, vertex: int, x: float, y: float) -> tuple[float, float]:
    """How far along a step the nearest place lies, and the square of the distance to it."""
    end = vertex + unsigned(1)
    dx, dy = xy[end, 0] - xy[vertex, 0], xy[end, 1] - xy[vertex, 1]
    px, py = x - xy[vertex, 0], y - xy[vertex, 1]
    share = min(max((px * dx + py * dy) / (dx * dx + dy * dy), 0.0), 1.0)
    return share, (px - share * dx) ** 2 + (py - share * dy) ** 2


@inlined
def _nearest_places(
    shapes: Shapes, anchor: Any, radius_m: float, steps: Array, found: Array
) -> int:
    """Fill `found` with the nearest place on each link, or on each pass of one that bends back."""
    x, y, radius = anchor.x, anchor.y, radius_m / anchor.scale
    near = 0
    for index in range(_closest_steps(shapes, x, y, radius, steps)):
        steps[near] = vertex = steps[index]
        near += _project(shapes.xy, vertex, x, y)[1] <= radius * radius
    count = 0
    for index in range(near):
        vertex = steps[index]
        share, square = _project(shapes.xy, vertex, x, y)
        link, distance = shapes.vertex_link[vertex], math.sqrt(square) * anchor.scale
        from_m = shapes.offset_m[vertex]
        offset = from_m + share * (shapes.offset_m[vertex + 1] - from_m)
        slot = count
        for other in range(count):
            apart_m = abs(found[other].offset_m - offset)
            is_close = apart_m < 1.6 * (found[other].distance_m + distance) + 20
            slot = other if (found[other].link == link) & is_close else slot
        if slot == _MOST_LINKS:
            slot = _farthest(found)
        if slot == count or distance < found[slot].distance_m:
            place = found[slot]
            place.link, place.vertex, place.share = link, vertex, share
            place.offset_m, place.distance_m = offset, distance
            count += slot == count
    return count


@inlined
def _farthest(found: Array) -> int:
    farthest = 0
    for slot in range(len(found)):
        farthest = slot if found[slot].distance_m > found[farthest].distance_m else farthest
    return farthest


def nearest_street_m(shapes: Shapes, records: Array) -> Array:
    """For each anchor; infinite if there is none within the search radius."""
    nearest = np.full(len(records), np.inf)
    _measure_nearest(shapes, records, _room_for_steps(shapes), nearest)
    return nearest


def _room_for_steps(shapes: Shapes) -> Array:
    return np.empty(len(shapes.bucket_step) + 1, np.uint32)


@bare_kernel
def _measure_nearest(shapes: Shapes, records: Array, steps: Array, nearest: Array) -> None:
    for index in range(len(records)):
        anchor, radius_m, square = records[index], _FIRST_RADIUS_M, np.inf
        while radius_m <= SEARCH_RADIUS_M and nearest[index] == np.inf:
            for step in range(
                _closest_steps(shapes, anchor.x, anchor.y, radius_m / anchor.scale, steps)
            ):
                square = min(square, _project(shapes.xy, steps[step], anchor.x, anchor.y)[1])
            if math.sqrt(square) * anchor.scale <= radius_m:
                nearest[index] = math.sqrt(square) * anchor.scale
            radius_m *= 2


@inlined
def _place_node(
    node: Any, shapes: Shapes, anchor: Any, place: Any, way: int, length_m: float
) -> None:
    xy, vertex = shapes.xy, place.vertex
    dx, dy = xy[vertex + 1, 0] - xy[vertex, 0], xy[vertex + 1, 1] - xy[vertex, 1]
    node.edge = 2 * place.link + way
    node.offset_m = max(length_m - place.offset_m, 0.0) if way else place.offset_m
    node.x, node.y = xy[vertex, 0] + place.share * dx, xy[vertex, 1] + place.share * dy
    node.distance_m = place.distance_m
    node.error_x = (anchor.x - node.x) * anchor.scale
    node.error_y = (anchor.y - node.y) * anchor.scale
    unit = (1 - 2 * way) / math.sqrt(dx * dx + dy * dy)
    node.heading_x, node.heading_y = dx * unit, dy * unit


@inlined
def _blank_node(node: Any, anchor: int) -> None:
    node.anchor, node.edge = anchor, -1
    node.x = node.y = node.offset_m = node.distance_m = 0.0
    node.error_x = node.error_y = node.heading_x = node.heading_y = 0.0


def find_candidates(shapes: Shapes, graph: Graph, anchors: Anchors, tuning: Tuning) -> Array:
    """The nodes. Also sets each anchor's noise and its range of nodes."""
    records = anchors.records
    nearest = nearest_street_m(shapes, records)
    estimate_noise(anchors, nearest, tuning.first_noise_gain, tuning)
    nodes = np.empty(len(records) * (MOST_CANDIDATES + 2) + 2 * len(anchors.run_trip), NODE)
    found = np.empty(_MOST_LINKS, _PROJECTION)
    room = (_room_for_steps(shapes), found, *np.empty((2, _MOST_LINKS), np.int64))
    return nodes[: _fill_nodes(shapes, graph, anchors, nearest, nodes, *room)]


@bare_kernel
def _fill_nodes(
    shapes: Shapes,
    graph: Graph,
    anchors: Anchors,
    nearest: Array,
    nodes: Array,
    steps: Array,
    found: Array,
    keys: Array,
    order: Array,
) -> int:
    records, count = anchors.records, 0
    for run in range(len(anchors.run_trip)):
        _blank_node(nodes[count], anchors.run_start[run])
        count += 1
        for index in range(anchors.run_start[run], anchors.run_start[run + 1]):
            anchor = records[index]
            anchor.first_node, anchor.nearest_m = count, min(nearest[index], SEARCH_RADIUS_M)
            radius_m = min(anchor.nearest_m + 12 + 5 * anchor.noise_m, SEARCH_RADIUS_M)
            is_first = index == anchors.run_start[run]
            may_return = not is_first and nearest[index - 1] > _AWAY_M
            if anchor.is_forced:
                radius_m = anchor.nearest_m + 0.05
            is_near = nearest[index] < np.inf
            links = _nearest_places(shapes, anchor, radius_m, steps, found) if is_near else 0
            # Sorted by whole centimetres and then by link, so that rounding breaks no tie.
            for slot in range(links):
                place = found[slot]
                keys[slot] = (int(place.distance_m * 100) << 40) + (place.link << 8) + slot
            for slot in range(links):
                rank = 0
                for other in range(links):
                    rank += keys[other] < keys[slot]
                order[rank] = slot
            for rank in range(links):
                if count - anchor.first_node >= MOST_CANDIDATES:
                    break
                place = found[order[rank]]
                for way in range(2):
                    length_m = graph.length_m[2 * place.link]
                    # A junction needs no node on both the edges that enter and those that leave.
                    is_far_end = way != is_first
                    from_end_m = length_m - place.offset_m if is_far_end else place.offset_m
                    is_spare = (from_end_m < 0.01) & (not (anchor.is_forced or may_return))
                    _place_node(nodes[count], shapes, anchor, place, way, length_m)
                    nodes[count].anchor = index
                    count += graph.is_open[2 * place.link + way] & (not is_spare)
            anchor.off_node = count
            _blank_node(nodes[count], index)
            count += 1
        _blank_node(nodes[count], anchors.run_start[run + 1] - 1)
        count += 1
    return count
