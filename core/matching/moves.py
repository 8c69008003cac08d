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
_ALWAYS_WORTH_M = 20.0
_SLOTS = MOST_CANDIDATES + 2
_MOST_ARRIVALS = (4 * (MOST_SKIPPED + 1) * _SLOTS + 2) * _SLOTS + 1
NO_ROOM_FOR_MOVES, NO_ROOM_FOR_TREES = -1, -2

DRAFT = np.dtype(
    [
        *((name, "i4") for name in ("source", "target", "entry")),
        *((name, "f4") for name in ("length_m", "extra_m", "score")),
        *(("kind", "i1"), ("turns_back", "?")),
    ],
    align=True,
)
_SLOT = np.dtype(
    [
        *((name, "f8") for name in ("best", "position", "cost", "least")),
        *((name, "i8") for name in ("next_on_edge", "place")),
    ]
)


class Beam(NamedTuple):
    """How far behind the best, in nats, an option is still followed."""

    nodes: float = 14.0
    moves: float = 9.0
    skips: float = 4.0
    detours: float = 0.35  # the share of a source's slack that a detour alone may use up


class Arrivals(NamedTuple):
    """The moves into the nodes of the current anchor, and scratch space for finding them."""

    slots: Array  # by node of the anchor
    moves: Array
    hits: Array


def new_arrivals() -> Arrivals:
    hits = np.empty(_SLOTS + 1, np.int64)
    return Arrivals(np.zeros(_SLOTS, _SLOT), np.empty(_MOST_ARRIVALS, DRAFT), hits)


@inlined
def _offer(
    arrivals: Arrivals,
    held: int,
    slot: int,
    source: int,
    kind: int,
    before: float,
    score: float,
    drive: tuple[int, float, float, bool],
    floor: float,
    beam: Beam,
) -> int:
    """Write the move down, and return 1 if it is worth keeping. Has no branch to mispredict."""
    into, move = arrivals.slots[slot], arrivals.moves[held]
    move.source, move.target, move.kind, move.score = source, slot, kind, score + into.position
    move.entry, move.length_m, move.extra_m, move.turns_back = drive
    total = before + move.score
    into.best = max(into.best, total)
    return 1 if total > max(into.best - beam.moves, floor) else 0


@inlined
def _cost_bound(a: Any, b: Any, reach_m: float) -> float:
    """The dearest path that is worth seeking between two anchors."""
    straight_m = apart_m(a, b)
    if straight_m > min(_LONGEST_MOVE_M, 2 * reach_m):
        return -1.0
    slack_m = 180 + 3 * (a.noise_m + b.noise_m) + min(8 * driving_s(a, b), 900.0)
    if a.is_forced or b.is_forced:
        slack_m += 2500
    return float(min(1.5 * straight_m + slack_m, 2 * reach_m + 250))


