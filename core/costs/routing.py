"""The cheapest route between two places, beside the shortest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pyproj
import shapely
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from ..compiled import Array
from ..errors import InputError
from ..plane import WGS84, on_earth, transform
from ..streets.axis import StreetAxis, overlaps
from ..streets.network import Network
from .table import Placed

_FARTHEST_M = 2000.0
_TIE_BREAK = 1e-9


class Router:
    """Routes keep to one-way streets, and may begin and end anywhere along a street."""

    def __init__(self, network: Network, fit: Placed) -> None:
        self.network, self._fit, self._axis = network, fit, StreetAxis(network)

    def compare(
        self, start: Sequence[float], end: Sequence[float], crs: pyproj.CRS, band: str | None
    ) -> gpd.GeoDataFrame:
        cells, state = self._fit.cells, self._fit.state
        names: list[Any] = cells.options.band_names or [None]
        if band not in names:
            known = ", ".join(cells.options.band_names)
            raise InputError(f"Choose a band of: {known}." if known else "This fit has no bands.")
        cell, length_m = cells.of_token[names.index(band)], cells.directed.length_m
        rate = state.cost[cell] / np.maximum(length_m, 0.1)
        ends_m = self._snap(start, crs, "start"), self._snap(end, crs, "end")
        even = np.ones(len(rate))
        rows = []
        for kind, first, second in (("cheapest", rate, even), ("shortest", even, rate)):
            # Of routes that tie on one measure, take the best by the other.
            by = first + _TIE_BREAK * second * first.mean() / max(second.mean(), 1e-300)
            way, enter_m, leave_m = self._path(by, *ends_m)
            token, driven_m = self._visits(way, enter_m, leave_m)
            rows.append(
                {
                    "route": kind,
                    "cost": float(rate[token] @ driven_m + state.cost[-1]),
                    "length_m": float(driven_m.sum()),
                    "never_driven_m": float(driven_m[state.trips[cell[token]] == 0].sum()),
                    "geometry": self._line(enter_m, leave_m),
                }
            )
        return gpd.GeoDataFrame(rows, crs=self.network.crs)

    def _snap(self, place: Sequence[float], crs: pyproj.CRS, what: str) -> float:
        """The nearest place on the axis."""
        shapes = self.network.shapes
        lon, lat = transform(np.array([place[0]], float), np.array([place[1]], float), crs, WGS84)
        if on_earth(lon, lat).all():
            x, y, scale = self.network.plane.project(lon, lat)
            first = np.flatnonzero(np.diff(shapes.vertex_link) == 0)
            step = shapes.xy[first + 1] - shapes.xy[first]
            toward = np.append(x, y) - shapes.xy[first]
            share = ((toward * step).sum(1) / np.maximum((step**2).sum(1), 1e-12)).clip(0, 1)
            apart_m = np.hypot(*(toward - share[:, None] * step).T) * scale
            best = int(np.argmin(apart_m))
            if apart_m[best] <= _FARTHEST_M:
                low_m, high_m = self._axis.vertex_m[first[best] : first[best] + 2]
                return float(low_m + share[best] * (high_m - low_m))
        raise InputError(f"The {what} is over {_FARTHEST_M / 1000:g} km from the nearest street.")

    def _path(self, rate: Array, start_m: float, end_m: float) -> tuple[Array, Array, Array]:
        """For each edge of the best path: its way, and where it is entered and left."""
        axis, graph = self._axis, self.network.graph
        stretch_cost = rate[axis.token] * (axis.to_m - axis.from_m)[:, None]

        def cost_between(edge: int, a_m: float, b_m: float) -> float:
            one = (np.array([edge % 2]), np.array([a_m]), np.array([b_m]))
            token, driven_m = self._visits(*one)
            return float(rate[token] @ driven_m)

        edge_cost = np.add.reduceat(stretch_cost, self.network.stretches.start[:-1]).ravel()
        tail_m = np.column_stack([axis.link_from_m, axis.link_to_m]).ravel()
        head_m = tail_m[np.arange(len(tail_m)) ^ 1]
        starts, ends = self._edges_at(start_m), self._edges_at(end_m)
        # A node is the entry to an edge. One more node, the last, is the start itself.
        weight = [edge_cost.repeat(np.diff(graph.turn_start))]
        target = [graph.turn_edge]
        first_edge: dict[int, tuple[float, int]] = {}
        for edge in starts:
            onto = graph.turn_edge[graph.turn_start[edge] : graph.turn_start[edge + 1]]
            cost = cost_between(edge, start_m, head_m[edge])
            for node in onto.tolist():
                first_edge[node] = min(first_edge.get(node, (np.inf, edge)), (cost, edge))
        weight.append(np.array([cost for cost, _ in first_edge.values()]))
        target.append(np.array(list(first_edge), np.int32))
        source = len(edge_cost)
        rows = np.append(graph.turn_start, graph.turn_start[-1] + len(first_edge)).astype(np.int32)
        turns = (np.concatenate(weight), np.concatenate(target), rows)
        reach, parent = dijkstra(
            sparse.csr_array(turns, (source + 1, source + 1)),
            indices=source,
            return_predecessors=True,
        )
        options = [(reach[e] + cost_between(e, tail_m[e], end_m), False, e) for e in ends]
        options += [
            (cost_between(edge, start_m, end_m), True, edge)
            for edge in set(starts) & set(ends)
            if (end_m - start_m) * (1 - 2 * (edge % 2)) >= 0
        ]
        cost, is_direct, edge = min(options)
        if not np.isfinite(cost):
            raise InputError("No lawful route leads from the start to the end.")
        path = [edge]
        if not is_direct:
            while parent[path[-1]] != source:
                path.append(parent[path[-1]])
            path.append(first_edge[path[-1]][1])
        edges = np.array(path[::-1])
        enter_m, leave_m = tail_m[edges], head_m[edges]
        enter_m[0], leave_m[-1] = start_m, end_m
        return edges % 2, enter_m, leave_m

    def _edges_at(self, along_m: float) -> list[int]:
        link = int(np.searchsorted(self._axis.link_from_m, along_m, "right")) - 1
        return [edge for edge in (2 * link, 2 * link + 1) if self.network.graph.is_open[edge]]

    def _visits(self, way: Array, enter_m: Array, leave_m: Array) -> tuple[Array, Array]:
        """The tokens that are driven, and how far."""
        axis = self._axis
        low_m, high_m = np.minimum(enter_m, leave_m), np.maximum(enter_m, leave_m)
        edge, stretch, driven_m = overlaps(low_m, high_m, axis.from_m, axis.to_m)
        return axis.token[stretch, way[edge]], driven_m

    def _line(self, enter_m: Array, leave_m: Array) -> shapely.LineString:
        vertex_m, along_m = self._axis.vertex_m, []
        for a_m, b_m in zip(enter_m, leave_m, strict=True):
            inner = vertex_m[slice(*np.searchsorted(vertex_m, sorted((a_m, b_m))))]
            along_m += [a_m, *(inner if a_m < b_m else inner[::-1]), b_m]
        xy = self._axis.places(np.array(along_m), self.network.shapes.layer_xy)
        return shapely.remove_repeated_points(shapely.LineString(xy))
