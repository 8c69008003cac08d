"""Find the places on nearby streets where each anchor could be: the lattice's nodes.

A run's nodes are a start node, then each anchor's candidates followed by its off-network node,
then an end node. Only candidates have an edge.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..compiled import Array, bare_kernel, inlined
from ..streets.network import Graph, Shapes
from .anchors import Anchors
from .hmm import Tuning, estimate_noise
from .nearby import (
    MOST_LINKS,
    SEARCH_RADIUS_M,
    Scratch,
    nearest_places,
    nearest_street_m,
    new_scratch,
)

MOST_CANDIDATES = 20
_AWAY_M = 40.0

NODE = np.dtype(
    [
        *(("x", "f8"), ("y", "f8")),
        *((name, "i4") for name in ("anchor", "edge")),
        *((name, "f4") for name in ("offset_m", "distance_m", "error_x", "error_y")),
        *((name, "f4") for name in ("heading_x", "heading_y")),
    ],
    align=True,
)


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


def most_nodes(anchors: Anchors) -> int:
    return len(anchors.records) * (MOST_CANDIDATES + 2) + 2 * len(anchors.run_trip)


def find_candidates(
    shapes: Shapes, graph: Graph, anchors: Anchors, tuning: Tuning, nodes: Array
) -> Array:
    """The part of `nodes` that is filled. Also sets each anchor's noise and its range of nodes."""
    records = anchors.records
    nearest = nearest_street_m(shapes, records)
    estimate_noise(anchors, nearest, tuning.first_noise_gain, tuning)
    scratch, (keys, order) = new_scratch(shapes), np.empty((2, MOST_LINKS), np.int64)
    return nodes[: _fill_nodes(shapes, graph, anchors, nearest, nodes, scratch, keys, order)]


@bare_kernel
def _fill_nodes(
    shapes: Shapes,
    graph: Graph,
    anchors: Anchors,
    nearest: Array,
    nodes: Array,
    scratch: Scratch,
    keys: Array,
    order: Array,
) -> int:
    records, found, count = anchors.records, scratch.found, 0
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
            links = nearest_places(shapes, anchor, radius_m, scratch) if is_near else 0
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
