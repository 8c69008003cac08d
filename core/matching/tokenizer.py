"""Describe a lattice to the transformer, in numbers that no move or turn of the map changes.

Stored models depend on the meaning and order of these features. A change needs a new model
format version and a migration.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiled import Array, inlined, kernel
from ..ragged import owners_of
from ..streets.network import COST_UNITS_IN_M, RIGHT_ANGLE_TURN_M, Graph, turn_between
from .anchors import apart_m, driving_s
from .decode import edge_confidence
from .inference import posteriors
from .lattice import Lattice
from .moves import BREAK, END, PATH

ANCHOR_FEATURES, NODE_FEATURES, MOVE_FEATURES = 20, 24, 32
_BIAS_ANCHORS = 6
_QUICK_BIAS_S, _SLOW_BIAS_S = 15.0, 120.0


class Features(NamedTuple):
    """In the order of `models.lattice.Tokens`."""

    anchors: Array
    nodes: Array
    moves: Array
    anchor_run: Array
    node_anchor: Array
    source: Array
    target: Array
    belief: Array


def tokenize(graph: Graph, lattice: Lattice) -> Features:
    dag = lattice.dag
    belief = posteriors(dag, lattice.hmm_scores)[0]
    node_belief = np.bincount(dag.target, belief, len(lattice.nodes))
    confidence = edge_confidence(lattice, belief, len(graph.cost))
    anchors, surroundings = _describe_anchors(lattice, node_belief)
    return Features(
        anchors,
        _describe_nodes(graph, lattice, node_belief, surroundings),
        _describe_moves(graph, lattice, belief, node_belief, confidence),
        owners_of(lattice.anchors.run_start),
        lattice.nodes["anchor"].astype(np.int64),
        dag.source.astype(np.int64),
        dag.target.astype(np.int64),
        belief,
    )


@inlined
def _squash(value: float, usual: float) -> float:
    """Odd, within -2 and 2, and 1 at `usual`."""
    return 2 * value / (abs(value) + usual)


@inlined
def _log(value: float, usual: float) -> float:
    return math.log(np.float32(value / usual + 0.05)) / 1.5


@inlined
def _direction(a: Any, b: Any) -> tuple[float, float]:
    """A unit vector, shortened where the step is too small to show a direction."""
    shrink = a.scale / (apart_m(a, b) + 5.0)
    return (b.x - a.x) * shrink, (b.y - a.y) * shrink


@kernel
def _describe_anchors(lattice: Lattice, node_belief: Array) -> tuple[Array, Array]:
    """The features; and four vectors for each anchor: the way in and out, and two GPS biases."""
    records, run_start = lattice.anchors.records, lattice.anchors.run_start
    believed = np.zeros(
        (len(records), 4)
    )  # error x, error y, distance, chance of being on a street
    for index, node in enumerate(lattice.nodes):
        if node.edge >= 0:
            for column, value in enumerate(
                (node.error_x, node.error_y, node.distance_m, np.float32(1))
            ):
                believed[node.anchor, column] += node_belief[index] * value
    features = np.zeros((len(records), ANCHOR_FEATURES), np.float32)
    surroundings = np.zeros((len(records), 8))
    for run in range(len(run_start) - 1):
        first, stop = run_start[run], run_start[run + 1]
        usual_error_m = believed[first:stop, 2].mean()
        run_s = records[stop - 1].last_s - records[first].first_s
        interval_s = run_s / records["fixes"][first:stop].sum()
        for index in range(first, stop):
            here, row, around = records[index], features[index], surroundings[index]
            before, after = records[max(index - 1, first)], records[min(index + 1, stop - 1)]
            around[0], around[1] = _direction(before, here)
            around[2], around[3] = _direction(here, after)
            quick = slow = 0.5
            for other in range(
                max(first, index - _BIAS_ANCHORS), min(stop, index + _BIAS_ANCHORS + 1)
            ):
                if other != index:
                    seconds = abs(records[other].first_s - here.first_s)
                    near, far = (
                        (1 + seconds / _QUICK_BIAS_S) ** -2,
                        (1 + seconds / _SLOW_BIAS_S) ** -2,
                    )
                    quick, slow = quick + near, slow + far
                    for axis in range(2):
                        around[4 + axis] += near * believed[other, axis]
                        around[6 + axis] += far * believed[other, axis]
            for axis in range(2):
                around[4 + axis] /= quick
                around[6 + axis] /= slow
            for column, (a, b, exists) in enumerate(
                ((before, here, index > first), (here, after, index < stop - 1))
            ):
                row[4 * column] = not exists
                if exists:
                    row[4 * column + 1] = _log(driving_s(a, b), 20.0)
                    row[4 * column + 2] = _log(min(apart_m(a, b), 20_000.0), 150.0)
                    row[4 * column + 3] = _squash(apart_m(a, b) / driving_s(a, b), 10.0)
            row[8] = around[0] * around[2] + around[1] * around[3]
            row[9] = abs(around[0] * around[3] - around[1] * around[2])
            row[10], row[11] = _log(here.noise_m, 10.0), _log(here.nearest_m, 6.0)
            row[12], row[13] = (
                _squash(here.fixes - 1.0, 3.0),
                _squash(here.last_s - here.first_s, 30.0),
            )
            row[14], row[15] = here.spread_m / 8, (here.off_node - here.first_node) / 10
            row[16], row[17] = _log(usual_error_m, 8.0), _log(interval_s, 20.0)
            row[18], row[19] = _log(believed[index, 2], 8.0), 1 - believed[index, 3]
    return features, surroundings


@kernel
def _describe_nodes(graph: Graph, lattice: Lattice, belief: Array, surroundings: Array) -> Array:
    features = np.zeros((len(lattice.nodes), NODE_FEATURES), np.float32)
    for index, node in enumerate(lattice.nodes):
        row, anchor, edge = features[index], lattice.anchors.records[node.anchor], node.edge
        row[0], row[1], row[2] = edge < 0, 2 * belief[index], _log(belief[index], 0.02)
        if edge < 0:
            continue
        around, noise_m = surroundings[node.anchor], anchor.noise_m
        x, y = node.heading_x, node.heading_y
        left_m, ahead_m = x * node.error_y - y * node.error_x, x * node.error_x + y * node.error_y
        row[3], row[4] = _log(node.distance_m + 1, 12.0), _squash(node.distance_m, 2 * noise_m)
        row[5], row[6] = _squash(left_m, noise_m), _squash(ahead_m, noise_m)
        row[7] = _squash(node.distance_m - anchor.nearest_m, 10.0)
        for side in range(2):
            row[8 + side] = x * around[2 * side] + y * around[2 * side + 1]
            row[10 + side] = abs(x * around[2 * side + 1] - y * around[2 * side])
            bias_m = x * around[5 + 2 * side] - y * around[4 + 2 * side]
            row[12 + side] = _squash(abs(left_m - bias_m), noise_m)
        rest_m = max(graph.length_m[edge] - node.offset_m, 0.0)
        row[14], row[15] = _squash(node.offset_m, 12.0), _squash(rest_m, 12.0)
        row[16], row[17] = _squash(node.offset_m, 100.0), _squash(rest_m, 100.0)
        row[18], row[19] = 3 * _log(graph.speed_ms[edge], 11.0), graph.is_open[edge ^ 1]
        row[20], row[21] = graph.exits[edge] == 0, min(graph.exits[edge], 4) / 2
        row[22], row[23] = (
            graph.prominence[edge],
            graph.is_open[edge ^ 1] and graph.exits[edge ^ 1] == 0,
        )
    return features


@kernel
def _describe_moves(
    graph: Graph, lattice: Lattice, belief: Array, node_belief: Array, confidence: Array
) -> Array:
    nodes, records, dag = lattice.nodes, lattice.anchors.records, lattice.dag
    features = np.zeros((len(belief), MOVE_FEATURES), np.float32)
    for index, move in enumerate(lattice.moves):
        row, source, target = features[index], nodes[dag.source[index]], nodes[dag.target[index]]
        row[0], row[1], row[2] = move.kind == PATH, move.kind == BREAK, BREAK < move.kind < END - 1
        row[3], row[4] = move.kind == END - 1, move.kind == END
        row[5] = max(lattice.hmm_scores[index], -24.0) / 5
        row[6], row[7] = 2 * belief[index], _log(belief[index], 0.005)
        row[8] = belief[index] / (node_belief[dag.target[index]] + 1e-9)
        least, doubtful_m, total_m = 1.0, 0.0, graph.length_m[max(source.edge, 0)] * 1e-6
        prominence = graph.prominence[source.edge] * total_m if source.edge >= 0 else 0.0
        for place in range(lattice.path_start[index], lattice.path_start[index + 1]):
            edge = lattice.path_edges[place]
            least = min(least, confidence[place])
            doubtful_m += graph.length_m[edge] * (1 - confidence[place])
            prominence += graph.length_m[edge] * graph.prominence[edge]
            total_m += graph.length_m[edge]
        row[9], row[10], row[11] = 2 * least - 1, _squash(doubtful_m, 100.0), prominence / total_m
        if move.kind > PATH:
            continue
        a, b = records[source.anchor], records[target.anchor]
        seconds, straight_m, noise_m = driving_s(a, b), apart_m(a, b), (a.noise_m + b.noise_m) / 2
        length_m = max(move.length_m, 0.0)
        first, stop = lattice.path_start[index] + move.turns_back, lattice.path_start[index + 1]
        path, edge = lattice.path_edges[first:stop], source.edge ^ move.turns_back
        free_s, slowest_ms, junctions, turns, bends = _drive(graph, edge, path, target, length_m)
        detour_m = max(length_m - move.chord_m, 0.0)
        row[12], row[13] = move.turns_back, target.anchor - source.anchor - 1
        row[14], row[15] = _squash(length_m, 200.0), _squash(length_m - move.length_m, noise_m)
        row[16], row[17] = _squash(detour_m, 25.0), _squash(detour_m, 250.0)
        row[18] = _squash(detour_m, 0.4 * straight_m + 10)
        row[19] = _squash(move.length_m - straight_m, 2 * noise_m)
        row[20], row[21] = (
            _squash(move.chord_m - straight_m, noise_m),
            _squash(move.drift_m, 2 * noise_m),
        )
        row[22], row[23] = 2 * _squash(length_m / seconds, 12.0), 2 * _squash(free_s, seconds)
        row[24], row[25] = min(move.turn_m / 60, 6.0), min(turns, 8) / 2
        row[26], row[27] = min(bends, 4) / 2, _squash(float(junctions), 4.0)
        row[28], row[29] = min(move.u_turns, 3), min(move.dead_ends, 2)
        row[30] = _squash(move.slow_m, 60.0)
        row[31] = 3 * (1 - slowest_ms * (free_s + 0.01) / (length_m + 0.01 * slowest_ms))
    return features


@inlined
def _drive(
    graph: Graph, edge: int, path: Array, target: Any, length_m: float
) -> tuple[float, float, int, int, int]:
    """Seconds at the streets' speeds, the slowest of those, and junctions, turns and bends."""
    leaves_at_ms = slowest_ms = graph.speed_ms[edge]
    seconds, junctions, turns, bends = 0.0, 0, 0, 0
    for place in range(len(path)):
        onto = path[place]
        turn_m = graph.turn_cost[turn_between(graph, edge, onto)] / COST_UNITS_IN_M
        is_turn = (onto != edge ^ 1) & (turn_m > RIGHT_ANGLE_TURN_M / 2)
        junctions += graph.exits[edge] > 1
        turns, bends = turns + is_turn, bends + (is_turn & (graph.exits[edge] == 1))
        driven_m = target.offset_m if place == len(path) - 1 else graph.length_m[onto]
        seconds += driven_m / graph.speed_ms[onto]
        slowest_ms = min(slowest_ms, graph.speed_ms[onto])
        length_m -= driven_m
        edge = onto
    return seconds + max(length_m, 0.0) / leaves_at_ms, slowest_ms, junctions, turns, bends
