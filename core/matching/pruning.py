"""Keep those of a run's drafts that lie on a plausible route, and spell out their paths."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..compiled import Array, bare_kernel, inlined, unsigned
from ..intrinsics import prefetch
from ..streets.network import COST_UNITS_IN_M, Graph, turn_between
from . import hmm
from .candidates import NODE
from .forest import Forest
from .moves import BREAK, MOVE, PATH

RUNS, NODES, MOVES = range(3)
_MOST_COUNTED = 100


class Kept(NamedTuple):
    """A lattice's arrays, of which the beginnings are filled."""

    counts: Array  # RUNS, NODES and MOVES
    nodes: Array
    moves: Array
    source: Array
    target: Array
    scores: Array
    path_start: Array
    path_edges: Array


def new_kept(moves: int) -> Kept:
    """Memory is taken only as the arrays fill."""
    return Kept(
        np.zeros(3, np.int64),
        np.empty(2 * moves, NODE),
        np.empty(moves, MOVE),
        np.empty(moves, np.uint32),
        np.empty(moves, np.uint32),
        np.empty(moves, np.float32),
        np.empty(moves + 1, np.int64),
        np.empty(8 * moves, np.int32),
    )


@bare_kernel
def keep_plausible(
    graph: Graph,
    forest: Forest,
    records: Array,
    nodes: Array,
    drafts: Array,
    forward: Array,
    margin: float,
    backward: Array,
    number: Array,
    kept: Kept,
) -> bool:
    """Add the drafts on any route within `margin` of the best. False if there is no room."""
    first_node, last_node = drafts[0].source, drafts[len(drafts) - 1].target
    for node in range(first_node, last_node + 1):
        backward[node], number[node] = -np.inf, -1
    backward[last_node] = -forward[last_node]
    first = len(drafts)
    for index in range(len(drafts) - 1, -1, -1):
        draft = drafts[unsigned(index)]
        after = draft.score + backward[draft.target]
        backward[draft.source] = max(backward[draft.source], after)
        is_plausible = forward[draft.source] + after > -margin
        drafts[unsigned(first - 1)] = draft
        first -= is_plausible
        prefetch(forest.lineage, draft.entry * is_plausible)

    node_count, count = kept.counts[NODES], kept.counts[MOVES]
    if count + len(drafts) - first > len(kept.moves):
        return False
    number[first_node], kept.nodes[node_count] = node_count, nodes[first_node]
    node_count += 1
    for index in range(first, len(drafts)):
        draft, move = drafts[unsigned(index)], kept.moves[unsigned(count)]
        a, b = nodes[draft.source], nodes[draft.target]
        if number[draft.source] < 0:
            continue
        if number[draft.target] < 0:
            number[draft.target], kept.nodes[node_count] = node_count, b
            node_count += 1
        kept.source[count], kept.target[count] = number[draft.source], number[draft.target]
        kept.scores[count] = draft.score
        move.kind, move.turns_back, move.length_m = draft.kind, draft.turns_back, draft.length_m
        is_joined = draft.kind <= BREAK
        move.chord_m = hmm.chord_m(a, b, records[b.anchor].scale) if is_joined else 0.0
        move.drift_m = hmm.drift_m(a, b) if is_joined else 0.0

        place = kept.path_start[count]
        depth = forest.lineage[draft.entry].depth if draft.entry >= 0 else 0
        if place + depth + 1 > len(kept.path_edges):
            return False
        kept.path_edges[place] = a.edge ^ 1 if draft.turns_back else b.edge
        place += draft.turns_back | ((draft.kind > PATH) & (b.edge >= 0))
        count += 1
        kept.path_start[count] = place + depth
        _spell_out(graph, forest, draft, a.edge, depth, kept.path_edges[place:], move)
    kept.counts[NODES], kept.counts[MOVES] = node_count, count
    kept.counts[RUNS] += 1
    return True


@inlined
def _spell_out(
    graph: Graph, forest: Forest, draft: Any, edge: int, depth: int, path: Array, move: Any
) -> None:
    """Write the edges that a drive enters, last first, and add up its turns."""
    turn_cost = u_turn_cost = u_turns = dead_ends = 0
    entries, index = forest.entries, draft.entry
    for place in range(depth - 1, -1, -1):
        onto, index = entries[unsigned(index)].edge, forest.lineage[unsigned(index)].parent
        before = entries[unsigned(index)].edge
        before = unsigned(before if place else edge ^ draft.turns_back)
        path[unsigned(place)], cost = onto, graph.turn_cost[turn_between(graph, before, onto)]
        if onto == before ^ unsigned(1):
            u_turn_cost, u_turns = u_turn_cost + cost, min(u_turns + 1, _MOST_COUNTED)
            dead_ends = min(dead_ends + (graph.exits[before] == 0), _MOST_COUNTED)
        else:
            turn_cost += cost
    move.turn_m, move.u_turns, move.dead_ends = turn_cost / COST_UNITS_IN_M, u_turns, dead_ends
    move.slow_m = draft.extra_m - (turn_cost + u_turn_cost) / COST_UNITS_IN_M
