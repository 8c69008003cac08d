"""Join a run's nodes with moves, in one forward pass that drops the hopeless ones."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..compiled import Array, bare_kernel, inlined, unsigned
from ..streets.network import Graph
from . import hmm
from .arrivals import MOST_ARRIVALS, REMEMBERED, SLOTS, Arrivals, file_by_target, offer, settle
from .drives import offer_drives
from .forest import Forest, expect_to_read
from .hmm import Tuning
from .moves import BREAK, END, LEAVE, OFF, RETURN, START, Beam
from .paths import Goal, Search

NO_ROOM_FOR_DRAFTS, NO_ROOM_FOR_TREES = -1, -2
_JUMP = (-1, 0.0, 0.0, False)


@bare_kernel
def draft_moves(
    graph: Graph,
    forest: Forest,
    search: Search,
    records: Array,
    nodes: Array,
    first_anchor: int,
    stop_anchor: int,
    tuning: Tuning,
    beam: Beam,
    arrivals: Arrivals,
    drafts: Array,
    forward: Array,
) -> int:
    """Fill `drafts`, sorted by target, and each node's best `forward` score. Returns the count."""
    slots, start_node = arrivals.slots, records[first_anchor].first_node - 1
    forward[start_node], count = 0.0, 0
    for here in range(first_anchor, stop_anchor):
        if count + MOST_ARRIVALS + SLOTS > len(drafts):
            return NO_ROOM_FOR_DRAFTS
        a, b = records[max(here - 1, first_anchor)], records[here]
        candidates = b.off_node - b.first_node
        goal = _aim_at(graph, search, b, nodes, tuning, slots)
        held, lead = 0, -np.inf
        for is_far in (False, True):
            for slot in range(candidates + 1):
                slots[slot].best = -np.inf
            if candidates == 0 or here == first_anchor:
                break
            held, lead = offer_drives(
                graph, forest, search, records, nodes, forward, first_anchor, here, goal, is_far,
                tuning, beam, arrivals,
            )  # fmt: skip
            if held < 0 or lead > forward[a.best_node] + slots[0].position - beam.stranded:
                break
        for slot in range(candidates):
            search.target_of[nodes[b.first_node + slot].edge] = -1
        if held < 0:
            return NO_ROOM_FOR_TREES

        if here == first_anchor:
            for slot in range(candidates + 1):
                held += offer(arrivals, held, slot, start_node, START, 0.0, 0.0, _JUMP, lead, beam)
        else:
            held = _offer_jumps(a, b, forward, held, lead - beam.nodes, tuning, beam, arrivals)
        ranked = arrivals.ranked[here % REMEMBERED]
        settle(arrivals, b, ranked, forward)
        for node in ranked[:candidates]:
            if forward[node] < forward[b.best_node] - beam.nodes:
                break
            expect_to_read(forest, nodes[node].edge)
        count = file_by_target(arrivals, held, b, forward, beam, drafts, count)

    last = records[stop_anchor - 1]
    forward[last.off_node + 1] = max(forward[last.best_node], forward[last.off_node])
    for source in range(last.first_node, last.off_node + 1):
        move = drafts[count]
        move.source, move.target, move.kind, move.score = source, last.off_node + 1, END, 0.0
        move.entry, move.length_m, move.extra_m, move.turns_back = _JUMP
        count += 1
    return count


@inlined
def _aim_at(
    graph: Graph, search: Search, anchor: Any, nodes: Array, tuning: Tuning, slots: Array
) -> Goal:
    """Make the anchor's candidates the search's targets, and return them as its goal."""
    edges, radius = 0, 0.0
    for slot in range(anchor.off_node - anchor.first_node + 1):
        node, into = nodes[anchor.first_node + slot], slots[slot]
        into.position = hmm.position_score(node, anchor, tuning)
        if node.edge >= 0:
            edge = unsigned(node.edge)
            edges += search.target_of[edge] < 0
            into.next_on_edge, search.target_of[edge] = search.target_of[edge], slot
            into.cost = node.offset_m * graph.cost[edge] / graph.length_m[edge]
            radius = node.distance_m / anchor.scale + 1.0
    return anchor.x, anchor.y, radius, edges


@inlined
def _offer_jumps(
    a: Any,
    b: Any,
    forward: Array,
    held: int,
    least: float,
    tuning: Tuning,
    beam: Beam,
    arrivals: Arrivals,
) -> int:
    """Add breaks, and moves off the network. Returns the new `held`."""
    off_slot, nearest = b.off_node - b.first_node, arrivals.slots[0].position
    for source in (a.off_node, a.best_node):
        is_off, before = source == a.off_node, forward[source]
        kind = RETURN if is_off else BREAK
        score = -tuning.leave if is_off else -hmm.broken_cost(a, b, tuning)
        for slot in range(off_slot if before + score + nearest > least else 0):
            held += offer(arrivals, held, slot, source, kind, before, score, _JUMP, least, beam)
        kind, score = (OFF, 0.0) if is_off else (LEAVE, -tuning.leave)
        held += offer(arrivals, held, off_slot, source, kind, before, score, _JUMP, -np.inf, beam)
        if a.best_node == a.off_node:
            break
    return held
