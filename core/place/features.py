"""What is known of the place, as further columns of a lattice's features.

Every column is zero where nothing is known, so a model falls back on what it was bundled with.
Stored models depend on the meaning and order of these columns.
"""

from __future__ import annotations

import numpy as np

from ..compiled import Array, kernel
from ..matching.lattice import Lattice
from ..matching.moves import PATH
from ..matching.tokenizer import Features
from ..streets.network import Graph, turn_between
from .cells import BIAS_X, BIAS_Y, EVIDENCE, NOISE
from .habits import Habits
from .knowledge import Place

PLACE_NODE_FEATURES, PLACE_MOVE_FEATURES = 12, 8
_USUAL_NOISE_M = 8.0


def with_place(features: Features, graph: Graph, place: Place, lattice: Lattice) -> Features:
    nodes, records = lattice.nodes, lattice.anchors.records
    at_node = place.by_street.at(place.in_own_plane(nodes["x"], nodes["y"]))
    at_fix = place.by_fix.at(place.in_own_plane(records["x"], records["y"]))
    by_node = _describe_nodes(place.habits, lattice, at_node, at_fix)
    by_move = _describe_moves(graph, place.habits, lattice)
    return features._replace(
        nodes=np.hstack([features.nodes, by_node]), moves=np.hstack([features.moves, by_move])
    )


@kernel
def _describe_nodes(habits: Habits, lattice: Lattice, at_node: Array, at_fix: Array) -> Array:
    features = np.zeros((len(lattice.nodes), PLACE_NODE_FEATURES), np.float32)
    for index, node in enumerate(lattice.nodes):
        if node.edge < 0:
            continue
        row, x, y = features[index], node.heading_x, node.heading_y
        row[0], row[1] = habits.is_known[node.edge], habits.popularity[node.edge] / 2
        left_m = x * node.error_y - y * node.error_x
        for column, cell in ((2, at_node[index]), (7, at_fix[node.anchor])):
            noise_m = _USUAL_NOISE_M * np.exp(cell[NOISE])
            bias_m = x * cell[BIAS_Y] - y * cell[BIAS_X]
            unbiased_m = np.sqrt(abs(node.distance_m**2 - left_m**2) + (left_m - bias_m) ** 2)
            gain_m = node.distance_m - unbiased_m
            row[column], row[column + 1] = cell[EVIDENCE], 2 * cell[NOISE]
            row[column + 2] = cell[EVIDENCE] * np.log1p((unbiased_m / noise_m) ** 2 / 3)
            row[column + 3] = 3 * gain_m / (abs(gain_m) + noise_m)
            row[column + 4] = 2 * bias_m / (abs(bias_m) + noise_m)
    return features


@kernel
def _describe_moves(graph: Graph, habits: Habits, lattice: Lattice) -> Array:
    features = np.zeros((len(lattice.moves), PLACE_MOVE_FEATURES), np.float32)
    for index, move in enumerate(lattice.moves):
        if move.kind > PATH:
            continue
        row, edge = features[index], lattice.nodes[lattice.dag.source[index]].edge ^ move.turns_back
        first, stop = lattice.path_start[index] + move.turns_back, lattice.path_start[index + 1]
        row[0], row[1], row[2] = (
            habits.is_known[edge],
            habits.popularity[edge],
            habits.popularity[edge],
        )
        for onto in lattice.path_edges[first:stop]:
            turn = turn_between(graph, edge, onto)
            row[0] += habits.is_known[onto]
            row[1] += habits.popularity[onto]
            row[2] = min(row[2], habits.popularity[onto])
            row[3] += habits.surprise[turn] / 3
            row[4] += habits.dislike[turn] / 2
            row[5] = max(row[5], habits.dislike[turn] / 2)
            row[6] = max(row[6], habits.surprise[turn] / 3)
            row[7] += habits.popularity[onto] * graph.length_m[onto] / 1000
            edge = onto
        row[0] /= stop - first + 1
        row[1] /= 2 * (stop - first + 1)
        row[2] /= 2
        for column in (3, 4, 7):
            row[column] = min(max(row[column], -8.0), 8.0)
    return features
