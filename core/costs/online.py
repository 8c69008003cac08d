"""Take new trips into a fit in mini-batches, without its old trips.

Each batch moves the *latest* costs toward its totals, by steps too bold to trust alone. The
costs that are reported are their running average, in which old batches can be forgotten.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..compiled import Array
from . import held_out, uncertainty
from .cells import Cells, Prior
from .observations import Observations
from .options import RATING, CostOptions
from .solver import Solver, noise_of
from .state import Fitted, Model, State, company_of, count_trips

_INERTIA = 0.2
_LEAST_BATCH, _USUAL_BATCHES, _MOST_BATCHES = 32, 10, 200
_LEAST_FOR_NOISE = 20


def update(
    cells: Cells,
    model: Model,
    state: State,
    seen: Observations,
    options: CostOptions,
    progress: Callable[[float, str], None],
) -> Fitted:
    """Trips are taken in their order, and each is predicted before it is learned from."""
    prior = model.prior(cells)
    weight = model.weight(prior, seen)
    trip = np.unique(seen.trip, return_inverse=True)[1]
    trips = int(trip[-1]) + 1
    size = options.batch_size or _usual_batch(trips, options.half_life)
    fading = 0.5 ** (1 / options.half_life) if options.half_life else 1.0
    remembered = fading ** (trips - 1 - trip)
    predicted, trusted = np.empty(len(trip)), np.empty(len(trip))
    learner = _Learner(prior, model, state)
    for first, stop in pairwise(np.searchsorted(trip, np.arange(0, trips + size, size))):
        progress(0.7 * first / len(trip), "Learning from the new trips")
        rows = slice(first, stop)
        batch = seen.take(rows)
        predicted[rows] = batch.shares @ learner.cost
        learner.evidence *= fading ** (trip[stop - 1] + 1 - trip[first])
        trusted[rows] = learner.learn(batch, weight[rows])

    progress(0.7, "Working out the uncertainty")
    solver = Solver(prior, seen.shares, weight * remembered)
    vague = np.maximum(uncertainty.prior_variance(prior, model), 1e-30)
    vague[-1] = np.inf  # nothing is assumed of the fixed part
    new = uncertainty.variance(prior, solver, model, trusted, seen.shares.nnz)
    old_gain, new_gain = (
        np.maximum(1 / np.maximum(variance, 1e-30) - 1 / vague, 0.0)
        for variance in (state.uncertainty**2, new)
    )
    counts = state.trips + count_trips(seen)
    state = State(
        prior.guarded(learner.cost, counts > 0),
        (1 / vague + fading**trips * old_gain + new_gain) ** -0.5,
        counts,
        company_of(seen, state.company),
        learner.evidence,
        learner.latest,
    )
    # The baseline may see the new trips, which can only flatter it.
    baseline = held_out.fit_baseline(seen, np.ones(len(trip), bool), options.intercept)
    model = replace(model, baseline=baseline) if trips >= _LEAST_FOR_NOISE else model
    table = held_out.by_trip(seen, predicted, model.baseline)
    return Fitted(model, state, table, int((trusted < 1).sum()))


def _usual_batch(trips: int, half_life: float | None) -> int:
    """Large batches learn best, but within one batch nothing is forgotten."""
    size = min(max(_LEAST_BATCH, trips / _USUAL_BATCHES), (half_life or np.inf) / 2)
    return int(np.ceil(max(size, trips / _MOST_BATCHES)))


class _Learner:
    def __init__(self, prior: Prior, model: Model, state: State) -> None:
        self._prior, self._model, self._penalty = prior, model, prior.by_effect(model.strengths)
        self.cost, self.latest = state.cost.copy(), state.latest.copy()
        self.evidence = state.evidence.copy()
        self._squares = prior.effects.power(2).T

    def learn(self, batch: Observations, weight: Array) -> Array:
        """Take one step, and say how far each total was trusted."""
        solver = Solver(self._prior, batch.shares, weight)
        errors = solver.errors(self.latest, batch.total)
        noise = max(self._model.noise, noise_of(errors) * (len(errors) >= _LEAST_FOR_NOISE))
        trusted = solver.trust(errors, noise, np.ones(len(errors), bool)) ** (
            self._model.quantity != RATING
        )
        # Steps shrink only with the root of what is known, as Polyak's averaging needs.
        held, pushed = (
            self._squares @ self.evidence,
            self._squares[:, solver.cells] @ solver.evidence,
        )
        penalty = self._penalty + _INERTIA * np.sqrt(held * pushed)
        step = solver.improve(np.zeros(len(penalty)), errors / np.sqrt(weight), trusted, penalty)
        self.latest = np.maximum(self.latest + self._prior.effects @ step, self._prior.floor)
        self.evidence[solver.cells] += solver.evidence
        share = (self.evidence == 0).astype(float)
        share[solver.cells] = solver.evidence / self.evidence[solver.cells]
        self.cost += share * (self.latest - self.cost)
        return trusted
