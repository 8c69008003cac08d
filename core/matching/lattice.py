"""The lattice: every plausible way through a batch of trips, with the HMM's score for each move."""

from __future__ import annotations

import threading
from typing import NamedTuple

import numpy as np

from ..compiled import Array, kernel
from ..streets.network import Graph, Network
from ..trips import Fixes
from . import hmm, paths
from .anchors import Anchors, find_anchors
from .arrivals import Arrivals, new_arrivals
from .candidates import NODE, find_candidates, most_nodes
from .drafting import NO_ROOM_FOR_DRAFTS, NO_ROOM_FOR_TREES, draft_moves
from .forest import Forest, new_forest
from .hmm import Tuning
from .inference import Dag, best_moves
from .moves import BREAK, DRAFT, END, LEAVE, PATH, RETURN, Beam
from .pruning import MOVES, NODES, RUNS, Kept, keep_plausible, new_kept

_USUAL_TURN_M_IN_M = 0.07
_PRIOR_LENGTH_M = 2500.0
_USUAL_DETOUR = 0.5
_PRIOR_STEPS = 10.0
# Seldom more; running out means doing some of the batch again.
_DRAFTS_IN_ANCHOR, _MOVES_IN_ANCHOR, _LEAST_ANCHORS = 50, 20, 5000
_FOREST_ROOM = 1 << 23
_DONE, _NO_ROOM_FOR_MOVES = 0, -3


class Lattice(NamedTuple):
    anchors: Anchors
    nodes: Array
    moves: Array
    dag: Dag
    path_start: Array  # by move
    path_edges: Array  # the edges that a move enters, the target's included
    hmm_scores: Array  # by move; each includes its target's own score


class _Buffers(threading.local):
    """Each thread's own. Fresh memory for every batch would cost a tenth of the HMM's time."""

    def __init__(self, graph: Graph) -> None:
        self.search = paths.new_search(graph)
        self.nodes, self.drafts, self.kept = np.empty(1, NODE), np.empty(1, DRAFT), new_kept(1)

    def prepare_for(self, anchors: Anchors) -> None:
        size = max(len(anchors.records), _LEAST_ANCHORS)
        if len(self.nodes) < most_nodes(anchors):
            self.nodes = np.empty(2 * most_nodes(anchors), NODE)
        if len(self.drafts) < _DRAFTS_IN_ANCHOR * size:
            self.drafts = np.empty(2 * _DRAFTS_IN_ANCHOR * size, DRAFT)
        if len(self.kept.moves) < _MOVES_IN_ANCHOR * size:
            self.kept = new_kept(2 * _MOVES_IN_ANCHOR * size)
        self.kept.counts[:] = 0


class LatticeBuilder:
    """Threads that share a builder share the paths that it has found.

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
        self._forest = new_forest(len(network.graph.cost), _FOREST_ROOM)
        self._buffers = _Buffers(network.graph)

    def build(self, fixes: Fixes) -> Lattice:
        graph, anchors, own = self.network.graph, find_anchors(fixes), self._buffers
        own.prepare_for(anchors)
        nodes = find_candidates(self.network.shapes, graph, anchors, self.tuning, own.nodes)
        run_start = np.zeros(len(anchors.run_start), np.int64)
        forest, runs_done = self._forest, 0
        if forest.used[0] > paths.KEPT_ENTRIES:
            forest = self._successor(forest, _FOREST_ROOM)
        while lack := _join_runs(
            graph, self._search_graph, forest, own.search, anchors, nodes, self.tuning, self.beam,
            new_arrivals(), own.drafts, own.kept, run_start,
        ):  # fmt: skip
            if lack == NO_ROOM_FOR_DRAFTS:
                own.drafts = np.empty(2 * len(own.drafts), DRAFT)
            elif lack == NO_ROOM_FOR_TREES:
                is_stuck, runs_done = own.kept.counts[RUNS] == runs_done, own.kept.counts[RUNS]
                room = 2 * len(forest.entries) if is_stuck else _FOREST_ROOM
                forest = self._successor(forest, room)
            else:
                own.kept = new_kept(2 * len(own.kept.moves))
        kept = own.kept
        node_count, count = kept.counts[NODES], kept.counts[MOVES]
        lattice = Lattice(
            anchors,
            _copy(kept.nodes, node_count),
            _copy(kept.moves, count),
            Dag(run_start, _copy(kept.source, count), _copy(kept.target, count)),
            _copy(kept.path_start, count + 1),
            _copy(kept.path_edges, kept.path_start[count]),
            _copy(kept.scores, count),
        )
        adapt_to_each_run(graph, lattice, self.tuning)
        return lattice

    def _successor(self, full: Forest, room: int) -> Forest:
        """A forest is replaced, not emptied: other threads may be reading it, or have done this."""
        forest = self._forest
        if forest is full or len(forest.entries) < room:
            forest = self._forest = new_forest(len(forest.head_of), room)
        return forest


def _copy(array: Array, count: int) -> Array:
    """As bytes: numpy copies records field by field."""
    return array[:count].view(np.uint8).copy().view(array.dtype)


@kernel
def _join_runs(
    graph: Graph,
    search_graph: Graph,
    forest: Forest,
    search: paths.Search,
    anchors: Anchors,
    nodes: Array,
    tuning: Tuning,
    beam: Beam,
    arrivals: Arrivals,
    drafts: Array,
    kept: Kept,
    run_start: Array,
) -> int:
    """Run by run, so that drafts and trees are pruned while the processor's cache holds them."""
    records, forward = anchors.records, np.empty(len(nodes))
    backward, number = np.empty(len(nodes)), np.empty(len(nodes), np.int32)
    kept.path_start[0] = 0
    for run in range(kept.counts[RUNS], len(anchors.run_trip)):
        first, stop = anchors.run_start[run], anchors.run_start[run + 1]
        count = draft_moves(
            search_graph, forest, search, records, nodes, first, stop, tuning, beam, arrivals,
            drafts, forward,
        )  # fmt: skip
        if count < 0:
            return count
        if not keep_plausible(
            graph, forest, records, nodes, drafts[:count], forward, beam.moves, backward,
            number, kept,
        ):  # fmt: skip
            return _NO_ROOM_FOR_MOVES
        run_start[run + 1] = kept.counts[NODES]
    return _DONE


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
            score -= hmm.broken_cost(records[a.anchor], records[b.anchor], tuning)
        elif move.kind in (LEAVE, RETURN):
            score -= tuning.leave
        if move.kind > PATH and a.edge >= 0:
            score += hmm.end_score(a, a.offset_m, tuning)
        if move.kind > PATH and b.edge >= 0:
            score += hmm.end_score(b, graph.length_m[b.edge] - b.offset_m, tuning)
        scores[index] = score * tuning.sharpness
