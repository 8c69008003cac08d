"""Label a lattice's moves against true routes, and the loss that follows from the labels.

A label is a bonus in nats: positive for true streets entered, negative for false ones. Paths
weighted by score plus bonus are the target, so a lattice that lacks the true route still
teaches the nearest one, and no label has to say where exactly each fix was.
"""

from __future__ import annotations

import numpy as np

from ..compiled import Array, inlined, kernel
from ..matching.inference import Dag, posteriors
from ..matching.lattice import Lattice
from ..matching.moves import BREAK, END, LEAVE, PATH, RETURN, START
from ..metrics import TokenRoutes
from ..streets.network import Stretches

_STREET_NATS, _METRES_IN_NAT, _MOST_NATS = 2.5, 25.0, 9.0
_FALSE_TURN, _JUMP, _OFF, _SKIP = -6.0, -3.0, -0.8, -2.0
_FAR_M = 70.0


def loss_and_gradient(dag: Dag, scores: Array, bonus: Array) -> tuple[float, Array]:
    """The negative log-likelihood of the labels, up to a constant, and its slope in each score."""
    believed, log_all = posteriors(dag, scores)
    wanted, log_true = posteriors(dag, scores + bonus)
    return log_all - log_true, believed - wanted


@inlined
def _token(stretches: Stretches, stretch: int, edge: int) -> int:
    return int(2 * stretches.row[stretch, edge % 2] + stretches.forward[stretch, edge % 2])


@inlined
def _street_bonus(stretches: Stretches, edge: int, is_true: Array) -> float:
    true_m, begin_m = -1.0, 0.0
    for stretch in range(stretches.start[edge // 2], stretches.start[edge // 2 + 1]):
        if is_true[_token(stretches, stretch, edge)]:
            true_m = max(true_m, 0.0) + stretches.end_m[stretch] - begin_m
        begin_m = stretches.end_m[stretch]
    nats = min(_STREET_NATS + (true_m if true_m >= 0 else begin_m) / _METRES_IN_NAT, _MOST_NATS)
    return nats if true_m >= 0 else -nats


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


@kernel
def label_moves(stretches: Stretches, lattice: Lattice, truth: TokenRoutes) -> Array:
    dag, nodes, anchors = lattice.dag, lattice.nodes, lattice.anchors
    bonus = np.zeros(len(lattice.moves), np.float32)
    is_true = np.zeros(2 * stretches.row.max() + 2, np.bool_)
    index = 0
    for run in range(len(anchors.run_trip)):
        trip = anchors.run_trip[run]
        route = truth.tokens[truth.start[trip] : truth.start[trip + 1]]
        is_true[route] = True
        turns = set((route[:-1] << 32) + route[1:])
        while index < len(bonus) and dag.target[index] < dag.run_start[run + 1]:
            kind, a, b = lattice.moves[index].kind, nodes[dag.source[index]], nodes[dag.target[index]]
            edge, total = a.edge if kind <= PATH else -1, 0.0
            was_true = edge >= 0 and _street_bonus(stretches, edge, is_true) > 0
            for onto in lattice.path_edges[lattice.path_start[index] : lattice.path_start[index + 1]]:
                nats = _street_bonus(stretches, onto, is_true)
                if nats > 0 and was_true and not _is_true_turn(stretches, edge, onto, turns):
                    total += _FALSE_TURN
                else:
                    # A break must not earn a street's bonus a second time.
                    total += min(nats, _STREET_NATS) if kind in (BREAK, RETURN) else nats
                edge, was_true = onto, nats > 0
            if kind <= PATH:
                total += _SKIP * (b.anchor - a.anchor - 1)
            elif kind < START:
                total += _JUMP * (2 * (kind == BREAK) + (kind == LEAVE) + (kind == RETURN))
            if b.edge >= 0:
                total -= max(b.distance_m - _FAR_M, 0.0) / _METRES_IN_NAT
            elif kind != END:
                total += _OFF
            bonus[index] = total
            index += 1
        is_true[route] = False
    return bonus
