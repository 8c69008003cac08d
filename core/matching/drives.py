"""Find the drives from earlier anchors' candidates to the present anchor's."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..compiled import Array, inlined, unsigned
from ..streets.network import COST_UNITS_IN_M, Graph
from . import hmm
from .anchors import apart_m, driving_s
from .arrivals import REMEMBERED, Arrivals, offer
from .forest import Forest
from .hmm import Tuning
from .moves import ALONG, MOST_SKIPPED, PATH, Beam
from .paths import Goal, Search, entries_at_targets

_LONGEST_MOVE_M = 15_000.0
_ALWAYS_WORTH_M = 20.0


@inlined
def _cost_bound(a: Any, b: Any, reach_m: float, is_far: bool) -> float:
    """The dearest path that is worth seeking between two anchors."""
    straight_m = apart_m(a, b)
    if straight_m > min(_LONGEST_MOVE_M, 2 * reach_m):
        return -1.0
    slack_m = 180 + 3 * (a.noise_m + b.noise_m) + min(8 * driving_s(a, b), 900.0)
    if a.is_forced or b.is_forced:
        slack_m += 2500
    elif is_far:
        slack_m += 0.3 * straight_m + min(0.35 * reach_m, 1500.0)
    return float(min(1.5 * straight_m + slack_m, 2 * reach_m + 250))


@inlined
def offer_drives(
    graph: Graph,
    forest: Forest,
    search: Search,
    records: Array,
    nodes: Array,
    forward: Array,
    first_anchor: int,
    here: int,
    goal: Goal,
    is_far: bool,
    tuning: Tuning,
    beam: Beam,
    arrivals: Arrivals,
) -> tuple[int, float]:
    """How many arrivals are now held, or -1 if the forest is full; and the best score of any."""
    b, slots, target_of = records[here], arrivals.slots, search.target_of
    base, nearest = unsigned(b.first_node), slots[0].position
    u_turn = -(tuning.u_turn + tuning.mid_street_u_turn)
    held, lead = 0, -np.inf
    for there in range(here - 1, max(first_anchor, here - 1 - MOST_SKIPPED) - 1, -1):
        a = records[there]
        skip, best = hmm.skip_score(records, there, here, tuning), forward[a.best_node]
        floor = best - beam.nodes
        if there < here - 1:
            floor = max(floor, lead - nearest - beam.skips - skip) if skip > -np.inf else np.inf
        if best <= floor:
            continue
        step = hmm.step_between(a, b, tuning, 1.0, 1.0)
        bound_m = _cost_bound(a, b, step.reach_m, False)
        far_m = _cost_bound(a, b, step.reach_m, True) if is_far and there == here - 1 else 0.0
        for turns_back in (False, True):
            own = u_turn * turns_back + skip
            # The best source goes first: its moves show which others are hopeless.
            for rank in range(a.off_node - a.first_node if bound_m > 0 else 0):
                source = arrivals.ranked[there % REMEMBERED, rank]
                before, origin = forward[source], nodes[source]
                # Fast streets can earn a move more than nothing, which must not narrow the search.
                hope = before + own + nearest + beam.nodes
                if before + own - skip <= floor or hope <= min(lead, best + nearest):
                    break
                edge = unsigned(origin.edge ^ turns_back)
                if not graph.is_open[edge]:
                    continue
                edge_m = graph.length_m[edge]
                offset_m = edge_m - origin.offset_m if turns_back else origin.offset_m
                rate = graph.cost[edge] / edge_m
                slot = target_of[edge]
                while slot >= 0:
                    node = nodes[base + unsigned(slot)]
                    length_m = np.float64(node.offset_m - offset_m)
                    length_m = abs(length_m) if turns_back else length_m
                    extra_m = max(length_m, 0.0) * (rate / COST_UNITS_IN_M - 1)
                    score = own + _score(origin, node, b.scale, length_m, extra_m, step, tuning)
                    drive, least = (-1, length_m, extra_m, turns_back), lead - beam.nodes
                    held += offer(
                        arrivals, held, slot, source, ALONG, before, score, drive, least, beam
                    )
                    lead, slot = max(lead, slots[slot].best), slots[slot].next_on_edge

                rest_m, spare = edge_m - offset_m, max(hope - min(lead, best + nearest), 0.0)
                worth_m = hmm.chord_m(origin, b, b.scale) + b.nearest_m + _ALWAYS_WORTH_M
                worth_m = min(
                    bound_m, worth_m + hmm.detour_worth_m(spare * beam.detours, step, tuning)
                )
                goes_far = far_m > 0 and before + own > best - beam.far_sources
                limit = int((far_m if goes_far else worth_m) * COST_UNITS_IN_M - rest_m * rate)
                found = entries_at_targets(
                    graph, forest, search, edge, limit, goal, goes_far, arrivals.hits
                )
                if found < 0:
                    return -1, lead
                for hit in range(found):
                    entry = forest.entries[arrivals.hits[hit]]
                    slot = target_of[entry.edge]
                    while slot >= 0:
                        node, into = nodes[base + unsigned(slot)], slots[unsigned(slot)]
                        cost = entry.cost + into.cost
                        length_m = np.float64(rest_m + entry.length_m + node.offset_m)
                        extra_m = (cost + rest_m * rate) * (1 / COST_UNITS_IN_M) - length_m
                        score = own + _score(origin, node, b.scale, length_m, extra_m, step, tuning)
                        score = score if cost <= limit else -np.inf
                        drive = (int(np.int64(arrivals.hits[hit])), length_m, extra_m, turns_back)
                        least = lead - beam.nodes
                        held += offer(
                            arrivals, held, slot, source, PATH, before, score, drive, least, beam
                        )
                        lead, slot = max(lead, into.best), into.next_on_edge
    return held, lead


@inlined
def _score(
    source: Any,
    target: Any,
    scale: float,
    length_m: float,
    extra_m: float,
    step: hmm.Step,
    tuning: Tuning,
) -> float:
    chord, drift = hmm.chord_m(source, target, scale), hmm.drift_m(source, target)
    return hmm.drive_score(length_m, chord, drift, step, tuning) - extra_m * tuning.turn
