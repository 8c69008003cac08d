"""Penalised least squares for the effects, by scipy's conjugate gradients."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ..compiled import Array
from ..ragged import owners_of
from .cells import Prior

OUTLIER_SIGMAS = 4.0
_LEAST_NOISE = 0.01
_LEAST_WITNESSES = 4
_MOST_ITERATIONS = 400
_MOST_ROUNDS = 12
_FLOOR_STIFFNESS = 10.0
_ROWS_AT_A_TIME = 100_000


def noise_of(errors: Array) -> float:
    """A standard deviation that a tenth of the errors can be wild without changing."""
    return float(np.quantile(np.abs(errors), 0.9)) / 1.645


class Solver:
    """Works only on the cells that its paths touch. `weight` is one over a total's variance."""

    def __init__(self, prior: Prior, shares: sparse.csr_array, weight: Array) -> None:
        self._prior, self.weight = prior, weight
        totals = np.bincount(shares.indices, minlength=shares.shape[1])
        self.cells = np.flatnonzero(totals)
        self._shares, self._totals = _without_columns(shares, totals > 0), totals[self.cells]
        effects = prior.effects[self.cells]
        is_used = np.bincount(effects.indices, minlength=effects.shape[1]) > 0
        self.used = np.flatnonzero(is_used)
        self._effects = _without_columns(effects, is_used)
        self.evidence, self._curvature = np.zeros(len(self.cells)), np.zeros(len(self.used))
        for first in range(0, len(weight), _ROWS_AT_A_TIME):
            rows = slice(first, first + _ROWS_AT_A_TIME)
            self.evidence += _squared(self._shares[rows]).T @ weight[rows]
            self._curvature += _squared(self._shares[rows] @ self._effects).T @ weight[rows]
        # Small problems are solved to the last digits, large ones to a hundredth of the noise.
        self._precision = float(np.clip(shares.nnz / 3e8, 1e-7, 1e-2))

    def predict(self, cost: Array) -> Array:
        return np.asarray(self._shares @ cost[self.cells])

    def errors(self, cost: Array, total: Array) -> Array:
        return np.asarray((total - self.predict(cost)) * np.sqrt(self.weight))

    def trust(self, errors: Array, noise: float, is_used: Array) -> Array:
        """Huber's weights: 1, but for an outlier, which pulls no harder than one on the limit.

        Where most totals through a cell are far out, as at a toll, the street is the cause and
        not the trips. Those totals are judged against one another.
        """
        limit = OUTLIER_SIGMAS * max(noise, _LEAST_NOISE)
        trusted = limit / np.maximum(np.abs(errors), limit) * is_used
        far = np.flatnonzero(is_used & (trusted < 1))
        paths, cells = self._shares[far], len(self.cells)
        owner = owners_of(paths.indptr)
        far_out = np.bincount(paths.indices, minlength=cells)
        left_out = np.bincount(self._shares[~is_used].indices, minlength=cells)
        is_cause = (far_out >= _LEAST_WITNESSES) & (2 * far_out > self._totals - left_out)
        usual = np.bincount(paths.indices, trusted[far][owner], cells) / np.maximum(far_out, 1)
        excuse = np.ones(len(far))
        np.minimum.at(excuse, owner, np.where(is_cause, usual / 2, 1.0)[paths.indices])
        trusted[far] = np.minimum(trusted[far] / excuse, 1.0)
        return np.asarray(trusted)

    def costs(self, effects: Array) -> Array:
        return np.asarray(self._prior.cost + self._prior.effects @ effects)

    def improve(
        self,
        effects: Array,
        residual: Array,
        trusted: Array,
        penalty: Array,
        springs: tuple[Array, Array] | None = None,
    ) -> Array:
        """The best effects, from a start that leaves this residual.

        `springs` are a stiffness for each cell, and the force with which it pushes at the start.
        """
        stiffness, force = springs or (np.zeros(len(self.cells)), 0.0)
        weight, penalty = self.weight * trusted, penalty[self.used]
        slope = self._effects.T @ (self._shares.T @ (weight * residual) + force)
        slope -= penalty * effects[self.used]
        noise = np.sqrt(np.average(weight * residual**2, weights=trusted > 0))
        tolerance = self._precision * max(noise, 1e-7)
        better = effects.copy()
        better[self.used] += self._solve(slope[:, None], weight, penalty, stiffness, tolerance)[
            :, 0
        ]
        return better

    def fit(
        self, effects: Array, total: Array, is_used: Array, penalty: Array, is_robust: bool
    ) -> tuple[Array, Array]:
        """Effects that ignore outliers and keep costs off their floor, and each total's trust.

        Each round weighs the totals afresh, and moves the multipliers of an augmented Lagrangian.
        """
        floor, push = self._prior.floor[self.cells], np.zeros(len(self.cells))
        own = 1 / (_squared(self._effects) @ (1 / penalty[self.used]))
        stiffness = _FLOOR_STIFFNESS * (self.evidence + own)
        cost = self.costs(effects)
        errors = self.errors(cost, total)
        for done in range(_MOST_ROUNDS):
            noise = noise_of(errors[is_used])
            # Squared weights drop an outlier nearly whole, but need a fair fit to start from.
            power = is_robust * (2 if done > 1 else 1)
            trusted = self.trust(errors, noise, is_used) ** power * is_used
            below = floor - cost[self.cells]
            push = np.maximum(push + stiffness * below, 0.0) if done else push
            held = stiffness * (push > 0)
            residual = errors / np.sqrt(self.weight)
            effects = self.improve(effects, residual, trusted, penalty, (held, push + held * below))
            cost, before = self.costs(effects), errors
            errors = self.errors(cost, total)
            clipped = self.errors(np.maximum(cost, self._prior.floor), total)
            change = max(np.std((errors - other)[is_used]) for other in (before, clipped))
            if done > 1 and change < 3 * self._precision * noise + 1e-9:
                break
        return effects, trusted

    def recover(self, effects: Array, noise: Array, trusted: Array, penalty: Array) -> Array:
        """What a fit would make of totals from these values of the `used` effects."""
        weight = (self.weight * trusted).astype(np.float32)[:, None]
        shares = self._shares.astype(np.float32)
        pull = shares @ (self._effects @ effects).astype(np.float32)
        pull *= weight
        pull += np.sqrt(weight) * noise
        slope = (self._effects.T @ (shares.T @ pull)).astype(np.float32)
        tolerance = max(0.02 * float(noise.std()), 1e-6)
        slack = np.zeros(len(self.cells))
        return self._solve(slope, weight[:, 0], penalty[self.used], slack, tolerance)

    def _solve(
        self, slope: Array, weight: Array, penalty: Array, stiffness: Array, tolerance: float
    ) -> Array:
        """The normal equations, scaled to a unit diagonal, for each column of `slope`."""
        kind = slope.dtype
        scale = (self._curvature + penalty + _squared(self._effects).T @ stiffness) ** -0.5
        effects = (self._effects @ sparse.diags_array(scale)).astype(kind)
        shares = self._shares.astype(kind, copy=False)
        to_cells, to_effects = shares.T, effects.T
        weight, penalty, stiffness, scale = (
            values.astype(kind)[:, None]
            for values in (weight, penalty * scale**2, stiffness, scale)
        )

        def curve(flat: Array) -> Array:
            step = flat.reshape(slope.shape)
            cost = effects @ step
            totals = shares @ cost
            totals *= weight
            return np.ravel(to_effects @ (to_cells @ totals + stiffness * cost) + penalty * step)

        step, _ = cg(
            LinearOperator((slope.size, slope.size), curve, dtype=kind),
            (scale * slope).ravel(),
            rtol=0.0,
            atol=tolerance * np.sqrt(slope.size),
            maxiter=_MOST_ITERATIONS,
        )
        return np.asarray(scale * step.reshape(slope.shape))


def _squared(matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)


def _without_columns(matrix: sparse.csr_array, is_kept: Array) -> sparse.csr_array:
    place = (np.cumsum(is_kept) - 1).astype(matrix.indices.dtype)
    shape = (matrix.shape[0], int(is_kept.sum()))
    return sparse.csr_array((matrix.data, place[matrix.indices], matrix.indptr), shape)
