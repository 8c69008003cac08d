"""Viterbi and forward-backward over a lattice's moves, whoever scored them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..compiled import Array, kernel, unsigned


class Dag(NamedTuple):
    """Moves are sorted by target, and each leads to a later node. A run's last node is its end."""

    run_start: Array
    source: Array
    target: Array


@kernel
def best_moves(dag: Dag, scores: Array) -> Array:
    """The moves of each run's best path, in order."""
    nodes = dag.run_start[-1]
    total, came_by = np.zeros(nodes), np.full(nodes, -1)
    target, best, best_move = nodes, 0.0, 0
    for move in range(len(scores)):
        score = total[dag.source[move]] + scores[move]
        is_best = (dag.target[move] != target) | (score > best)
        best, best_move = (score if is_best else best), (move if is_best else best_move)
        target = np.int64(dag.target[move])
        total[unsigned(target)], came_by[unsigned(target)] = best, best_move
    chosen, place = np.empty(nodes, np.int64), nodes
    for run in range(len(dag.run_start) - 1, 0, -1):
        move = came_by[dag.run_start[run] - 1]
        while move >= 0:
            place -= 1
            chosen[place] = move
            move = came_by[dag.source[move]]
    return chosen[place:]


@kernel
def posteriors(dag: Dag, scores: Array) -> tuple[Array, float]:
    """The probability of each move, and the log of the summed weight of all paths."""
    total = np.zeros(dag.run_start[-1])
    share = np.empty(len(scores), np.float32)
    first = 0
    while first < len(scores):
        target, stop, best = dag.target[first], first, -np.inf
        while stop < len(scores) and dag.target[stop] == target:
            best = max(best, total[dag.source[stop]] + scores[stop])
            stop += 1
        weight = 0.0
        for move in range(first, stop):
            share[move] = math.exp(np.float32(total[dag.source[move]] + scores[move] - best))
            weight += share[move]
        for move in range(first, stop):
            share[move] /= weight
        total[target] = best + math.log(np.float32(weight))
        first = stop
    ends = dag.run_start[1:] - 1
    reached = np.zeros(len(total))
    reached[ends] = 1.0
    for move in range(len(scores) - 1, -1, -1):
        share[move] *= reached[dag.target[move]]
        reached[dag.source[move]] += share[move]
    return share, total[ends].sum()
