"""The steps that a path search has seen and not yet taken, in one bucket for each whole cost.

Unlike a heap, this has next to no branch for the processor to mispredict. Of equal costs the latest
goes first, whatever else is there, so every search breaks a tie alike. No cost may be negative.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..compiled import Array, inlined, unsigned
from ..intrinsics import trailing_zeros

_WORD_SHIFT, _WORD_BITS, _BUCKETS = 6, 64, 1 << 19
# The first word's buckets take the steps that are refused.
MOST_COST = _BUCKETS - _WORD_BITS - 1
_STEP = np.dtype([("edge", "u4"), ("parent", "i4"), ("length_m", "f4"), ("next", "u4")])


class Frontier(NamedTuple):
    steps: Array  # from 1; a bucket's are linked by `next`, and 0 ends them
    latest: Array  # by bucket
    is_filled: Array  # a bit for each bucket


def new_frontier(most_steps: int) -> Frontier:
    return Frontier(
        np.zeros(most_steps + 2, _STEP),
        np.zeros(_BUCKETS, np.uint32),
        np.zeros(_BUCKETS // _WORD_BITS, np.int64),
    )


@inlined
def add(frontier: Frontier, number: int, cost: int, is_accepted: bool) -> Any:
    """The step for the caller to fill. The number of one that is refused may be used again."""
    bucket, step = (cost + _WORD_BITS) & -int(is_accepted), frontier.steps[unsigned(number)]
    step.next, frontier.latest[unsigned(bucket)] = frontier.latest[unsigned(bucket)], number
    frontier.is_filled[unsigned(bucket >> _WORD_SHIFT)] |= 1 << (bucket & (_WORD_BITS - 1))
    return step


@inlined
def take(frontier: Frontier, least_cost: int) -> tuple[Any, int]:
    """The cheapest step and its cost. There must be one, and none below `least_cost`."""
    word = (least_cost >> _WORD_SHIFT) + 1
    while not frontier.is_filled[unsigned(word)]:
        word += 1
    bits = frontier.is_filled[unsigned(word)]
    bucket = (word << _WORD_SHIFT) + trailing_zeros(bits)
    step = frontier.steps[frontier.latest[unsigned(bucket)]]
    frontier.latest[unsigned(bucket)] = step.next
    frontier.is_filled[unsigned(word)] = bits & (bits - (step.next == 0))
    return step, bucket - _WORD_BITS
