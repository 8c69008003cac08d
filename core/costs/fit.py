"""Fit costs to all the trips at once, with the strength of the prior chosen on held-out trips."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..compiled import Array
from ..errors import InputError
from . import held_out, strength, uncertainty
from .cells import Cells
from .observations import Observations
from .options import RATING, TIME
from .solver import Solver, noise_of
from .state import Fitted, Model, State, company_of, count_trips

LEAST_TRIPS = 14
_HELD_OUT_SHARE = 0.15  # to choose the strengths by, and as much again to measure the error on
_ENTRIES_FOR_CHOOSING = 1_500_000
_ASSUMED_NOISE = 0.3


def fit(
    cells: Cells,
    seen: Observations,
    lot: Array,
    quantity: str,
    progress: Callable[[float, str], None],
) -> Fitted:
    """`lot` is a random number for each trip, by which it is held out."""
    trips, trip = np.unique(seen.trip, return_inverse=True)
    rank = ((np.argsort(np.argsort(lot[trips], kind="stable")) + 0.5) / len(trips))[trip]
    is_test = (rank < _HELD_OUT_SHARE) & (len(trips) >= LEAST_TRIPS)
    model = _first_model(cells, seen, ~is_test, quantity)
    prior = model.prior(cells)
    effects = np.zeros(len(prior.level))
    if cells.options.strength is not None or strength.is_noiseless(seen):
        weakened = max(cells.options.strength or 0.0, strength.WEAKEST)
        strengths = {level: weakened * value for level, value in strength.USUAL.items()}
        model = replace(model, strengths=strengths, noise_power=int(quantity == TIME))
    elif is_test.any():
        progress(0.0, "Choosing the strength of the prior")
        # A strength is a ratio of variances, which a sample of the trips shows as well as all.
        sampled = (1 - _HELD_OUT_SHARE) * min(_ENTRIES_FOR_CHOOSING / seen.shares.nnz, 1.0)
        place = (rank - _HELD_OUT_SHARE) / max(sampled, LEAST_TRIPS / len(trips) / 2)
        rows = np.flatnonzero(~is_test & (place < 1))
        is_check = place[rows] < _HELD_OUT_SHARE / (1 - _HELD_OUT_SHARE)
        model, effects = strength.choose(prior, model, seen.take(rows), is_check)

    solver = Solver(prior, seen.shares, model.weight(prior, seen))
    penalty, is_robust = prior.by_effect(model.strengths), quantity != RATING
    progress(0.35, "Measuring the error on held-out trips")
    effects, trusted = solver.fit(effects, seen.total, ~is_test, penalty, is_robust)
    cost = prior.guarded(solver.costs(effects), seen.shares.T @ ~is_test > 0)
    errors = solver.errors(cost, seen.total)
    tested = seen.take(np.flatnonzero(is_test))
    table = held_out.by_trip(tested, tested.shares @ cost, model.baseline)
    noise = noise_of(errors[is_test]) if is_test.any() else max(noise_of(errors), _ASSUMED_NOISE)
    if is_test.any():
        progress(0.55, "Fitting all the trips")
        everything = np.ones(len(trip), bool)
        effects, trusted = solver.fit(effects, seen.total, everything, penalty, is_robust)

    progress(0.7, "Working out the uncertainty")
    spreads = model.spreads or uncertainty.spreads_of(
        prior, solver, effects, noise, model.strengths
    )
    model = replace(model, noise=noise, spreads=spreads)
    counts, evidence = count_trips(seen), np.zeros(cells.count)
    evidence[solver.cells] = solver.evidence
    variance = uncertainty.variance(prior, solver, model, trusted, seen.shares.nnz)
    cost = prior.guarded(solver.costs(effects), counts > 0)
    state = State(cost, np.sqrt(variance), counts, company_of(seen), evidence, cost)
    return Fitted(model, state, table, int((trusted < 1).sum()))


def _first_model(cells: Cells, seen: Observations, is_used: Array, quantity: str) -> Model:
    free_s, total = (seen.shares @ cells.free_s)[is_used], seen.total[is_used]
    rate = total / free_s
    # Where most totals are zero, as tolls are, the rest are no outliers.
    low, high = np.quantile(rate, [0.05, 0.95])
    scale = float(np.average(rate.clip(low, high if high > 0 else None), weights=free_s))
    if not scale > 0:
        raise InputError(
            "Every trip has the top mark, so no street costs anything."
            if quantity == RATING
            else "The totals are zero or less on the whole, so there are no costs to learn."
        )
    baseline = held_out.fit_baseline(seen, is_used, cells.options.intercept)
    return Model(
        quantity, scale, scale * float(free_s.mean()), 1, 0.0, strength.USUAL, {}, baseline
    )
