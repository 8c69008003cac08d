"""Tell apart vehicles that use one trip id at once, as when each numbers its trips from 1."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .compiled import Array
from .ids import as_ids, as_text

_AT_ONCE_S = 900.0
_LEAST_HANDOVERS = 3


def separate_vehicles(
    trip: Array, trip_ids: pd.Series, vehicles: pd.Series, seconds: Array
) -> tuple[Array, pd.Series, list[str]]:
    """New trip numbers and ids, and a note. Only the trips that clash are renamed."""
    vehicle, names = pd.factorize(vehicles)
    vehicle, names = vehicle.astype(np.int32), as_text(as_ids(pd.Series(names)))
    vehicle[np.append(names == "", True)[vehicle]] = -1
    some_vehicle = np.full(len(trip_ids), -1, np.int32)
    np.maximum.at(some_vehicle, trip, vehicle)
    is_shared = np.zeros(len(trip_ids), bool)
    is_shared[trip[(vehicle != some_vehicle[trip]) & (vehicle >= 0)]] = True

    rows = np.flatnonzero(is_shared[trip] & (vehicle >= 0))
    rows = rows[np.lexsort((seconds[rows], trip[rows]))]
    changes = (np.diff(trip[rows]) == 0) & (np.diff(vehicle[rows]) != 0)
    # One vehicle may relieve another. Without times, nothing says that it did.
    step_s = np.diff(seconds[rows])[changes]
    weight = np.where(np.isnan(step_s), _LEAST_HANDOVERS, step_s < _AT_ONCE_S)
    clashes = np.bincount(trip[rows[1:][changes]], weight, len(trip_ids)) >= _LEAST_HANDOVERS
    if not clashes.any():
        return trip, trip_ids, []

    pair = (trip.astype(np.int64) << 32) + np.where(clashes[trip], vehicle + 1, 0)
    number, pairs = pd.factorize(pair)
    prefix = np.append("", (names + "/").to_numpy(object))[pairs & 0xFFFFFFFF]
    ids = (prefix + as_text(trip_ids).iloc[pairs >> 32]).reset_index(drop=True)
    note = (
        f"{clashes.sum():,} of {len(trip_ids):,} trip ids are used by several vehicles at once. "
        f"Their trips were told apart by '{vehicles.name}', and have ids such as "
        f"'{ids[prefix != ''].iloc[0]}'."
    )
    return number.astype(np.int32), as_ids(ids), [note]
