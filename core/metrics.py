"""Compare routes: the paper's Acc1, Acc2, Jaccard and BLEU, and route mismatch.

A route is a list of tokens, one for each directed street row: 2 * row + forward.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .compiled import Array, kernel
from .ragged import spans, starts_of

METRICS = ("acc1", "acc2", "jaccard", "bleu", "mismatch")
_BLEU_ORDER = 4
_HASH_STEP = 0x1E3779B97F4A7C15


class TokenRoutes(NamedTuple):
    start: Array  # by trip
    tokens: Array

    def take(self, trips: Array) -> TokenRoutes:
        """The routes of these trips; trip -1 gives an empty one."""
        counts = np.append(np.diff(self.start), 0)[trips]
        return TokenRoutes(starts_of(counts), self.tokens[spans(self.start[trips], counts)])


@kernel
def compare(found: TokenRoutes, truth: TokenRoutes, row_m: Array) -> Array:
    """For each trip the METRICS and then the true length; NaN where there is no true route."""
    scores = np.full((len(found.start) - 1, len(METRICS) + 1), np.nan)
    for trip in range(len(scores)):
        route = found.tokens[found.start[trip] : found.start[trip + 1]]
        true = truth.tokens[truth.start[trip] : truth.start[trip + 1]]
        if not len(true):
            continue
        ours, theirs = np.unique(route), np.unique(true)
        shared = _common(ours, theirs)
        found_m, true_m, shared_m = (
            row_m[ours // 2].sum(),
            row_m[theirs // 2].sum(),
            row_m[shared // 2].sum(),
        )
        scores[trip, 0] = len(shared) / len(theirs)
        scores[trip, 1] = shared_m / true_m
        scores[trip, 2] = len(shared) / (len(ours) + len(theirs) - len(shared))
        scores[trip, 3] = _bleu(route, true)
        scores[trip, 4] = max(found_m + true_m - 2 * shared_m, 0.0) / true_m
        scores[trip, 5] = true_m
    return scores


@kernel
def _common(a: Array, b: Array) -> Array:
    """What two sorted arrays share, with repeats."""
    shared = np.empty(min(len(a), len(b)), np.int64)
    i = j = count = 0
    while i < len(a) and j < len(b):
        if a[i] == b[j]:
            shared[count] = a[i]
            count += 1
        i, j = i + (a[i] <= b[j]), j + (b[j] <= a[i])
    return shared[:count]


@kernel
def _bleu(route: Array, true: Array) -> float:
    """Sentence BLEU with no smoothing; a route of under four streets uses the orders it has."""
    orders = min(_BLEU_ORDER, len(route))
    if orders == 0:
        return 0.0
    ours, theirs, log_precision = route, true, 0.0
    for order in range(orders):
        if order:
            ours = ours[:-1] * _HASH_STEP + route[order:]
            theirs = theirs[:-1] * _HASH_STEP + true[order:]
        matches = len(_common(np.sort(ours), np.sort(theirs)))
        if matches == 0:
            return 0.0
        log_precision += math.log(matches / len(ours))
    return math.exp(min(1 - len(true) / len(route), 0.0) + log_precision / orders)


def pooled(scores: Array) -> dict[str, float]:
    """Means over trips, but mismatch as wrong length over true length."""
    scores = scores[np.isfinite(scores[:, -1])]
    means = dict(zip(METRICS, scores.mean(axis=0).tolist(), strict=False))
    return means | {"mismatch": float(np.average(scores[:, -2], weights=scores[:, -1]))}
