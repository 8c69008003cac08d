"""The streets as a translator sees them: places along edges, what is near, and what leads where."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.spatial import KDTree

from ..compiled import Array, inlined
from ..ragged import owners_of, spans
from ..streets.axis import StreetAxis
from ..streets.network import COST_UNITS_IN_M, Network

FIRST_CHOICES = 16
_SAMPLE_EVERY_M = 20.0
_SAMPLES_SEARCHED = 64
_HEADING_OVER_M = 15.0
_STRAIGHT_ON = np.radians(35)


class Geometry(NamedTuple):
    """What kernels need of the streets."""

    vertex_start: Array  # by link
    xy: Array  # by vertex
    offset_m: Array
    length_m: Array  # by edge, as are the next four
    head: Array
    heading: Array  # at the head
    ways_on: Array  # whether it has an exit to the right, straight on, and to the left
    turn_start: Array
    turn_edge: Array
    turn_angle: Array


class Streets:
    def __init__(self, network: Network) -> None:
        self.network, shapes, graph = network, network.shapes, network.graph
        self.open_edges = np.flatnonzero(graph.is_open)
        self._axis = StreetAxis(network)

        edges, source = np.arange(len(graph.length_m)), owners_of(graph.turn_start)
        head = self.places(edges, graph.length_m)
        heading = head - self.places(edges, graph.length_m - _HEADING_OVER_M)
        heading /= np.maximum(np.hypot(*heading.T), 1e-9)[:, None]
        ways_on, is_onward = np.zeros((len(edges), 3), np.float32), graph.turn_edge != source ^ 1
        side = np.digitize(graph.turn_angle, [-_STRAIGHT_ON, _STRAIGHT_ON])
        ways_on[source[is_onward], side[is_onward]] = 1
        self.geometry = Geometry(
            *(shapes.vertex_start, shapes.xy, shapes.offset_m, graph.length_m),
            *(head, heading, ways_on, graph.turn_start, graph.turn_edge, graph.turn_angle),
        )

        counts = np.ceil(graph.length_m[self.open_edges] / _SAMPLE_EVERY_M).astype(np.int64)
        self._sampled = np.repeat(self.open_edges, counts)
        share = (spans(np.zeros_like(counts), counts) + 0.5) / np.repeat(counts, counts)
        self._samples = KDTree(self.places(self._sampled, share * graph.length_m[self._sampled]))
        cost_m = (graph.turn_cost + graph.cost[graph.turn_edge]) / COST_UNITS_IN_M
        self._turns = csr_array((cost_m, graph.turn_edge, graph.turn_start), (len(edges),) * 2)

    def places(self, edges: Array, offset_m: Array) -> Array:
        axis = self._axis
        link_m = axis.link_m[edges // 2]
        within_m = np.clip(np.where(edges % 2, link_m - offset_m, offset_m), 0, link_m)
        at, xy = axis.link_from_m[edges // 2] + within_m, self.network.shapes.xy
        after = np.clip(np.searchsorted(axis.vertex_m, at), 1, len(xy) - 1)
        low, high = axis.vertex_m[after - 1], axis.vertex_m[after]
        share = ((at - low) / np.maximum(high - low, 1e-9))[..., None]
        return np.asarray((1 - share) * xy[after - 1] + share * xy[after])

    def near(self, xy: Array) -> Array:
        """For each place the nearest edges, in order, and then -1."""
        count = min(_SAMPLES_SEARCHED, len(self._sampled))
        edges = self._sampled[self._samples.query(xy, range(1, count + 1))[1]]
        is_repeat = np.tril(edges[:, :, None] == edges[:, None, :], -1).any(axis=2)
        order = np.argsort(is_repeat, axis=1, kind="stable")[:, :FIRST_CHOICES]
        return np.take_along_axis(np.where(is_repeat, -1, edges), order, axis=1)

    def way(self, edge: int, to: int, most_m: float) -> list[int] | None:
        """The edges that the cheapest way from one edge enters, up to and with the other."""
        before = csgraph.dijkstra(self._turns, True, edge, True, limit=most_m)[1]
        way = []
        while to != edge:
            if before[to] < 0:
                return None
            way.append(to)
            to = int(before[to])
        return way[::-1]


@inlined
def project(geometry: Geometry, edge: int, x: float, y: float) -> tuple[float, float]:
    """How far a place is from an edge, and how far along the edge its nearest point lies."""
    xy, least, offset_m = geometry.xy, np.inf, 0.0
    for vertex in range(geometry.vertex_start[edge // 2], geometry.vertex_start[edge // 2 + 1] - 1):
        dx, dy = xy[vertex + 1, 0] - xy[vertex, 0], xy[vertex + 1, 1] - xy[vertex, 1]
        px, py = x - xy[vertex, 0], y - xy[vertex, 1]
        share = min(max((px * dx + py * dy) / max(dx * dx + dy * dy, 1e-12), 0.0), 1.0)
        square = (px - share * dx) ** 2 + (py - share * dy) ** 2
        if square < least:
            low, high = geometry.offset_m[vertex], geometry.offset_m[vertex + 1]
            least, offset_m = square, low + share * (high - low)
    length_m = float(geometry.length_m[edge])
    offset_m = min(offset_m, length_m)
    return math.sqrt(least), length_m - offset_m if edge % 2 else offset_m
