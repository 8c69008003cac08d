"""Paths and their totals: the X and c of Xw = c."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..compiled import Array
from ..ragged import starts_by_owner
from ..streets.axis import overlaps

LEG_M = 250.0


class Observations(NamedTuple):
    """A row for each total. A trip has one, or one for each of its legs."""

    shares: sparse.csr_array  # how many times each column is driven; 0.5 is half of it
    total: Array
    length_m: Array
    trip: Array  # sorted
    start_s: Array  # NaN where it is unknown

    def take(self, rows: Array | slice) -> Observations:
        return Observations(*(column[rows] for column in self))


class Visits(NamedTuple):
    """The streets that were driven, in order, with all routes laid along one axis."""

    token: Array
    from_m: Array
    to_m: Array


class Marks(NamedTuple):
    """Places on that axis with their times, in order."""

    trip: Array
    along_m: Array
    seconds: Array


def share_matrix(row: Array, column: Array, share: Array, *shape: int) -> sparse.csr_array:
    """`row` is sorted. Repeated traversals add up."""
    start = starts_by_owner(row, shape[0]).astype(np.int32)
    matrix = sparse.csr_array((np.array(share, float), column.astype(np.int32), start), shape)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def timed_legs(visits: Visits, marks: Marks, row_m: Array) -> Observations:
    """The time from each mark to the next one that is about a leg's length further on.

    From one fix to the very next, the time would be the receiver's interval and say nothing,
    while the distance would be mostly GPS error.
    """
    trip, along_m, seconds = (column[np.isfinite(marks.seconds)] for column in marks)
    is_first, is_last = (np.diff(trip, **{end: -1}) != 0 for end in ("prepend", "append"))
    leg = (along_m - along_m[is_first][np.cumsum(is_first) - 1]) // LEG_M
    kept = np.flatnonzero(is_first | is_last | (np.diff(leg, prepend=0) > 0))
    a, b = kept[:-1], kept[1:]
    is_leg = (trip[a] == trip[b]) & (along_m[b] - along_m[a] > 1) & (seconds[b] > seconds[a])
    a, b = a[is_leg], b[is_leg]
    row, visit, shared_m = overlaps(along_m[a], along_m[b], visits.from_m, visits.to_m)
    token = visits.token[visit]
    share = shared_m / np.maximum(row_m[token // 2], 1e-9)
    shares = share_matrix(row, token, share, len(a), 2 * len(row_m))
    return Observations(
        shares, seconds[b] - seconds[a], along_m[b] - along_m[a], trip[a], seconds[a]
    )
