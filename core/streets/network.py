"""The street graph, as flat arrays that kernels can read.

A *link* is a run of pieces from one junction to the next, so matching does not depend on how
finely a layer is cut. Link k has the directed *edges* 2k (along it) and 2k + 1 (against it).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyproj

from ..compiled import Array, inlined, unsigned
from ..plane import Plane

GRID_CELL = 80.0
# A step is its first vertex, shifted to make room for two flags.
STEP_FLAGS, BEGINS_LINK, LINK_GOES_ON = 2, 2, 1
RIGHT_ANGLE_TURN_M = 40.0  # what a turn costs, in metres of an ordinary street
SPEED_PREFERENCE = 0.35  # 0 would give the shortest path and 1 the quickest
COST_UNITS_IN_M = 10  # path costs are whole numbers, so that ties break the same way every time


class Shapes(NamedTuple):
    vertex_start: Array  # by link
    xy: Array  # by vertex, in the plane
    layer_xy: Array  # by vertex, in the layer's CRS
    offset_m: Array  # by vertex, along its link
    vertex_link: Array
    bucket_start: Array  # by bucket of grid cells; see `bucket_of`
    bucket_step: Array  # the straight steps that cross its cells: see STEP_FLAGS


@inlined
def bucket_of(column: Any, row: Any, buckets: int) -> Any:
    """A column's cells lie side by side. Distant cells may share a bucket, so extent is free."""
    return (column * (buckets * 0x9E3779B1 >> 32 | 1) + row) & (buckets - 1)


class Graph(NamedTuple):
    is_open: Array  # by edge, as are the next seven
    length_m: Array
    speed_ms: Array
    cost: Array  # of driving the whole edge
    tail_xy: Array
    exits: Array
    prominence: Array  # -1 to 1: how far the street runs on without a turn
    turn_start: Array
    turn_edge: Array  # by turn, as are the next two
    turn_cost: Array
    turn_angle: Array  # radians, left positive
    least_cost_in_unit: float  # of the plane, anywhere: makes a distance a lower bound on cost


@inlined
def turn_between(graph: Graph, edge: int, onto: int) -> int:
    turn = unsigned(graph.turn_start[edge])
    while graph.turn_edge[turn] != onto:
        turn += unsigned(1)
    return int(turn)


class Stretches(NamedTuple):
    """The pieces of each link, in order. Axis 1 is as in `topology.Pieces`."""

    start: Array  # by link
    end_m: Array
    row: Array
    forward: Array
    label: Array


@dataclass(frozen=True)
class Network:
    shapes: Shapes
    graph: Graph
    stretches: Stretches
    rows: pd.DataFrame  # segment_id, name, speed_kmh, road_class, length_m
    node_labels: pd.Series
    plane: Plane
    crs: pyproj.CRS
    report: dict[str, Any]

    @cached_property
    def row_length_m(self) -> Array:
        return np.asarray(self.rows["length_m"], np.float64)
