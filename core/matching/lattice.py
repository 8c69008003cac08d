"""The lattice: every plausible way through a batch of trips, with the HMM's score for each move."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..compiled import Array, inlined, kernel
from ..streets.network import COST_UNITS_IN_M, RIGHT_ANGLE_TURN_M, Graph, Network
from ..trips import Fixes
from . import hmm, paths
from .anchors import Anchors, find_anchors
from .candidates import NODE, find_candidates
from .hmm import Tuning
from .inference import Dag, best_moves
from .moves import (
    BREAK,
    DRAFT,
    END,
    LEAVE,
    NO_ROOM_FOR_MOVES,
    PATH,
    RETURN,
    START,
    Beam,
    broken_cost,
    draft_moves,
    new_arrivals,
)

_USUAL_TURN_M_IN_M = 0.07
_PRIOR_LENGTH_M = 2500.0
_USUAL_DETOUR = 0.5
_PRIOR_STEPS = 10.0
_DRAFTS_IN_ANCHOR = 50  # seldom more; running out means drafting the batch again

MOVE = np.dtype(
    [
        *((name, "f4") for name in ("length_m", "chord_m", "drift_m", "seconds")),
        *((name, "f4") for name in ("turn_m", "slow_m", "slowest_ms", "bends")),
        *((name, "i2") for name in ("junctions", "u_turns", "dead_ends", "turns")),
        *(("kind", "i1"), ("turns_back", "?")),
    ],
    align=True,
)


class Lattice(NamedTuple):
    anchors: Anchors
    nodes: Array
    moves: Array
    dag: Dag
    path_start: Array  # by move
    path_edges: Array  # the edges that a move enters, the target's included
    hmm_scores: Array  # by move; each includes its target's own score


class LatticeBuilder:
    """Holds a path cache and buffers, so each thread needs its own.

    Paths are sought by the costs of `search_graph`. What those add to a path, beyond the
    network's own turn costs, is scored as slow streets are.
    """

    def __init__(
        self,
        network: Network,
        tuning: Tuning | None = None,
        beam: Beam | None = None,
        search_graph: Graph | None = None,
    ) -> None:
        self.network, self._search_graph = network, search_graph or network.graph
        self.tuning = tuning or Tuning()
        self.beam = beam or Beam()
        self._forest = paths.new_forest(network.graph)
        self._drafts = np.empty(1 << 19, DRAFT)

    def build(self, fixes: Fixes) -> Lattice:
        graph, tuning = self.network.graph, self.tuning
        anchors = find_anchors(fixes)
        nodes = find_candidates(self.network.shapes, graph, anchors, tuning)
        forward = np.empty(len(nodes))
        if len(self._drafts) < _DRAFTS_IN_ANCHOR * len(anchors.records):
            self._drafts = np.empty(2 * _DRAFTS_IN_ANCHOR * len(anchors.records), DRAFT)
        paths.clear_if_full(self._forest)
        while True:
            room = (new_arrivals(), self._drafts, forward)
            count = draft_moves(
                self._search_graph, self._forest, anchors, nodes, tuning, self.beam, *room
            )
            if count >= 0:
                break
            if count == NO_ROOM_FOR_MOVES:
                self._drafts = np.empty(2 * len(self._drafts), DRAFT)
            else:
                self._forest = paths.with_more_room(self._forest)
        drafts, entries = self._drafts[:count], self._forest.entries
        lattice = _finish(graph, entries, anchors, nodes, drafts, forward, self.beam.moves)
        adapt_to_each_run(graph, lattice, tuning)
        return lattice


@kernel
def _plausible(drafts: Array, forward: Array, margin: float) -> tuple[Array, Array]:
    """The drafts on any route within `margin` of the best, and their nodes' new numbers."""
    backward = np.full(len(forward), -np.inf)
    is_kept = np.zeros(len(drafts), np.bool_)
    for index in range(len(drafts) - 1, -1, -1):
        move = drafts[index]
        if move.kind == END:
            backward[move.target] = -forward[move.target]
        after = move.score + backward[move.target]
        backward[move.source] = max(backward[move.source], after)
        is_kept[index] = forward[move.source] + after > -margin
    number = np.full(len(forward), -1)
    nodes = 0
    for index in range(len(drafts)):
        if not is_kept[index]:
            continue
        move = drafts[index]
        if move.kind == START and number[move.source] < 0:
            number[move.source] = nodes
            nodes += 1
        if number[move.source] < 0:
            is_kept[index] = False
        elif number[move.target] < 0:
            number[move.target] = nodes
            nodes += 1
    return np.flatnonzero(is_kept), number


