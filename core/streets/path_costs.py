"""The one input through which anything learned changes which path is sought between two fixes."""

from __future__ import annotations

import numpy as np

from ..compiled import Array
from ..ragged import owners_of
from .axis import StreetAxis
from .network import COST_UNITS_IN_M, SPEED_PREFERENCE, Graph, Network

_LEAST_FACTOR, _MOST_FACTOR = 0.6, 2.0
_TRUST_IN_SPEEDS = 0.3


def with_path_costs(graph: Graph, edge_factor: Array | float, turn_extra_m: Array | float) -> Graph:
    """Scale each edge's cost and add to each turn's. A saving on a turn comes off its edge."""
    turn_edge = owners_of(graph.turn_start)
    turn_cost = graph.turn_cost + np.multiply(turn_extra_m, COST_UNITS_IN_M)
    saving = np.zeros(len(graph.cost))
    np.minimum.at(saving, turn_edge, turn_cost)
    factor = np.clip(edge_factor + saving / graph.cost, _LEAST_FACTOR, _MOST_FACTOR)
    return graph._replace(
        cost=np.ceil(graph.cost * factor).astype(np.int32),
        turn_cost=np.round(turn_cost - saving[turn_edge]).astype(np.int32),
        least_cost_in_unit=float(graph.least_cost_in_unit * factor.min()),
    )


def with_speeds(graph: Graph, speed_ms: Array) -> Graph:
    """Use measured speeds, NaN where unknown, to choose paths and to time them.

    Only a part of their differences counts: the matchers expect free-flowing speeds, and these
    hold stops.
    """
    is_known = graph.is_open & (speed_ms > 0) & np.isfinite(speed_ms)
    if not is_known.any():
        return graph
    change = np.log(np.where(is_known, speed_ms / graph.speed_ms, 1.0))
    change[is_known] -= np.average(change[is_known], weights=graph.length_m[is_known])
    faster = np.exp(_TRUST_IN_SPEEDS * np.clip(change, -1.5, 1.5))
    graph = with_path_costs(graph, faster**-SPEED_PREFERENCE, 0.0)
    return graph._replace(speed_ms=(graph.speed_ms * faster).astype(np.float32))


def edge_speeds(network: Network, seconds_by_token: Array) -> Array:
    """Each edge's speed, from the time that each directed row takes."""
    axis = StreetAxis(network)
    share = (axis.to_m - axis.from_m)[:, None] / network.row_length_m[axis.token // 2].clip(0.01)
    seconds = share * seconds_by_token[axis.token]
    total_s = np.add.reduceat(seconds, network.stretches.start[:-1]).ravel()
    return np.asarray(network.graph.length_m / np.where(total_s > 0, total_s, np.nan))