@inlined
def _leader(slots: Array, count: int) -> int:
    best = 0
    for slot in range(1, count):
        if slots[slot].best > slots[best].best:
            best = slot
    return best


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
    slots, hits = arrivals.slots, arrivals.hits
    jump, u_turn = (-1, 0.0, 0.0, False), -(tuning.u_turn + tuning.mid_street_u_turn)
    count = 0
    for run in range(len(anchors.run_trip)):
        first_anchor, stop_anchor = anchors.run_start[run], anchors.run_start[run + 1]
        start_node = records[first_anchor].first_node - 1
        forward[start_node] = 0.0
        for here in range(first_anchor, stop_anchor):
            b = records[here]
            base, off_slot = b.first_node, b.off_node - b.first_node
            if count + _MOST_ARRIVALS + _SLOTS > len(drafts):
                return NO_ROOM_FOR_MOVES
            held, sought, goal_radius, lead = 0, 0, 0.0, -np.inf
            for slot in range(off_slot + 1):
                node, into = nodes[base + slot], slots[slot]
                into.best, into.position = -np.inf, hmm.position_score(node, b, tuning)
                if slot < off_slot:
                    sought += target_of[node.edge] < 0
                    into.next_on_edge, target_of[node.edge] = target_of[node.edge], slot
                    into.cost = node.offset_m * graph.cost[node.edge] / graph.length_m[node.edge]
                    goal_radius = node.distance_m / b.scale + 1.0
            nearest = slots[0].position

            for there in range(here - 1, max(first_anchor, here - 1 - MOST_SKIPPED) - 1, -1):
                a = records[there]
                sources = a.off_node - a.first_node
                if off_slot == 0 or sources == 0:
                    continue
                skip = hmm.skip_score(records, there, here, tuning)
                floor = forward[a.best_node] - beam.nodes
                if there < here - 1:
                    floor = (
                        max(floor, lead - nearest - beam.skips - skip) if skip > -np.inf else np.inf
                    )
                if forward[a.best_node] <= floor:
                    continue
                step = hmm.step_between(a, b, tuning, 1.0, 1.0)
                bound_m = _cost_bound(a, b, step.reach_m)
                # Fast streets can earn a move more than nothing, which must not narrow the search.
                unbeatable = forward[a.best_node] + nearest
                for option in range(2 * sources if bound_m > 0 else 0):
                    turns_back = option >= sources
                    source = a.first_node + option - turns_back * sources
                    # The best source goes first: its moves show which others are hopeless.
                    if option == 0 or option == a.best_node - a.first_node:
                        source = a.best_node - option
                    own, before = u_turn * turns_back, forward[source]
                    origin = nodes[source]
                    edge = origin.edge ^ turns_back
                    if before + own <= floor or not graph.is_open[edge]:
                        continue
                    own += skip
                    spare = before + own + nearest - min(lead, unbeatable) + beam.nodes
                    if spare <= 0:
                        continue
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
                        score -= extra_m * tuning.turn
                        drive, least = (-1, length_m, extra_m, turns_back), lead - beam.nodes
                        held += _offer(
                            arrivals, held, slot, source, ALONG, before, score, drive, least, beam
                        )
                        lead, slot = max(lead, slots[slot].best), slots[slot].next_on_edge

                    rest_m = edge_m - offset_m
                    spare = before + own + nearest - min(lead, unbeatable) + beam.nodes
                    worth_m = hmm.chord_m(origin, b, b.scale) + b.nearest_m + _ALWAYS_WORTH_M
                    worth_m += hmm.detour_worth_m(max(spare, 0.0) * beam.detours, step, tuning)
                    limit = int(min(bound_m, worth_m) * COST_UNITS_IN_M - rest_m * rate)
                    if limit <= 0:
                        continue
                    tree = forest.trees[edge]
                    index, stop = int(np.int64(tree.first)), int(np.int64(tree.stop))
                    if tree.bound < limit:
                        goal = (b.x, b.y, goal_radius)
                        index, stop = grow_tree(graph, forest, edge, limit, goal, sought)
                        if index < 0:
                            return NO_ROOM_FOR_TREES
                    found = 0
                    while index < stop and entries[index].cost <= limit:
                        hits[found] = index
                        found += target_of[entries[index].edge] >= 0
                        index += 1
                    for hit in range(found):
                        entry = entries[hits[hit]]
                        slot = target_of[entry.edge]
                        while slot >= 0:
                            node, cost = nodes[base + slot], entry.cost + slots[slot].cost
                            if cost <= limit:
                                length_m = np.float64(rest_m + entry.length_m + node.offset_m)
                                extra_m = (cost + rest_m * rate) * (1 / COST_UNITS_IN_M) - length_m
                                chord = hmm.chord_m(origin, node, b.scale)
                                drift = hmm.drift_m(origin, node)
                                score = own + hmm.drive_score(length_m, chord, drift, step, tuning)
                                score -= extra_m * tuning.turn
                                drive, least = (
                                    (hits[hit], length_m, extra_m, turns_back),
                                    lead - beam.nodes,
                                )
                                held += _offer(
                                    arrivals,
                                    held,
                                    slot,
                                    source,
                                    PATH,
                                    before,
                                    score,
                                    drive,
                                    least,
                                    beam,
                                )
                                lead = max(lead, slots[slot].best)
                            slot = slots[slot].next_on_edge

            if here == first_anchor:
                for slot in range(off_slot + 1):
                    held += _offer(
                        arrivals, held, slot, start_node, START, 0.0, 0.0, jump, -np.inf, beam
                    )
            else:
                a = records[here - 1]
                for source in (a.off_node, a.best_node):
                    is_off, before = source == a.off_node, forward[source]
                    score = -tuning.leave if is_off else -broken_cost(a, b, tuning)
                    kind, least = RETURN if is_off else BREAK, lead - beam.nodes
                    for slot in range(off_slot if before + score + nearest > least else 0):
                        held += _offer(
                            arrivals, held, slot, source, kind, before, score, jump, least, beam
                        )
                    kind, score = (OFF, 0.0) if is_off else (LEAVE, -tuning.leave)
                    held += _offer(
                        arrivals, held, off_slot, source, kind, before, score, jump, -np.inf, beam
                    )
                    if a.best_node == a.off_node:
                        break

            b.best_node = base + _leader(slots, off_slot)
            for slot in range(off_slot + 1):
                forward[base + slot] = slots[slot].best
                if slot < off_slot:
                    target_of[nodes[base + slot].edge] = -1
            count = _file_by_target(arrivals, held, b, forward, beam, drafts, count)

        last = records[stop_anchor - 1]
        forward[last.off_node + 1] = max(forward[last.best_node], forward[last.off_node])
        for source in range(last.first_node, last.off_node + 1):
            move = drafts[count]
            move.source, move.target, move.kind, move.score = source, last.off_node + 1, END, 0.0
            move.entry, move.length_m, move.extra_m, move.turns_back = jump
            count += 1
    return count


@inlined
def _file_by_target(
    arrivals: Arrivals,
    held: int,
    anchor: Any,
    forward: Array,
    beam: Beam,
    drafts: Array,
    count: int,
) -> int:
    """Append the arrivals that are still within the beam to `drafts`. Returns the new count."""
    slots, off_slot = arrivals.slots, anchor.off_node - anchor.first_node
    for slot in range(off_slot + 1):
        least = forward[anchor.best_node] - beam.nodes if slot < off_slot else -np.inf
        slots[slot].least, slots[slot].place = max(slots[slot].best - beam.moves, least), 0
    kept = 0
    for index in range(held):
        move = arrivals.moves[index]
        is_kept = forward[move.source] + move.score > slots[move.target].least
        slots[move.target].place += is_kept
        arrivals.moves[kept] = move
        kept += is_kept
    for slot in range(off_slot + 1):
        slots[slot].place, count = count, count + slots[slot].place
    for index in range(kept):
        move = arrivals.moves[index]
        into = slots[move.target]
        move.target += anchor.first_node
        drafts[into.place] = move
        into.place += 1
    return count


@inlined
def broken_cost(a: Any, b: Any, tuning: Tuning) -> float:
    """A route goes to a user's pin by any way that there is."""
    return tuning.broken * (5.0 if a.is_forced or b.is_forced else 1.0)
