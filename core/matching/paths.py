"""Cheapest paths from the end of an edge, as trees that are grown on demand and kept.

A tree is a list of the edges entered, cheapest first. What a tree says of an edge within the
bound never depends on what else is kept, so neither does a route.
"""

from __future__ import annotations

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from ..compiled import Array, bare_kernel, inlined, prefetch, unsigned
from ..streets.network import COST_UNITS_IN_M, Graph

KEPT_ENTRIES = 6_000_000
_LARGEST_KEPT_BOUND = 1500 * COST_UNITS_IN_M
_ALWAYS_KEPT_BOUND = 500 * COST_UNITS_IN_M
_EDGE_BITS = 32
_CACHE_LINE_BYTES, _PREFETCHED_LINES = 64, 4

# Cost and length run from the root's end to where the edge is entered.
ENTRY = np.dtype(
    [("edge", "u4"), ("parent", "i4"), ("cost", "i4"), ("length_m", "f4"), ("depth", "i4")]
)
_TREE = np.dtype([(name, "i4") for name in ("first", "stop", "bound", "requests")])
_LABEL = np.dtype([("search", "i4"), ("parent", "i4"), ("cost", "i4"), ("length_m", "f4")])
_ENTRY_BYTES = ENTRY.itemsize
USED, SEARCHES = range(2)
# The circle (x, y, radius) that holds the targets, and the number of edges that they lie on.
Goal: TypeAlias = tuple[float, float, float, int]


class Forest(NamedTuple):
    """One thread's trees and scratch space."""

    entries: Array
    trees: Array  # by root edge
    labels: Array  # by edge
    target_of: Array  # by edge: a node that is sought on it, or -1
    heap: Array
    counters: Array


def new_forest(graph: Graph) -> Forest:
    edges = len(graph.cost)
    return Forest(
        np.empty(1 << 23, ENTRY),  # takes memory only as it fills
        np.zeros(edges, _TREE),
        np.zeros(edges, _LABEL),
        np.full(edges, -1, np.int32),
        np.empty(len(graph.turn_edge) + 2 * edges + 16, np.int64),
        np.zeros(2, np.int64),
    )


def with_more_room(forest: Forest) -> Forest:
    entries = np.empty(2 * len(forest.entries), ENTRY)
    used = forest.counters[USED]
    entries[:used] = forest.entries[:used]
    forest.target_of[:] = -1
    return forest._replace(entries=entries)


def clear_if_full(forest: Forest) -> None:
    """Only between batches: drafts point into the entries."""
    if forest.counters[USED] > KEPT_ENTRIES:
        forest.trees[:], forest.labels[:], forest.counters[:] = 0, 0, 0


@inlined
def _push(heap: Array, size: int, key: int) -> None:
    while size and heap[unsigned((size - 1) >> 1)] > key:
        heap[unsigned(size)] = heap[unsigned((size - 1) >> 1)]
        size = (size - 1) >> 1
    heap[unsigned(size)] = key


@inlined
def _pop(heap: Array, size: int) -> int:
    """Take the least key; `size` is the size afterwards."""
    least, key, place = heap[0], heap[size], 0
    # The last key belongs near the bottom, so it is quicker to go all the way down and then up.
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += heap[unsigned(child + 1)] < heap[unsigned(child)]
        heap[unsigned(place)], place = heap[unsigned(child)], child
    _push(heap, place, key)
    return int(least)


@inlined
def expect_search(forest: Forest, root: int) -> None:
    """Waiting for memory is most of the cost of reading a tree."""
    address = forest.entries.ctypes.data + unsigned(forest.trees[root].first * _ENTRY_BYTES)
    for line in range(_PREFETCHED_LINES):
        prefetch(address + unsigned(line * _CACHE_LINE_BYTES))


