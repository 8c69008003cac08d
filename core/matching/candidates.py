"""Find the places on nearby streets where each anchor could be: the lattice's nodes.

A run's nodes are a start node, then each anchor's candidates followed by its off-network node,
then an end node. Only candidates have an edge.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..compiled import Array, inlined, kernel
from ..streets.network import GRID_CELL, Graph, Shapes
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
def _project(shapes: Shapes, anchor: Any, radius_m: float, found: Array) -> int:
    """Fill `found` with the nearest place on each link, or on each pass of one that bends back."""
    xy, offset_m = shapes.xy, shapes.offset_m
    x, y, radius = anchor.x, anchor.y, radius_m / anchor.scale
    low, high = math.floor((y - radius) / GRID_CELL), math.floor((y + radius) / GRID_CELL)
    count = 0
    for column in range(
        math.floor((x - radius) / GRID_CELL), math.floor((x + radius) / GRID_CELL) + 1
    ):
        first = stop = np.searchsorted(shapes.cell_key, (column << 32) + low)
        while stop < len(shapes.cell_key) and shapes.cell_key[stop] <= (column << 32) + high:
            stop += 1
        for entry in range(shapes.cell_start[first], shapes.cell_start[stop]):
            vertex = shapes.cell_vertex[entry]
            dx, dy = xy[vertex + 1, 0] - xy[vertex, 0], xy[vertex + 1, 1] - xy[vertex, 1]
            px, py = x - xy[vertex, 0], y - xy[vertex, 1]
            share = min(max((px * dx + py * dy) / (dx * dx + dy * dy), 0.0), 1.0)
            square = (px - share * dx) ** 2 + (py - share * dy) ** 2
            if square > radius * radius:
                continue
            link, distance = shapes.vertex_link[vertex], math.sqrt(square) * anchor.scale
            offset = offset_m[vertex] + share * (offset_m[vertex + 1] - offset_m[vertex])
            slot = count - 1
            while slot >= 0 and not (
                found[slot].link == link
                and abs(found[slot].offset_m - offset)
                < 1.6 * (found[slot].distance_m + distance) + 20
            ):
                slot -= 1
            if slot < 0 and count < _MOST_LINKS:
                slot = count
                count += 1
            elif slot < 0:
                slot = int(np.argmax(found["distance_m"]))
                if found[slot].distance_m <= distance:
                    continue
            elif found[slot].distance_m <= distance:
                continue
            place = found[slot]
            place.link, place.vertex, place.share = link, vertex, share
            place.offset_m, place.distance_m = offset, distance
    return count


@kernel
def nearest_street_m(shapes: Shapes, records: Array) -> Array:
    """For each anchor; infinite if there is none within the search radius."""
    found = np.empty(_MOST_LINKS, _PROJECTION)
    nearest = np.full(len(records), np.inf)
    for index in range(len(records)):
        radius_m = _FIRST_RADIUS_M
        while radius_m <= SEARCH_RADIUS_M and nearest[index] == np.inf:
            for slot in range(_project(shapes, records[index], radius_m, found)):
                nearest[index] = min(nearest[index], found[slot].distance_m)
            radius_m *= 2
    return nearest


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


@kernel
def find_candidates(shapes: Shapes, graph: Graph, anchors: Anchors, tuning: Tuning) -> Array:
    """The nodes. Also sets each anchor's noise and its range of nodes."""
    records = anchors.records
    nearest = nearest_street_m(shapes, records)
    estimate_noise(anchors, nearest, tuning.first_noise_gain, tuning)
    nodes = np.empty(len(records) * (MOST_CANDIDATES + 2) + 2 * len(anchors.run_trip), NODE)
    found = np.empty(_MOST_LINKS, _PROJECTION)
    order = np.empty(_MOST_LINKS, np.int64)
    count = 0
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
            links = _project(shapes, anchor, radius_m, found) if nearest[index] < np.inf else 0
            # Sorted by whole centimetres and then by link, so that rounding breaks no tie.
            for slot in range(links):
                key = (int(found[slot].distance_m * 100) << 40) + (found[slot].link << 8) + slot
                while slot and order[slot - 1] > key:
                    order[slot] = order[slot - 1]
                    slot -= 1
                order[slot] = key
            for rank in range(links):
                if count - anchor.first_node >= MOST_CANDIDATES:
                    break
                place = found[order[rank] & 255]
                for way in range(2):
                    length_m = graph.length_m[2 * place.link]
                    # A junction needs no node on both the edges that enter and those that leave.
                    is_far_end = way != is_first
                    from_end_m = length_m - place.offset_m if is_far_end else place.offset_m
                    is_spare = from_end_m < 0.01 and not (anchor.is_forced or may_return)
                    if graph.is_open[2 * place.link + way] and not is_spare:
                        _place_node(nodes[count], shapes, anchor, place, way, length_m)
                        nodes[count].anchor = index
                        count += 1
            anchor.off_node = count
            _blank_node(nodes[count], index)
            count += 1
        _blank_node(nodes[count], anchors.run_start[run + 1] - 1)
        count += 1
    return nodes[:count]