@kernel
def _finish(
    graph: Graph,
    entries: Array,
    anchors: Anchors,
    all_nodes: Array,
    drafts: Array,
    forward: Array,
    margin: float,
) -> Lattice:
    kept, number = _plausible(drafts, forward, margin)
    nodes = np.empty((number >= 0).sum(), NODE)
    for node in range(len(number)):
        if number[node] >= 0:
            nodes[number[node]] = all_nodes[node]
    run_start = np.full(len(anchors.run_start), len(nodes))
    for run in range(len(anchors.run_trip)):
        run_start[run] = number[anchors.records[anchors.run_start[run]].first_node - 1]

    path_start = np.zeros(len(kept) + 1, np.int64)
    for index in range(len(kept)):
        draft = drafts[kept[index]]
        size = int(draft.turns_back) + int(draft.kind > PATH and all_nodes[draft.target].edge >= 0)
        entry = draft.entry
        while entry >= 0:
            size += 1
            entry = entries[entry].parent
        path_start[index + 1] = path_start[index] + size

    moves, scores = np.zeros(len(kept), MOVE), np.empty(len(kept), np.float32)
    path_edges = np.empty(path_start[-1], np.int32)
    source, target = np.empty(len(kept), np.int32), np.empty(len(kept), np.int32)
    for index in range(len(kept)):
        draft, move = drafts[kept[index]], moves[index]
        a, b = all_nodes[draft.source], all_nodes[draft.target]
        source[index], target[index] = number[draft.source], number[draft.target]
        move.kind, move.turns_back, move.length_m = draft.kind, draft.turns_back, draft.length_m
        scores[index] = draft.score
        first, stop = path_start[index], path_start[index + 1]
        if stop > first:
            path_edges[first] = a.edge ^ 1 if draft.turns_back else b.edge
        entry, place = draft.entry, stop
        while entry >= 0:
            place -= 1
            path_edges[place], entry = entries[entry].edge, entries[entry].parent
        if draft.kind <= BREAK:
            move.chord_m = hmm.chord_m(a, b, anchors.records[b.anchor].scale)
            move.drift_m = hmm.drift_m(a, b)
        if draft.kind <= PATH:
            move.slow_m = draft.extra_m
            _describe(move, graph, a.edge ^ draft.turns_back, b, path_edges, place, stop)
    dag = Dag(run_start, source, target)
    return Lattice(anchors, nodes, moves, dag, path_start, path_edges, scores)


@inlined
def _describe(
    move: Any, graph: Graph, edge: int, target: Any, path: Array, first: int, stop: int
) -> None:
    """Count a drive's turns and time it at the streets' speeds."""
    leaves_at_ms = graph.speed_ms[edge]
    rest_m, move.slowest_ms = max(move.length_m, 0.0), leaves_at_ms
    for place in range(first, stop):
        onto, turn = path[place], graph.turn_start[edge]
        while graph.turn_edge[turn] != onto:
            turn += 1
        turn_m = graph.turn_cost[turn] / COST_UNITS_IN_M
        move.slow_m -= turn_m
        move.junctions += graph.exits[edge] > 1
        if onto == edge ^ 1:
            move.u_turns += 1
            move.dead_ends += graph.exits[edge] == 0
        else:
            move.turn_m += turn_m
            if turn_m > RIGHT_ANGLE_TURN_M / 2:
                move.turns += 1
                move.bends += graph.exits[edge] == 1
        driven_m = target.offset_m if place == stop - 1 else graph.length_m[onto]
        move.seconds += driven_m / graph.speed_ms[onto]
        move.slowest_ms = min(move.slowest_ms, graph.speed_ms[onto])
        rest_m -= driven_m
        edge = onto
    move.seconds += max(rest_m, 0.0) / leaves_at_ms


