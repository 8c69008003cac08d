"""Choose each run's route: the connected path with the least expected mismatch."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..compiled import Array, inlined, kernel
from ..streets.network import Graph
from .anchors import NO_PATH, OFF_NETWORK
from .inference import best_moves, posteriors
from .lattice import Lattice
from .moves import ALONG, BREAK, PATH, RETURN, START

SKIPPED, OFF_STREETS = -1, -2
_VISIT_ANCHORS = 4
_LEAST_DRIVE, _LEAST_JUMP = 0.01, 0.4
_METRES_IN_NAT = 2.0
_MANOEUVRE_M = 80.0
_FORBIDDEN = -1e7

# A stretch of one edge. A leg that begins a part carries the reason for the break before it.
LEG = np.dtype(
    [
        *(("from_m", "f8"), ("to_m", "f8"), ("confidence", "f4")),
        *(("edge", "i4"), ("trip", "i4"), ("begins_part", "?"), ("reason", "i1")),
    ],
    align=True,
)


class Decoded(NamedTuple):
    legs: Array
    anchor_leg: Array  # or SKIPPED, or OFF_STREETS
    anchor_offset_m: Array


def decode(graph: Graph, lattice: Lattice, scores: Array) -> Decoded:
    probability = posteriors(lattice.dag, scores)[0]
    confidence = edge_confidence(lattice, probability, len(graph.cost))
    gains = _gains(graph, lattice, probability, confidence, best_moves(lattice.dag, scores))
    return trace_legs(graph, lattice, best_moves(lattice.dag, gains), confidence)


@kernel
def edge_confidence(lattice: Lattice, probability: Array, edges: int) -> Array:
    """For each edge of each path, the chance that the trip enters it at about that time."""
    nodes, dag = lattice.nodes, lattice.dag
    latest = np.zeros(edges, np.int32)
    visit_of = np.empty(len(lattice.path_edges), np.int32)
    chance = np.zeros(len(visit_of) + 1, np.float32)
    last_anchor = np.full(len(visit_of) + 1, -1, np.int32)
    visits = run = 0
    for move in range(len(probability)):
        run += dag.target[move] >= dag.run_start[run + 1]
        anchor = nodes[dag.target[move]].anchor
        since = max(anchor - _VISIT_ANCHORS, lattice.anchors.run_start[run])
        for place in range(lattice.path_start[move], lattice.path_start[move + 1]):
            edge = lattice.path_edges[place]
            if last_anchor[latest[edge]] < since:
                visits += 1
                latest[edge] = visits
            visit_of[place] = latest[edge]
            chance[latest[edge]] += probability[move]
            last_anchor[latest[edge]] = anchor
    return np.minimum(chance[visit_of], np.float32(1))


@kernel
def _gains(
    graph: Graph, lattice: Lattice, probability: Array, confidence: Array, likeliest: Array
) -> Array:
    """Metres expected right less metres expected wrong, for moves that are likely enough."""
    is_likeliest = np.zeros(len(probability), np.bool_)
    is_likeliest[likeliest] = True
    gains = np.full(len(probability), _FORBIDDEN, np.float32)
    for move in range(len(probability)):
        # Otherwise a break would be the safe answer wherever two ways are about as likely.
        least = _LEAST_JUMP if PATH < lattice.moves[move].kind < START else _LEAST_DRIVE
        if probability[move] > least or is_likeliest[move]:
            gain = _METRES_IN_NAT * math.log(probability[move] + 1e-9)
            for place in range(lattice.path_start[move], lattice.path_start[move + 1]):
                gain += graph.length_m[lattice.path_edges[place]] * (2 * confidence[place] - 1)
            gains[move] = gain
    return gains


@inlined
def _is_manoeuvre(legs: Array, index: int) -> bool:
    """A short way back between two U-turns in mid-street is parking or jitter, not travel."""
    leg = legs[index]
    follows_u_turn = not leg.begins_part and legs[index - 1].edge == leg.edge ^ 1
    return bool(follows_u_turn and leg.from_m > 0 and leg.to_m - leg.from_m < _MANOEUVRE_M)


@kernel
def trace_legs(graph: Graph, lattice: Lattice, chosen: Array, confidence: Array) -> Decoded:
    anchors, nodes, dag = lattice.anchors, lattice.nodes, lattice.dag
    legs = np.zeros((lattice.path_start[chosen + 1] - lattice.path_start[chosen]).sum(), LEG)
    anchor_leg = np.full(len(anchors.records), SKIPPED)
    anchor_offset_m = np.zeros(len(anchors.records))
    count, run, reason = 0, -1, 0
    for index in chosen:
        move, node = lattice.moves[index], nodes[dag.target[index]]
        if move.kind == START:
            run += 1
            reason = anchors.run_reason[run]
        elif move.kind == BREAK:
            reason = NO_PATH
        elif move.kind == RETURN:
            reason = OFF_NETWORK
        if node.edge < 0:
            if dag.target[index] != dag.run_start[run + 1] - 1:
                anchor_leg[node.anchor] = OFF_STREETS
            continue
        for place in range(lattice.path_start[index], lattice.path_start[index + 1]):
            leg, before = legs[count], legs[max(count - 1, 0)]
            is_u_turn = move.kind <= PATH and lattice.path_edges[place] == before.edge ^ 1
            leg.edge, leg.confidence = lattice.path_edges[place], confidence[place]
            leg.trip = anchors.run_trip[run]
            if move.kind > PATH:
                leg.from_m, leg.begins_part = node.offset_m, True
                leg.reason = reason if count and before.trip == leg.trip else 0
            elif move.turns_back and place == lattice.path_start[index]:
                if move.kind == ALONG:
                    before.to_m = max(before.to_m, graph.length_m[leg.edge] - node.offset_m)
                leg.from_m = graph.length_m[leg.edge] - before.to_m
            else:
                before.to_m = graph.length_m[before.edge]
            leg.to_m = leg.from_m
            count += 1
            if is_u_turn and _is_manoeuvre(legs, count - 2):
                count -= 2
                legs[count : count + 2]["from_m"][:] = 0.0
                anchor = node.anchor - 1
                while anchor_leg[anchor] == count or anchor_leg[anchor] == SKIPPED:
                    if anchor_leg[anchor] == count:
                        anchor_leg[anchor] = count - 1
                        anchor_offset_m[anchor] = graph.length_m[leg.edge] - anchor_offset_m[anchor]
                    anchor -= 1
        legs[count - 1].to_m = max(legs[count - 1].to_m, node.offset_m)
        anchor_leg[node.anchor], anchor_offset_m[node.anchor] = count - 1, node.offset_m
    return Decoded(legs[:count], anchor_leg, anchor_offset_m)
