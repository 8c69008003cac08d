"""Which streets a fleet drives and which turns it takes, shrunk toward the generic turn costs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ..compiled import Array
from ..metrics import TokenRoutes
from ..ragged import owners_of
from ..streets.network import COST_UNITS_IN_M, Graph, Network

_METRES_IN_NAT = 33.0  # of turn cost: a right angle is then taken three times in ten
_STRENGTHS = 2.0 ** np.arange(-1, 8)
_LEAST_NATS, _MOST_NATS = -3.0, 5.0


class Habits(NamedTuple):
    """All are zero where nothing is known."""

    is_known: Array  # by edge, as is the next
    popularity: Array  # the log of how often it is driven, against the usual driven edge
    surprise: Array  # by turn, as is the next: nats
    dislike: Array  # nats more than the generic cost expects


def count_turns(network: Network, routes: TokenRoutes) -> Array:
    """How often these routes take each turn of the graph."""
    graph, stretches = network.graph, network.stretches
    tokens = 2 * stretches.row.astype(np.int64) + stretches.forward
    first, last = stretches.start[:-1], stretches.start[1:] - 1
    entered = np.column_stack([tokens[first, 0], tokens[last, 1]]).ravel()[graph.turn_edge]
    left = np.column_stack([tokens[last, 0], tokens[first, 1]]).ravel()[owners_of(graph.turn_start)]
    follows = np.diff(owners_of(routes.start)) == 0
    pairs = ((routes.tokens[:-1] << 32) + routes.tokens[1:])[follows]
    # A row that runs through a junction is a turn onto itself.
    pairs = np.sort(np.concatenate([pairs, (routes.tokens << 32) + routes.tokens]))
    wanted = (left << 32) + entered
    return np.searchsorted(pairs, wanted, "right") - np.searchsorted(pairs, wanted)


def best_strength(graph: Graph, turn_count: Array) -> float:
    """How many trips the generic costs are worth: the one that best predicts each from the rest."""
    generic, edge_count = _generic(graph), _by_edge(graph, turn_count)

    def evidence(strength: float) -> float:
        prior = strength * generic
        by_turn = gammaln(turn_count + prior) - gammaln(prior)
        return float(by_turn.sum() - (gammaln(edge_count + strength) - gammaln(strength)).sum())

    return float(max(_STRENGTHS, key=evidence))


def habits_from(graph: Graph, turn_count: Array, is_known: Array, strength: float) -> Habits:
    edge, generic = owners_of(graph.turn_start), _generic(graph)
    # Where a street has changed, the counts of the turns onto it are missing, not zero.
    is_known = is_known & (_by_edge(graph, ~is_known[graph.turn_edge]) == 0)
    turn_count = turn_count * is_known[edge]
    edge_count = _by_edge(graph, turn_count)
    usual = np.average(np.log(edge_count + 0.5), weights=edge_count + 1e-9)
    chance = (turn_count + strength * generic) / (edge_count[edge] + strength)
    return Habits(
        is_known,
        ((np.log(edge_count + 0.5) - usual) * is_known).astype(np.float32),
        (np.minimum(-np.log(chance), 8.0) * is_known[edge]).astype(np.float32),
        np.clip(np.log(generic / chance), _LEAST_NATS, _MOST_NATS).astype(np.float32),
    )


def _generic(graph: Graph) -> Array:
    weight = np.exp(-graph.turn_cost / COST_UNITS_IN_M / _METRES_IN_NAT)
    return np.asarray(weight / _by_edge(graph, weight)[owners_of(graph.turn_start)])


def _by_edge(graph: Graph, by_turn: Array) -> Array:
    return np.bincount(owners_of(graph.turn_start), by_turn, len(graph.cost))
