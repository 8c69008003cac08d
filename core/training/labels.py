"""Label a lattice's moves against true routes, and the loss that follows from the labels.

A move's label is its fault in nats: for false streets, false turns and missed ends. Paths
weighted by score less fault are the target, so a lattice that lacks the true route still
teaches the nearest one, and no label has to say where exactly each fix was. True streets earn
nothing: if they did, driving them twice would pay.
"""

from __future__ import annotations

import numpy as np

from ..compiled import Array, inlined, kernel
from ..matching.inference import Dag, posteriors
from ..matching.lattice import Lattice
from ..matching.moves import BREAK, END, LEAVE, PATH, RETURN, START
from ..metrics import TokenRoutes
from ..streets.network import Network, Stretches

_STREET_NATS, _METRES_IN_NAT, _MOST_NATS = 3.0, 20.0, 10.0
_FALSE_TURN, _JUMP, _OFF, _SKIP = 7.0, 4.0, 1.0, 2.0
_FAR_M, _ON_STREET_M, _OFF_A_TRUE_STREET = 90.0, 30.0, 3.0


def loss_and_gradient(dag: Dag, scores: Array, faults: Array) -> tuple[float, Array]:
    """The negative log-likelihood of the labels, up to a constant, and its slope in each score."""
    believed, log_all = posteriors(dag, scores)
    wanted, log_true = posteriors(dag, scores - faults)
    return log_all - log_true, believed - wanted


@inlined
def _token(stretches: Stretches, stretch: int, edge: int) -> int:
    return int(2 * stretches.row[stretch, edge % 2] + stretches.forward[stretch, edge % 2])


@inlined
def _fault(metres: float) -> float:
    return min(_STREET_NATS + metres / _METRES_IN_NAT, _MOST_NATS) if metres > 0 else 0.0


@inlined
def _least(stretches: Stretches, edge: int, by_token: Array) -> float:
    least = np.inf
    for stretch in range(stretches.start[edge // 2], stretches.start[edge // 2 + 1]):
        least = min(least, by_token[_token(stretches, stretch, edge)])
    return least


@inlined
def _is_true_turn(stretches: Stretches, edge: int, onto: int, turns: set[int]) -> bool:
    first, stop = stretches.start[edge // 2], stretches.start[edge // 2 + 1]
    if onto == edge ^ 1:
        for stretch in range(first, stop):
            if (_token(stretches, stretch, edge) << 32) + _token(stretches, stretch, onto) in turns:
                return True
        return False
    left = _token(stretches, first if edge % 2 else stop - 1, edge)
    entered = _token(stretches, stretches.start[onto // 2 + onto % 2] - onto % 2, onto)
    return left == entered or (left << 32) + entered in turns


def label_moves(network: Network, lattice: Lattice, truth: TokenRoutes) -> Array:
    return _label(network.stretches, network.graph.length_m, network.row_length_m, lattice, truth)


@kernel
def _label(
    stretches: Stretches, edge_m: Array, row_m: Array, lattice: Lattice, truth: TokenRoutes
) -> Array:
    dag, nodes, run_trip = lattice.dag, lattice.nodes, lattice.anchors.run_trip
    faults = np.zeros(len(lattice.moves), np.float32)
    # How much of the true route lies before and after each of its streets; infinite for others.
    before_m, after_m = np.full(2 * len(row_m), np.inf), np.full(2 * len(row_m), np.inf)
    index, is_on_route = 0, np.zeros(len(lattice.anchors.records), np.bool_)
    for run, trip in enumerate(run_trip):
        route = truth.tokens[truth.start[trip] : truth.start[trip + 1]]
        along_m = np.cumsum(row_m[route // 2])
        for place, token in enumerate(route):
            before_m[token] = min(before_m[token], along_m[place - 1] if place else 0.0)
            after_m[token] = along_m[-1] - along_m[place]
        turns = set((route[:-1] << 32) + route[1:])
        is_first = run == 0 or run_trip[run - 1] != trip
        is_last = run == len(run_trip) - 1 or run_trip[run + 1] != trip
        for node in nodes[dag.run_start[run] : dag.run_start[run + 1]]:
            if node.edge >= 0 and node.distance_m < _ON_STREET_M:
                is_on_route[node.anchor] |= _least(stretches, node.edge, before_m) < np.inf
        while index < len(faults) and dag.target[index] < dag.run_start[run + 1]:
            kind, a, b = (
                lattice.moves[index].kind,
                nodes[dag.source[index]],
                nodes[dag.target[index]],
            )
            edge, fault = a.edge, 0.0
            was_true = edge >= 0 and _least(stretches, edge, before_m) < np.inf
            if kind == END and was_true and is_last:
                fault += _fault(_least(stretches, edge, after_m))
            for onto in lattice.path_edges[
                lattice.path_start[index] : lattice.path_start[index + 1]
            ]:
                missed_m = _least(stretches, onto, before_m)
                if missed_m == np.inf:
                    fault += _fault(edge_m[onto])
                elif kind == START and is_first:
                    fault += _fault(missed_m)
                elif kind <= PATH and was_true and not _is_true_turn(stretches, edge, onto, turns):
                    fault += _FALSE_TURN
                edge, was_true = onto, missed_m < np.inf
            if kind <= PATH:
                fault += _SKIP * (b.anchor - a.anchor - 1)
            fault += _JUMP * (2 * (kind == BREAK) + (kind == LEAVE) + (kind == RETURN))
            if b.edge >= 0:
                fault += max(b.distance_m - _FAR_M, 0.0) / _METRES_IN_NAT
            elif kind != END:
                fault += _OFF + _OFF_A_TRUE_STREET * is_on_route[b.anchor]
            faults[index] = fault
            index += 1
        before_m[route] = after_m[route] = np.inf
    return faults
