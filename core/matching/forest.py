"""Trees of cheapest paths from the end of an edge, which all threads add to and read.

A tree is a head, the edges entered, cheapest first, and an end that costs more than any bound. It
never changes once planted. A tree that `head_of` names is complete up to the cost of its head.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import Array, inlined, unsigned
from ..intrinsics import fetch_and_add, prefetch, published

_END_COST = np.iinfo(np.int32).max
_PREFETCHED_ENTRIES, _ENTRIES_IN_CACHE_LINE = 50, 5

# Cost and length run from the root's end to where the edge is entered.
_ENTRY = np.dtype([("edge", "u4"), ("cost", "i4"), ("length_m", "f4")])
_LINEAGE = np.dtype([("parent", "i4"), ("depth", "i4")])


class Forest(NamedTuple):
    entries: Array
    lineage: Array  # by entry; apart, since few paths are ever spelled out
    head_of: Array  # by root edge
    used: Array  # one number


def new_forest(edges: int, room: int) -> Forest:
    """It takes memory only as it fills. Every root begins with the same empty tree."""
    entries = np.empty(room, _ENTRY)
    entries["cost"][:2] = -1, _END_COST
    return Forest(entries, np.empty(room, _LINEAGE), np.zeros(edges, np.int32), np.full(1, 2))


@inlined
def reserve_tree(forest: Forest, size: int, bound: int) -> int:
    """The head of a tree for the caller to fill, or -1 if there is no room."""
    head = fetch_and_add(forest.used, 0, size + 2)
    if head + size + 2 > len(forest.entries):
        return -1
    forest.entries[head].cost, forest.entries[head + size + 1].cost = bound, _END_COST
    return int(head)


@inlined
def expect_to_read(forest: Forest, root: int) -> None:
    """Waiting for memory is most of the cost of reading a tree."""
    head = published(forest.head_of, unsigned(root))
    for ahead in range(0, _PREFETCHED_ENTRIES, _ENTRIES_IN_CACHE_LINE):
        prefetch(forest.entries, head + ahead)
