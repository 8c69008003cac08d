"""A place's knowledge as a model stores it, and as it applies to the streets at hand.

Streets are recognised by where they lie and not by their ids, so the knowledge carries over to
another layer or release of the same city, and says nothing of any other.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..compiled import Array
from ..plane import Plane
from ..ragged import owners_of
from ..streets.axis import StreetAxis
from ..streets.network import Graph, Network
from ..streets.path_costs import with_path_costs
from .cells import Cells
from .habits import Habits, habits_from

_SAME_STREET_M = 12.0
_ALL = 0.995
_PATH_METRES_IN_NAT = 50.0  # how far a path goes out of its way to follow a habit


@dataclass(frozen=True)
class Place:
    search_graph: Graph  # with the habits as path costs
    habits: Habits
    by_street: Cells  # by where the vehicle was
    by_fix: Cells  # by where the fix fell
    plane: Plane  # of the streets at hand
    own_plane: Plane  # of the cells
    share: float  # of the driving that it learned from, the part on streets that are still there

    def in_own_plane(self, x: Array, y: Array) -> Array:
        return _converted(x, y, self.plane, self.own_plane)

    def notes(self) -> list[str]:
        if self.share > _ALL:
            return []
        if self.share == 0:
            return [
                "None of the streets that the model was trained on are in this layer, so it "
                "matched without its street habits."
            ]
        return [
            "The model was trained on other streets than these. It used its habits on the "
            f"streets that are the same, which carry {min(self.share, 0.99):.0%} of its trips' "
            "driving, and generic costs on the rest."
        ]


def as_arrays(
    network: Network,
    turn_count: Array,
    strength: float,
    by_street: Cells,
    by_fix: Cells,
) -> dict[str, Array]:
    graph, taken = network.graph, np.flatnonzero(turn_count)
    turns = np.column_stack([owners_of(graph.turn_start), graph.turn_edge, turn_count])
    number = np.cumsum(graph.is_open) - 1
    turns[:, :2] = number[turns[:, :2]]
    return {
        "plane": np.array(network.plane),
        "edge_marks": _marks(network, network.plane)[graph.is_open].astype(np.float32),
        "turns": turns[taken].astype(np.int32),
        "strength": np.array([strength]),
        **{f"street_cell_{name}": values for name, values in by_street._asdict().items()},
        **{f"fix_cell_{name}": values for name, values in by_fix._asdict().items()},
    }


def place_on(network: Network, arrays: Mapping[str, Array]) -> Place:
    graph, own_plane, marks = network.graph, Plane(*arrays["plane"].tolist()), arrays["edge_marks"]
    stored = KDTree(marks).query(_marks(network, own_plane), distance_upper_bound=_SAME_STREET_M)[1]
    stored[~graph.is_open] = len(marks)
    is_known = stored < len(marks)

    left, entered, count = arrays["turns"].astype(np.int64).T
    key = np.append((left << 32) + entered, np.iinfo(np.int64).max)
    order = np.argsort(key)
    wanted = (stored[owners_of(graph.turn_start)] << 32) + stored[graph.turn_edge]
    found = order[np.searchsorted(key, wanted, sorter=order)]
    turn_count = np.append(count, 0)[found] * (key[found] == wanted)

    habits = habits_from(graph, turn_count, is_known, float(arrays["strength"][0]))
    return Place(
        with_path_costs(graph, 1.0, habits.dislike * _PATH_METRES_IN_NAT),
        habits,
        Cells(arrays["street_cell_key"], arrays["street_cell_values"]),
        Cells(arrays["fix_cell_key"], arrays["fix_cell_values"]),
        plane=network.plane,
        own_plane=own_plane,
        share=float(turn_count.sum() / count.sum()) if count.any() else 1.0,
    )


def _marks(network: Network, plane: Plane) -> Array:
    """Each edge's tail, the place a third of the way along it, and its head."""
    axis, shares = StreetAxis(network), [0, 1 / 3, 1, 1, 2 / 3, 0]
    at = axis.link_from_m[:, None] + np.outer(axis.link_m, shares)
    x, y = axis.places(at.ravel(), network.shapes.xy).T
    return _converted(x, y, network.plane, plane).reshape(-1, 6)


def _converted(x: Array, y: Array, source: Plane, target: Plane) -> Array:
    if source != target:
        x, y, _ = target.project(*source.unproject(x, y))
    return np.column_stack([x, y])
