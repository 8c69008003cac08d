"""The GPS noise and bias in each cell of a grid, from fixes whose street is known."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import Array

CELL = 45.72  # the paper's 150 ft
NOISE, BIAS_X, BIAS_Y, EVIDENCE = range(4)
_NEIGHBOURS = [(dx, dy, 0.3 ** (dx * dx + dy * dy)) for dx in (-1, 0, 1) for dy in (-1, 0, 1)]
_PRIOR_FIXES = 4.0
_WILD_M = 80.0


class Cells(NamedTuple):
    key: Array  # sorted
    values: Array  # by cell: log noise against the usual, bias in metres, and how much was seen

    def at(self, xy: Array) -> Array:
        """Zeros where nothing was seen."""
        key = _key(xy)
        place = np.minimum(np.searchsorted(self.key, key), len(self.key) - 1)
        return np.asarray(self.values[place] * (self.key[place] == key)[:, None])


def fit_cells(xy: Array, leftward: Array, left_m: Array) -> Cells:
    """Each fix shows only its error across its street, so the bias is a least-squares fit."""
    if not len(xy):
        return Cells(np.zeros(1, np.int64), np.zeros((1, 4), np.float32))
    left_m, (x, y) = np.clip(left_m, -_WILD_M, _WILD_M), leftward.T
    size = np.log(np.abs(left_m) + 2)
    terms = (np.ones(len(x)), size - size.mean(), x * x, x * y, y * y, x * left_m, y * left_m)
    own, cell = np.unique(_key(xy), return_inverse=True)
    sums = np.column_stack([np.bincount(cell, term) for term in terms])
    shifted = [own + (dx << 32) + dy for dx, dy, _ in _NEIGHBOURS]
    key = np.unique(np.concatenate(shifted))
    smooth = np.zeros((len(key), len(terms)))
    for keys, (_, _, weight) in zip(shifted, _NEIGHBOURS, strict=True):
        smooth[np.searchsorted(key, keys)] += weight * sums
    count, noise = smooth[:, 0], smooth[:, 1]
    normal = smooth[:, [[2, 3], [3, 4]]] + _PRIOR_FIXES * np.eye(2)
    bias = np.linalg.solve(normal, smooth[:, 5:, None])[..., 0]
    values = np.column_stack([noise / (count + _PRIOR_FIXES), bias, count / (count + 10)])
    return Cells(key, values.astype(np.float32))


def _key(xy: Array) -> Array:
    column, row = np.floor(xy / CELL).astype(np.int64).T
    return np.asarray((column << 32) + row)