@kernel
def adapt_to_each_run(graph: Graph, lattice: Lattice, tuning: Tuning) -> None:
    """Estimate noise, turns and detours from the first match, and score every move again."""
    anchors, nodes, moves, dag = lattice.anchors, lattice.nodes, lattice.moves, lattice.dag
    records, scores = anchors.records, lattice.hmm_scores
    runs = len(anchors.run_trip)
    error_m = np.full(len(records), np.inf)
    turn_m, length_m = (
        np.full(runs, _USUAL_TURN_M_IN_M * _PRIOR_LENGTH_M),
        np.full(runs, _PRIOR_LENGTH_M),
    )
    detour, steps = np.full(runs, _USUAL_DETOUR * _PRIOR_STEPS), np.full(runs, _PRIOR_STEPS)
    run = 0
    for index in best_moves(dag, scores):
        move, a, b = moves[index], nodes[dag.source[index]], nodes[dag.target[index]]
        if b.edge >= 0:
            error_m[b.anchor] = b.distance_m
        if move.kind <= PATH:
            step = hmm.step_between(records[a.anchor], records[b.anchor], tuning, 1.0, 1.0)
            turn_m[run] += move.turn_m
            length_m[run] += max(move.length_m, 0.0)
            detour[run] += min(max(move.length_m - move.chord_m, 0.0) * step.in_detour_m, 4.0)
            steps[run] += 1
        run += move.kind == END
    hmm.estimate_noise(anchors, error_m, tuning.noise_gain, tuning)
    turns = (turn_m / length_m / _USUAL_TURN_M_IN_M) ** tuning.turn_adaptation
    detours = (detour / steps / _USUAL_DETOUR) ** tuning.detour_adaptation

    run, position, step, between = 0, 0.0, hmm.Step(0.0, 0.0, 0.0, 0.0, 0.0), (-1, -1)
    for index in range(len(moves)):
        move, a, b = moves[index], nodes[dag.source[index]], nodes[dag.target[index]]
        run += dag.target[index] >= dag.run_start[run + 1]
        if index == 0 or dag.target[index] != dag.target[index - 1]:
            position = 0.0 if move.kind == END else hmm.position_score(b, records[b.anchor], tuning)
        score = position
        if move.kind <= PATH:
            if between != (a.anchor, b.anchor):
                between = (int(a.anchor), int(b.anchor))
                from_anchor, to_anchor = records[a.anchor], records[b.anchor]
                step = hmm.step_between(from_anchor, to_anchor, tuning, turns[run], detours[run])
            score += hmm.drive_score(move.length_m, move.chord_m, move.drift_m, step, tuning)
            score += hmm.skip_score(records, a.anchor, b.anchor, tuning)
            score -= move.turn_m * step.turn + move.slow_m * tuning.slow_street
            score -= (move.u_turns + move.turns_back - move.dead_ends / 3) * tuning.u_turn
            score -= move.turns_back * tuning.mid_street_u_turn
        elif move.kind == BREAK:
            score -= broken_cost(records[a.anchor], records[b.anchor], tuning)
        elif move.kind in (LEAVE, RETURN):
            score -= tuning.leave
        if move.kind > PATH and a.edge >= 0:
            score += hmm.end_score(a, a.offset_m, tuning)
        if move.kind > PATH and b.edge >= 0:
            score += hmm.end_score(b, graph.length_m[b.edge] - b.offset_m, tuning)
        scores[index] = score * tuning.sharpness
