"""Travel times for the matcher: seconds by token, 2 * row + forward, and NaN where unknown."""

from __future__ import annotations

import os

import numpy as np

from ..compiled import Array
from ..errors import InputError
from ..streets.network import Network
from .file import read_costs
from .options import TIME
from .table import place


def read_travel_seconds(path: str | os.PathLike[str], network: Network) -> Array:
    """From a saved fit. Its time bands are averaged by their share of the trips."""
    costs = read_costs(path, geometry=False)
    if costs.summary["quantity"] != TIME:
        raise InputError(f"The costs in {path} are not travel times.")
    cells, _, state, _ = place(costs, network)
    trips = state.trips[cells.of_token]
    seconds = np.average(state.cost[cells.of_token], axis=0, weights=trips.sum(axis=1) + 1)
    return np.where(trips.any(axis=0), seconds, np.nan)
