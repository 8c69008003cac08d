"""Join the nodes with moves, in one forward pass that drops the hopeless ones."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..compiled import Array, bare_kernel, inlined
from ..streets.network import COST_UNITS_IN_M, Graph
from . import hmm
from .anchors import Anchors, apart_m, driving_s
from .candidates import MOST_CANDIDATES
from .hmm import Tuning
from .paths import Forest, grow_tree

# ALONG stays on an edge and PATH crosses junctions; each may begin with a U-turn in mid-street.
ALONG, PATH, BREAK, LEAVE, OFF, RETURN, START, END = range(8)
MOST_SKIPPED = 2
_LONGEST_MOVE_M = 15_000.0
_SLOTS = MOST_CANDIDATES + 2
_MOST_ARRIVALS = 4 * (MOST_SKIPPED + 1) * _SLOTS + 4
NO_ROOM_FOR_MOVES, NO_ROOM_FOR_TREES = -1, -2

DRAFT = np.dtype(
    [
        *((name, "i4") for name in ("source", "target", "entry")),
        *((name, "f4") for name in ("length_m", "extra_m", "score")),
        *(("kind", "i1"), ("turns_back", "?")),
    ],
    align=True,
)


class Beam(NamedTuple):
    """How far behind the best, in nats, an option is still followed."""

    nodes: float = 13.0
    moves: float = 9.0
    skips: float = 3.0


class Arrivals(NamedTuple):
    """The moves into each node of the current anchor."""

    moves: Array
    held: Array
    best: Array
    position: Array  # each node's own score
    next_on_edge: Array


def new_arrivals() -> Arrivals:
    by_slot = (np.zeros(_SLOTS, kind) for kind in (np.int64, float, float, np.int64))
    return Arrivals(np.empty((_SLOTS, _MOST_ARRIVALS), DRAFT), *by_slot)


@inlined
def _offer(
    arrivals: Arrivals,
    slot: int,
    source: int,
    kind: int,
    before: float,
    score: float,
    drive: tuple[int, float, float, bool],
    beam: Beam,
) -> None:
    score += arrivals.position[slot]
    if before + score > arrivals.best[slot] - beam.moves and arrivals.held[slot] < _MOST_ARRIVALS:
        arrivals.best[slot] = max(arrivals.best[slot], before + score)
        move = arrivals.moves[slot, arrivals.held[slot]]
        move.source, move.kind, move.score = source, kind, score
        move.entry, move.length_m, move.extra_m, move.turns_back = drive
        arrivals.held[slot] += 1


@inlined
def _best_slot(arrivals: Arrivals, slots: int) -> int:
    best = 0
    for slot in range(1, slots):
        if arrivals.best[slot] > arrivals.best[best]:
            best = slot
    return best


@inlined
def _cost_bound(a: Any, b: Any, reach_m: float) -> float:
    """The dearest path that is worth seeking between two anchors."""
    straight_m = apart_m(a, b)
    if straight_m > min(_LONGEST_MOVE_M, 2 * reach_m):
        return -1.0
    slack_m = 180 + 3 * (a.noise_m + b.noise_m) + min(8 * driving_s(a, b), 900.0)
    if a.is_forced or b.is_forced:
        slack_m += 2500
    return float(min(1.5 * straight_m + slack_m, 2 * reach_m + 250) * COST_UNITS_IN_M)


@bare_kernel
def draft_moves(
    graph: Graph,
    forest: Forest,
    anchors: Anchors,
    nodes: Array,
    tuning: Tuning,
    beam: Beam,
    arrivals: Arrivals,
    drafts: Array,
    forward: Array,
) -> int:
    """Fill `drafts`, sorted by target, and each node's best `forward` score. Returns the count."""
    records, entries, target_of = anchors.records, forest.entries, forest.target_of
    jump = (-1, 0.0, 0.0, False)
    count = 0
    for run in range(len(anchors.run_trip)):
        first_anchor, stop_anchor = anchors.run_start[run], anchors.run_start[run + 1]
        start_node = records[first_anchor].first_node - 1
        forward[start_node] = 0.0
        for here in range(first_anchor, stop_anchor):
            b = records[here]
            base, off_slot = b.first_node, b.off_node - b.first_node
            if count + _SLOTS * (_MOST_ARRIVALS + 1) > len(drafts):
                return NO_ROOM_FOR_MOVES
            sought, goal_radius = 0, 0.0
            for slot in range(off_slot + 1):
                node = nodes[base + slot]
                arrivals.held[slot], arrivals.best[slot] = 0, -np.inf
                arrivals.position[slot] = hmm.position_score(node, b, tuning)
                if slot < off_slot:
                    sought += target_of[node.edge] < 0
                    arrivals.next_on_edge[slot] = target_of[node.edge]
                    target_of[node.edge] = slot
                    goal_radius = node.distance_m / b.scale + 1.0

            for there in range(here - 1, max(first_anchor, here - 1 - MOST_SKIPPED) - 1, -1):
                a = records[there]
                if off_slot == 0 or a.off_node == a.first_node:
                    continue
                skip = hmm.skip_score(records, there, here, tuning)
                floor = forward[a.best_node] - beam.nodes
                if there < here - 1:
                    so_far = arrivals.best[_best_slot(arrivals, off_slot)] - arrivals.position[0]
                    floor = max(floor, so_far - beam.skips - skip) if skip > -np.inf else np.inf
                if forward[a.best_node] < floor:
                    continue
                step = hmm.step_between(a, b, tuning, 1.0, 1.0)
                bound = _cost_bound(a, b, step.reach_m)
                for option in range(2 * (a.off_node - a.first_node) if bound > 0 else 0):
                    turns_back = option >= a.off_node - a.first_node
                    source = a.first_node + option - turns_back * (a.off_node - a.first_node)
                    origin = nodes[source]
                    edge = origin.edge ^ turns_back
                    own = -(tuning.u_turn + tuning.mid_street_u_turn) * turns_back
                    before = forward[source]
                    if before + own <= floor or not graph.is_open[edge]:
                        continue
                    own += skip
                    edge_m = graph.length_m[edge]
                    offset_m = edge_m - origin.offset_m if turns_back else origin.offset_m
                    rate = graph.cost[edge] / edge_m
                    slot = target_of[edge]
                    while slot >= 0:
                        node = nodes[base + slot]
                        length_m = np.float64(node.offset_m - offset_m)
                        length_m = abs(length_m) if turns_back else length_m
                        extra_m = max(length_m, 0.0) * (rate / COST_UNITS_IN_M - 1)
                        chord, drift = hmm.chord_m(origin, node, b.scale), hmm.drift_m(origin, node)
                        score = own + hmm.drive_score(length_m, chord, drift, step, tuning)
                        drive = (-1, length_m, extra_m, turns_back)
                        score -= extra_m * tuning.turn
                        _offer(arrivals, slot, source, ALONG, before, score, drive, beam)
                        slot = arrivals.next_on_edge[slot]

                    rest_m = edge_m - offset_m
                    limit = int(bound - rest_m * rate)
                    if limit <= 0:
                        continue
                    tree = forest.trees[edge]
                    first, stop = int(tree.first), int(tree.stop)
                    if tree.bound < limit:
                        goal = (b.x, b.y, goal_radius)
                        first, stop = grow_tree(graph, forest, edge, limit, goal, sought)
                        if first < 0:
                            return NO_ROOM_FOR_TREES
                    for index in range(first, stop):
                        entry = entries[index]
                        if entry.cost > limit:
                            break
                        slot = target_of[entry.edge]
                        while slot >= 0:
                            node = nodes[base + slot]
                            onto_rate = graph.cost[node.edge] / graph.length_m[node.edge]
                            cost = entry.cost + node.offset_m * onto_rate
                            if cost <= limit:
                                length_m = np.float64(rest_m + entry.length_m + node.offset_m)
                                extra_m = (cost + rest_m * rate) / COST_UNITS_IN_M - length_m
                                chord = hmm.chord_m(origin, node, b.scale)
                                drift = hmm.drift_m(origin, node)
                                score = own + hmm.drive_score(length_m, chord, drift, step, tuning)
                                score -= extra_m * tuning.turn
                                drive = (index, length_m, extra_m, turns_back)
                                _offer(arrivals, slot, source, PATH, before, score, drive, beam)
                            slot = arrivals.next_on_edge[slot]

            if here == first_anchor:
                for slot in range(off_slot + 1):
                    _offer(arrivals, slot, start_node, START, 0.0, 0.0, jump, beam)
            else:
                a, best = records[here - 1], records[here - 1].best_node
                has_street = best != a.off_node
                off_before = forward[a.off_node]
                for slot in range(off_slot):
                    _offer(
                        arrivals, slot, a.off_node, RETURN, off_before, -tuning.leave, jump, beam
                    )
                    if has_street:
                        score = -broken_cost(a, b, tuning)
                        _offer(arrivals, slot, best, BREAK, forward[best], score, jump, beam)
                _offer(arrivals, off_slot, a.off_node, OFF, off_before, 0.0, jump, beam)
                if has_street:
                    _offer(
                        arrivals, off_slot, best, LEAVE, forward[best], -tuning.leave, jump, beam
                    )

            b.best_node = base + _best_slot(arrivals, off_slot)
            for slot in range(off_slot + 1):
                forward[base + slot] = arrivals.best[slot]
                if slot < off_slot:
                    target_of[nodes[base + slot].edge] = -1
                for index in range(arrivals.held[slot]):
                    move = arrivals.moves[slot, index]
                    if forward[move.source] + move.score > arrivals.best[slot] - beam.moves:
                        move.target = base + slot
                        drafts[count] = move
                        count += 1

        last = records[stop_anchor - 1]
        forward[last.off_node + 1] = max(forward[last.best_node], forward[last.off_node])
        for source in range(last.first_node, last.off_node + 1):
            move = drafts[count]
            move.source, move.target, move.kind, move.score = source, last.off_node + 1, END, 0.0
            move.entry, move.length_m, move.extra_m, move.turns_back = jump
            count += 1
    return count


@inlined
def broken_cost(a: Any, b: Any, tuning: Tuning) -> float:
    """A route goes to a user's pin by any way that there is."""
    return tuning.broken * (5.0 if a.is_forced or b.is_forced else 1.0)
