"""Errors on trips that a fit has not seen, beside those of one cost for each metre."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..compiled import Array
from .observations import Observations

_BASELINE_ROUNDS, _BASELINE_TRIPS = 50, 100_000


def fit_baseline(seen: Observations, is_used: Array, intercept: bool) -> tuple[float, float]:
    """The cost of a metre, and of a trip, that give the least absolute error on whole trips."""
    trip = np.unique(seen.trip[is_used], return_inverse=True)[1]
    total, length_m = (np.bincount(trip, column[is_used]) for column in (seen.total, seen.length_m))
    total, length_m = (column[:: len(total) // _BASELINE_TRIPS + 1] for column in (total, length_m))
    design = np.column_stack([length_m, np.full(len(total), float(intercept))])
    weight, least = np.ones(len(total)), 1e-6 * np.abs(total).mean() + 1e-300
    for _ in range(_BASELINE_ROUNDS):
        weighted = design.T * weight
        line = np.linalg.lstsq(weighted @ design, weighted @ total)[0]
        weight = least / np.maximum(np.abs(total - design @ line), least)
    return float(line[0]), float(line[1])


def by_trip(seen: Observations, predicted: Array, baseline: tuple[float, float]) -> pd.DataFrame:
    rows = {"observed": seen.total, "predicted": predicted, "baseline": baseline[0] * seen.length_m}
    trips = pd.DataFrame(rows).groupby(seen.trip).sum()
    return trips.assign(baseline=trips["baseline"] + baseline[1])


def summarise(trips: pd.DataFrame) -> dict[str, Any] | None:
    if trips.empty:
        return None
    ours, theirs = ((trips[name] - trips["observed"]).abs() for name in ("predicted", "baseline"))
    return {
        "trips": len(trips),
        "mean_total": float(trips["observed"].mean()),
        "mean_error": float(ours.mean()),
        "baseline_mean_error": float(theirs.mean()),
        "median_error": float(ours.median()),
        "baseline_median_error": float(theirs.median()),
    }
