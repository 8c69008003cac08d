"""Find the cheapest paths from the end of an edge: in the forest, or else by a search.

What a tree says of an edge within the bound never depends on what else is kept, so neither does
a route.
"""

from __future__ import annotations

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from ..compiled import Array, bare_kernel, inlined, unsigned
from ..intrinsics import publish, published
from ..streets.network import COST_UNITS_IN_M, Graph
from .forest import Forest, reserve_tree
from .frontier import MOST_COST, Frontier, add, new_frontier, take

KEPT_ENTRIES = 6_000_000
_LARGEST_KEPT_BOUND = 1500 * COST_UNITS_IN_M
_ALWAYS_KEPT_BOUND = 500 * COST_UNITS_IN_M

_REACHED = np.dtype(
    [("edge", "u4"), ("cost", "i4"), ("length_m", "f4"), ("parent", "i4"), ("entry", "i4")]
)
# The circle (x, y, radius) that holds the targets, and the number of edges that they lie on.
Goal: TypeAlias = tuple[float, float, float, int]


class Search(NamedTuple):
    """One thread's scratch space."""

    target_of: Array  # by edge, as are the next two: a node that is sought on it, or -1
    requests: Array  # searches from it since its tree was planted
    cheapest: Array  # the least cost at which it has been seen, plus the search's stamp
    stamp: Array  # one number, which falls so that earlier searches need no wiping
    reached: Array  # the root, then the edges that the last search entered
    frontier: Frontier


def new_search(graph: Graph) -> Search:
    edges = len(graph.cost)
    return Search(
        np.full(edges, -1, np.int32),
        np.zeros(edges, np.int32),
        np.zeros(edges, np.int64),
        np.zeros(1, np.int64),
        np.zeros(edges + 1, _REACHED),
        new_frontier(2 * len(graph.turn_edge)),
    )


@inlined
def entries_at_targets(
    graph: Graph,
    forest: Forest,
    search: Search,
    root: int,
    bound: int,
    goal: Goal,
    is_rare: bool,
    hits: Array,
) -> int:
    """Fill `hits` with the entries that enter a target's edge. The count, or -1 for no room."""
    entries, head = forest.entries, int(np.int64(published(forest.head_of, root)))
    if entries[unsigned(head)].cost < bound:
        head = _grow_tree(graph, forest, search, root, min(bound, MOST_COST), goal, is_rare)
    index, found = unsigned(head + 1), 0 if head >= 0 else -1
    while head >= 0 and entries[index].cost <= bound:
        hits[unsigned(found)] = index
        found += search.target_of[entries[index].edge] >= 0
        index += unsigned(1)
    return found


@bare_kernel
def _grow_tree(
    graph: Graph, forest: Forest, search: Search, root: int, bound: int, goal: Goal, is_rare: bool
) -> int:
    """The head of a tree that holds the paths to the targets, or -1 if there is no room.

    A root that is seldom asked for gets a search toward the goal alone, which serves only once.
    """
    search.requests[root] += not is_rare
    is_wanted = bound <= (_LARGEST_KEPT_BOUND if search.requests[root] > 1 else _ALWAYS_KEPT_BOUND)
    is_whole = is_wanted and not is_rare and published(forest.used, 0) < KEPT_ENTRIES
    if is_whole:
        bound, search.requests[root] = bound + bound // 3, 0
    count = _explore(graph, search, root, bound, goal, is_whole)
    head = _plant(forest, search, count, bound, is_whole)
    if is_whole and head >= 0:
        publish(forest.head_of, root, head)
    return head


@bare_kernel
def _explore(
    graph: Graph, search: Search, root: int, bound: int, goal: Goal, is_whole: bool
) -> int:
    """Dijkstra's search. Returns how many of `reached` it fills."""
    cheapest, frontier = search.cheapest, search.frontier
    search.stamp[0] = stamp = search.stamp[0] - MOST_COST - 1
    edge, cost, length_m = unsigned(root), 0, np.float32(0)
    count, seen, taken, entered_at, sought = 1, 0, 0, 0, goal[3]
    while True:
        for turn in range(graph.turn_start[edge], graph.turn_start[edge + unsigned(1)]):
            onto = unsigned(graph.turn_edge[unsigned(turn)])
            total = least = cost + graph.turn_cost[unsigned(turn)]
            if not is_whole:
                dx, dy = graph.tail_xy[onto, 0] - goal[0], graph.tail_xy[onto, 1] - goal[1]
                left = max(math.sqrt(dx * dx + dy * dy) - goal[2], 0.0)
                least += int(0.99 * left * graph.least_cost_in_unit)
            saving = cheapest[onto] - (stamp + total)
            is_better = (saving > 0) & (least <= bound)
            cheapest[onto] -= saving & -int(is_better)
            step = add(frontier, seen + 1, total, is_better)
            step.edge, step.parent, step.length_m = onto, count - 1, length_m
            seen += is_better
        is_found = False
        while not is_found and taken < seen:
            step, entered_at = take(frontier, entered_at)
            is_cheapest = cheapest[step.edge] == stamp + entered_at
            is_found, taken = is_cheapest & (is_whole | (sought > 0)), taken + 1
        if not is_found:
            return count
        reached, edge = search.reached[unsigned(count)], unsigned(step.edge)
        reached.edge, reached.cost = edge, entered_at
        reached.length_m, reached.parent, reached.entry = step.length_m, step.parent, is_whole
        cost, length_m = entered_at + graph.cost[edge], step.length_m + graph.length_m[edge]
        reached.entry |= search.target_of[edge] >= 0
        sought -= search.target_of[edge] >= 0
        count += 1


@bare_kernel
def _plant(forest: Forest, search: Search, count: int, bound: int, is_whole: bool) -> int:
    """Copy the paths to the edges whose `entry` is 1. Returns the head, or -1 for no room."""
    reached, size = search.reached, count - 1 if is_whole else 0
    for index in range(0 if is_whole else count - 1, 0, -1):
        step = reached[unsigned(index)]
        reached[unsigned(step.parent)].entry |= step.entry
        size += step.entry
    head = last = reached[0].entry = reserve_tree(forest, size, bound)
    if head >= 0:
        forest.lineage[head].depth = 0
    for index in range(1, count if head >= 0 else 0):
        step = reached[unsigned(index)]
        if step.entry:
            last = step.entry = last + 1
            entry, lineage = forest.entries[unsigned(last)], forest.lineage[unsigned(last)]
            entry.edge, entry.cost, entry.length_m = step.edge, step.cost, step.length_m
            lineage.parent = reached[unsigned(step.parent)].entry
            lineage.depth = forest.lineage[unsigned(lineage.parent)].depth + 1
    return head
