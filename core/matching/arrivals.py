"""The moves into one anchor's nodes, while they are being collected."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..compiled import Array, inlined, unsigned
from .candidates import MOST_CANDIDATES
from .moves import DRAFT, MOST_SKIPPED, Beam

SLOTS = MOST_CANDIDATES + 2
MOST_ARRIVALS = (4 * (MOST_SKIPPED + 1) * SLOTS + 2) * SLOTS + 1
REMEMBERED = MOST_SKIPPED + 2

_SLOT = np.dtype(
    [
        *((name, "f8") for name in ("best", "position", "cost", "least")),
        *((name, "i8") for name in ("next_on_edge", "place")),
    ]
)


class Arrivals(NamedTuple):
    slots: Array  # by node of the anchor
    moves: Array
    hits: Array  # the entries of one tree that enter a candidate's edge
    ranked: Array  # the candidates of each of the last few anchors, best first


def new_arrivals() -> Arrivals:
    return Arrivals(
        np.zeros(SLOTS, _SLOT),
        np.empty(MOST_ARRIVALS, DRAFT),
        np.empty(SLOTS + 1, np.uint32),
        np.empty((REMEMBERED, SLOTS), np.uint32),
    )


@inlined
def offer(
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
    into, move = arrivals.slots[unsigned(slot)], arrivals.moves[unsigned(held)]
    move.source, move.target, move.kind, move.score = source, slot, kind, score + into.position
    move.entry, move.length_m, move.extra_m, move.turns_back = drive
    total = before + move.score
    into.best = max(into.best, total)
    return 1 if total > max(into.best - beam.moves, floor) else 0


@inlined
def settle(arrivals: Arrivals, anchor: Any, ranked: Array, forward: Array) -> None:
    """Record each node's best score, and rank the candidates by it."""
    slots, candidates = arrivals.slots, anchor.off_node - anchor.first_node
    ranked[0], forward[anchor.off_node] = anchor.off_node, slots[candidates].best
    for slot in range(candidates):
        rank, best = 0, slots[slot].best
        for other in range(candidates):
            rank += (slots[other].best > best) | ((slots[other].best == best) & (other < slot))
        ranked[rank], forward[anchor.first_node + slot] = anchor.first_node + slot, best
    anchor.best_node = ranked[0]


@inlined
def file_by_target(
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
        arrivals.moves[unsigned(kept)] = move
        kept += is_kept
    for slot in range(off_slot + 1):
        slots[slot].place, count = count, count + slots[slot].place
    for index in range(kept):
        move = arrivals.moves[index]
        into = slots[move.target]
        move.target += anchor.first_node
        drafts[unsigned(into.place)] = move
        into.place += 1
    return count