@inlined
def entries_at_targets(
    graph: Graph, forest: Forest, root: int, bound: int, goal: Goal, is_rare: bool, hits: Array
) -> int:
    """Fill `hits` with the entries that enter a target's edge. The count, or -1 for no room."""
    entries, tree = forest.entries, forest.trees[root]
    index, stop = tree.first, tree.stop
    if tree.bound < bound:
        index, stop = _grow_tree(graph, forest, root, bound, goal, is_rare)
    found = 0 if index >= 0 else -1
    while index < stop and entries[unsigned(index)].cost <= bound:
        hits[unsigned(found)] = index
        found += forest.target_of[entries[unsigned(index)].edge] >= 0
        index += 1
    return found


@bare_kernel
def _grow_tree(
    graph: Graph, forest: Forest, root: int, bound: int, goal: Goal, is_rare: bool
) -> tuple[int, int]:
    """The range of entries that holds the paths to the targets; (-1, -1) if there is no room.

    A root that is seldom asked for gets a search toward the goal alone, which is not kept.
    """
    entries, labels, heap, tree = forest.entries, forest.labels, forest.heap, forest.trees[root]
    first = stop = forest.counters[USED]
    tree.requests += not is_rare
    is_wanted = bound <= _ALWAYS_KEPT_BOUND or (bound <= _LARGEST_KEPT_BOUND and tree.requests > 3)
    is_kept = is_wanted and not is_rare and first < KEPT_ENTRIES
    if is_kept:
        bound, tree.requests = bound + bound // 3, 0
    forest.counters[SEARCHES] += 1
    search = forest.counters[SEARCHES]
    edge, parent, cost, length_m = int(np.int64(root)), -1, 0, np.float32(0)
    size, sought = 0, goal[3]
    while True:
        for turn in range(graph.turn_start[edge], graph.turn_start[edge + 1]):
            onto, total = graph.turn_edge[unsigned(turn)], cost + graph.turn_cost[unsigned(turn)]
            label = labels[unsigned(onto)]
            if total > bound or (label.search == search and label.cost <= total):
                continue
            if not is_kept:
                dx, dy = graph.tail_xy[onto, 0] - goal[0], graph.tail_xy[onto, 1] - goal[1]
                left = math.sqrt(dx * dx + dy * dy) - goal[2]
                if total + 0.99 * left * graph.least_cost_in_unit > bound:
                    continue
            label.search, label.parent, label.cost, label.length_m = search, parent, total, length_m
            _push(heap, size, (total << _EDGE_BITS) + onto)
            size += 1
        edge = -1
        while size and edge < 0 and (is_kept or sought):
            size -= 1
            key = _pop(heap, size)
            if labels[key & 0xFFFFFFFF].cost == key >> _EDGE_BITS:
                edge = key & 0xFFFFFFFF
        if edge < 0:
            break
        if stop == len(entries):
            return -1, -1
        entry, label = entries[stop], labels[edge]
        entry.edge, entry.parent = edge, label.parent
        entry.cost, entry.length_m = label.cost, label.length_m
        entry.depth = entries[label.parent].depth + 1 if label.parent >= 0 else 1
        parent, cost = stop, label.cost + graph.cost[edge]
        length_m = label.length_m + graph.length_m[edge]
        sought -= forest.target_of[edge] >= 0
        stop += 1
    if is_kept:
        tree.first, tree.stop, tree.bound = first, stop, bound
    else:
        stop = _keep_paths_to_targets(forest, first, stop)
    forest.counters[USED] = stop
    return first, stop


@bare_kernel
def _keep_paths_to_targets(forest: Forest, first: int, stop: int) -> int:
    entries, moved_to = forest.entries, forest.heap
    for index in range(stop - first):
        moved_to[index] = 0
    for index in range(stop - 1, first - 1, -1):
        if moved_to[index - first] or forest.target_of[entries[index].edge] >= 0:
            moved_to[index - first] = 1
            if entries[index].parent >= 0:
                moved_to[entries[index].parent - first] = 1
    kept = first
    for index in range(first, stop):
        if moved_to[index - first]:
            entries[kept] = entries[index]
            if entries[kept].parent >= 0:
                entries[kept].parent = moved_to[entries[kept].parent - first]
            moved_to[index - first] = kept
            kept += 1
    return kept
