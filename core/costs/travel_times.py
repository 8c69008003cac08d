"""Travel times for the matcher: seconds by token, 2 * row + forward, and NaN where unknown."""

from __future__ import annotations

import os
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from ..compiled import Array
from ..errors import InputError
from ..matching.route import Routes
from ..matching.segments import segment_tokens
from ..streets.network import Network
from ..trips import Fixes
from .cells import Cells
from .directed import describe
from .file import read_costs
from .fit import fit
from .observations import Marks, Observations, Visits, timed_legs
from .options import TIME, CostOptions
from .state import State
from .table import place


def read_travel_seconds(
    path: str | os.PathLike[str], network: Network, *, driven_only: bool = True
) -> Array:
    """From a saved fit. Without `driven_only`, streets that no trip drove have their estimate."""
    costs = read_costs(path, geometry=False)
    if costs.summary["quantity"] != TIME:
        raise InputError(f"The costs in {path} are not travel times.")
    cells, _, state, _, _ = place(costs, network)
    return _by_token(cells, state, driven_only)


def learn_travel_seconds(
    network: Network, batches: Iterable[tuple[Fixes, Routes]], *, driven_only: bool = True
) -> Array:
    """From batches of fixes, each with the routes that they were matched to."""
    pieces, trips = [], 0
    for fixes, routes in batches:
        segments = routes.drawn.segments
        visits = Visits(segment_tokens(segments), segments["from_m"], segments["to_m"])
        part = segments["part"][routes.segment].astype(np.int64)
        marks = Marks(trips + part, routes.along_m, fixes.seconds[routes.matched])
        marks = Marks(*(column[routes.part_travels[part]] for column in marks))
        pieces.append(timed_legs(visits, marks, network.row_length_m))
        trips += len(routes.part_trip)
    if not any(len(piece.total) for piece in pieces):
        return np.full(2 * len(network.rows), np.nan)
    shares, *columns = zip(*pieces, strict=True)
    cells = Cells(describe(network), CostOptions())
    seen = Observations(sparse.vstack(shares, "csr"), *map(np.concatenate, columns))
    lot = np.random.default_rng(0).random(trips)
    seen = cells.gather(seen, "UTC")
    fitted = fit(cells, seen, lot, TIME, lambda done, stage: None, with_uncertainty=False)
    return _by_token(cells, fitted.state, driven_only)


def _by_token(cells: Cells, state: State, driven_only: bool) -> Array:
    """Time bands are averaged by their share of the trips."""
    trips = state.trips[cells.of_token]
    seconds = np.average(state.cost[cells.of_token], axis=0, weights=trips.sum(axis=1) + 1)
    return np.where(trips.any(axis=0) | (not driven_only), seconds, np.nan)
