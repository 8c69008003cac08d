"""Lists of lists as two flat arrays: the values, and where each list starts."""

from __future__ import annotations

import numpy as np

from .compiled import Array


def starts_of(counts: Array) -> Array:
    """Offsets of lists with these lengths; one longer than `counts`."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def starts_by_owner(owner: Array, owners: int) -> Array:
    """Offsets of values that are sorted by `owner`."""
    return starts_of(np.bincount(owner, minlength=owners))


def owners_of(starts: Array) -> Array:
    """For each value, the number of its list."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def spans(first: Array, counts: Array, step: Array | int = 1) -> Array:
    """`counts[i]` indices from each `first[i]`, concatenated."""
    starts = starts_of(counts)
    owner = owners_of(starts)
    within = np.arange(starts[-1]) - starts[owner]
    return np.asarray(first[owner] + within * np.broadcast_to(step, len(counts))[owner])
