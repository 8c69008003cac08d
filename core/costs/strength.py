"""Choose how strongly each level of the prior is shrunk.

A strength is the variance of the noise over that of a level's effects. Held-out trips are too
few to settle five of them, so the marginal likelihood sets their proportions, and held-out trips
choose the one factor that they share.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..compiled import Array
from .cells import LEVELS, Prior
from .observations import Observations
from .options import RATING, TIME
from .solver import Solver, noise_of
from .state import Model
from .uncertainty import trials

USUAL = {"overall": 0.01, "class": 1.0, "area": 10.0, "street": 1.0, "own": 1.0}
WEAKEST = 1e-10
_LIKELY_RANGE = (1e-4, 1e4)
_MOST_ROUNDS, _SETTLED = 8, 1.15
_FIRST_SPREAD, _SPREAD_WITHOUT_EVIDENCE = 0.25, 0.03
_MOST_DENSE_ENTRIES = 300_000
_STEP = 2.5
_EFFECTS_IN_ALL_TRIALS = 400_000


def is_noiseless(seen: Observations) -> bool:
    """Whether a few totals add up exactly, which holding some out would be too coarse to show."""
    used = np.flatnonzero(np.bincount(seen.shares.indices))
    if len(used) * len(seen.total) > _MOST_DENSE_ENTRIES:
        return False
    paths = seen.shares[:, used].toarray()
    cost, _, rank, _ = np.linalg.lstsq(paths, seen.total)
    # Any totals add up on paths that neither settle every cost nor check one another.
    is_telling = rank <= 0.9 * len(np.unique(paths, axis=0)) or (
        rank == len(used) and cost.min() >= 0
    )
    return bool(is_telling and np.abs(paths @ cost - seen.total).max() <= 1e-6 * seen.total.max())


def choose(prior: Prior, model: Model, seen: Observations, is_check: Array) -> tuple[Model, Array]:
    """The model that best predicts the totals that are marked from the others, and its effects."""
    solver = Solver(prior, seen.shares, model.weight(prior, seen))
    start, penalty = np.zeros(len(prior.level)), prior.by_effect(model.strengths)
    effects, trusted = solver.fit(start, seen.total, ~is_check, penalty, model.quantity != RATING)
    # Only weights of one over the length keep skewed times adding up to the right total.
    if model.quantity != TIME:
        residual = seen.total - solver.predict(solver.costs(effects))
        model = replace(model, noise_power=_noise_power(seen.shares @ prior.cost, residual))
        solver = Solver(prior, seen.shares, model.weight(prior, seen))

    def refit(strengths: dict[str, float]) -> tuple[Array, Array]:
        residual = seen.total - solver.predict(solver.costs(effects))
        found = solver.improve(effects, residual, trusted, prior.by_effect(strengths))
        return found, solver.errors(np.maximum(solver.costs(found), prior.floor), seen.total)

    # Starting from a wide prior, which the search leaves more quickly than a narrow one.
    noise = noise_of(solver.errors(solver.costs(effects), seen.total))
    factor = float(np.clip((noise / _FIRST_SPREAD) ** 2, *_LIKELY_RANGE))
    model = replace(model, strengths={name: factor * value for name, value in USUAL.items()})
    for _ in range(_MOST_ROUNDS):
        effects, errors = refit(model.strengths)
        before, model = model, _likelier(prior, solver, model, effects, errors, trusted)
        changes = [model.strengths[name] / before.strengths[name] for name in LEVELS]
        if np.abs(np.log(changes)).max() < np.log(_SETTLED):
            break

    effects, errors = refit(model.strengths)
    for step in (1 / _STEP, _STEP):
        before = model
        while True:
            moved = {name: max(value * step, WEAKEST) for name, value in model.strengths.items()}
            found, others = refit(moved)
            if not _is_better(others[is_check], errors[is_check]):
                break
            # Totals without noise want no prior at all, which is a long way off.
            if noise_of(others[is_check]) < noise_of(errors[is_check]) / 2:
                step = max(step**2, 1e-3) if step < 1 else step
            model, effects, errors = replace(model, strengths=moved), found, others
        if model is not before:
            break
    return model, effects


def _likelier(
    prior: Prior, solver: Solver, model: Model, effects: Array, errors: Array, trusted: Array
) -> Model:
    """One step of MacKay's update. Trials count the effects of each level that the data settle."""
    penalty, level = prior.by_effect(model.strengths), prior.level[solver.used]
    spread = penalty**-0.5 * (prior.level != LEVELS.index("overall"))
    count = int(np.clip(_EFFECTS_IN_ALL_TRIALS // len(level), 4, 16))
    _, found = trials(solver, spread, 1.0, trusted, penalty, np.random.default_rng(0), count)
    settled = np.bincount(level, np.mean(found**2, axis=1) * penalty[solver.used])
    squares = np.bincount(level, effects[solver.used] ** 2)
    variance = (squares + _SPREAD_WITHOUT_EVIDENCE**2) / (settled + 1)
    noise = trusted @ errors**2 / max(trusted.sum() - settled.sum(), 1.0)
    strengths = dict(zip(LEVELS, np.clip(noise / variance, *_LIKELY_RANGE).tolist(), strict=True))
    strengths["overall"] = USUAL["overall"] * min(*strengths.values(), 1.0)
    spreads = dict(zip(LEVELS, np.sqrt(variance).tolist(), strict=True)) | {"overall": 0.0}
    return replace(model, strengths=strengths, spreads=spreads)


def _is_better(errors: Array, others: Array) -> bool:
    """By more than chance explains. A wild total counts as a bad one, and no more."""
    limit = 6 * noise_of(others)
    gain = np.minimum(np.abs(others), limit) ** 2 - np.minimum(np.abs(errors), limit) ** 2
    return bool(gain.mean() > max(gain.std() / np.sqrt(len(gain)), 1e-5 * limit**2))


def _noise_power(expected: Array, residual: Array) -> int:
    """Whether the noise is the same on every trip (0), or adds up (1), or is a share (2)."""
    size = np.log(np.maximum(expected, 1e-3 * expected.mean()))
    size -= size.mean()
    square = np.log(residual**2 + 1e-12 * np.mean(residual**2) + 1e-300)
    if size @ size < 1e-9:
        return 0
    slope, doubt = size @ square / (size @ size), square.std() / np.sqrt(size @ size)
    return int(np.clip(round(slope), 0, 2)) if slope > 2 * doubt else 0
