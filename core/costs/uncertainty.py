"""Standard errors, found by making up costs, and recovering them from the same paths.

That takes in what a count of trips misses: a street that is always driven with its neighbour
stays uncertain, however often it is driven.
"""

from __future__ import annotations

import numpy as np

from ..compiled import Array
from .cells import LEVELS, Prior
from .solver import Solver
from .state import Model

_TRIALS_AT_A_TIME = 16
_MOST_ROUNDS = 8
_ENTRIES_IN_ALL_ROUNDS = 4_000_000
_WIDEST_SPREAD = 1.0


def spreads_of(
    prior: Prior, solver: Solver, effects: Array, noise: float, strengths: dict[str, float]
) -> dict[str, float]:
    """How much each level varies: what its strength implies, or what the fit shows if more."""
    found, level = effects[solver.used], prior.level[solver.used]
    return {
        name: max(
            min(noise / strengths[name] ** 0.5, _WIDEST_SPREAD),
            float(np.sqrt(np.mean(found[level == number] ** 2))),
        )
        for number, name in enumerate(LEVELS)
    } | {"overall": 0.0}


def prior_variance(prior: Prior, model: Model) -> Array:
    return np.asarray(prior.effects.power(2) @ prior.by_effect(model.spreads) ** 2)


def trials(
    solver: Solver,
    spread: Array,
    noise: float,
    trusted: Array,
    penalty: Array,
    random: np.random.Generator,
    count: int,
) -> tuple[Array, Array]:
    """Made-up values for the solver's effects, and what a fit finds. Each column is one trial."""
    truth, errors = (
        random.standard_normal((rows, count), np.float32)
        for rows in (len(solver.used), len(trusted))
    )
    truth *= spread[solver.used, None]
    errors *= noise
    return truth, solver.recover(truth, errors, trusted, penalty)


def variance(prior: Prior, solver: Solver, model: Model, trusted: Array, entries: int) -> Array:
    random, penalty = np.random.default_rng(0), prior.by_effect(model.strengths)
    spread = prior.by_effect(model.spreads)
    # What no path touches keeps its whole spread, which needs no trial.
    untouched = spread.copy()
    untouched[solver.used] = 0.0
    effects = prior.effects[:, solver.used].astype(np.float32)
    squares = np.zeros(len(prior.cost))
    rounds = int(np.clip(_ENTRIES_IN_ALL_ROUNDS // (entries + len(squares)), 1, _MOST_ROUNDS))
    count = _TRIALS_AT_A_TIME // (2 if entries > _ENTRIES_IN_ALL_ROUNDS else 1)
    for _ in range(rounds):
        truth, found = trials(solver, spread, model.noise, trusted, penalty, random, count)
        squares += np.mean((effects @ (found - truth)) ** 2, axis=1)
    return np.asarray(squares / rounds + prior.effects.power(2) @ untouched**2)
