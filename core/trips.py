"""GPS points as trips: grouped, in time order, in flat columns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from . import files
from .compiled import Array
from .errors import InputError
from .ids import as_text
from .limits import MOST_POINTS_IN_A_TRIP
from .plane import Plane
from .points import Points, read_points
from .ragged import starts_by_owner
from .settings import Settings

# What is known of a fix before matching. A via point is no input row, and gives no output row.
ORDINARY, INVALID, IGNORED, PINNED, VIA = range(5)
_HOUR_S = 3600.0
_A_FEW_BLOCKS_DEGREES = 0.002


class Fixes(NamedTuple):
    """A batch of whole trips in the network's plane."""

    trip_start: Array
    xy: Array
    scale: Array  # metres in one unit of the plane
    seconds: Array  # NaN if the points have no times
    role: Array

    def of(self, trips: slice) -> Fixes:
        start = self.trip_start[trips.start : trips.stop + 1]
        return Fixes(start - start[0], *(column[start[0] : start[-1]] for column in self[1:]))


def batches_of(trip_start: Array, fixes_in_batch: int) -> Iterator[slice]:
    """Ranges of whole trips, each just long enough to hold this many fixes."""
    first, trips = 0, len(trip_start) - 1
    while first < trips:
        stop = min(int(np.searchsorted(trip_start, trip_start[first] + fixes_in_batch)), trips)
        yield slice(first, stop)
        first = stop


@dataclass(frozen=True)
class Trips:
    table: pd.DataFrame  # by trip: trip_id and the carried fields
    start: Array
    lon: Array  # by fix, as are the rest
    lat: Array
    seconds: Array
    role: Array
    source_id: pd.Series
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.table)

    def head(self, fixes: int) -> Trips:
        """The beginning of the first trip."""
        count = min(fixes, self.start[1])
        by_fix = (self.lon, self.lat, self.seconds, self.role)
        lon, lat, seconds, role = (column[:count] for column in by_fix)
        start = np.array([0, count])
        return Trips(self.table[:1], start, lon, lat, seconds, role, self.source_id[:count])

    def fixes_of(self, trips: slice) -> slice:
        return slice(self.start[trips.start], self.start[trips.stop])

    def in_plane(self, plane: Plane, trips: slice | None = None) -> Fixes:
        trips = trips or slice(0, len(self))
        rows = self.fixes_of(trips)
        x, y, scale = plane.project(self.lon[rows], self.lat[rows])
        start = self.start[trips.start : trips.stop + 1] - rows.start
        seconds, role = self.seconds[rows].copy(), self.role[rows].copy()
        return Fixes(start, np.column_stack([x, y]), scale, seconds, role)


def read_trips(source: files.Source, settings: Settings) -> Trips:
    return group_into_trips(read_points(source, settings))


def group_into_trips(points: Points) -> Trips:
    """Takes over the points' columns, and sorts them in place."""
    trip, seconds, notes = points.trip, points.seconds, points.notes
    trip_ids = pd.Series([1], dtype="Int64") if points.trip_ids is None else points.trip_ids
    if points.trip_ids is None:
        notes.append("The points have no trip field, so they are read as one trip.")
    start = starts_by_owner(trip, len(trip_ids))
    if (counts := np.diff(start)).max() > MOST_POINTS_IN_A_TRIP:
        raise InputError(
            f"Trip {trip_ids[counts.argmax()]} has more than {MOST_POINTS_IN_A_TRIP:,} points. "
            "Choose a field that tells the trips apart with --trip-field."
        )
    if nameless := counts[(as_text(trip_ids) == "").to_numpy(bool)].sum():
        notes.append(f"{nameless:,} points have no trip id, so they are matched as one trip.")
    has_time = np.isfinite(seconds)
    is_timed = np.bincount(trip[has_time], minlength=len(trip_ids)) > 0
    is_invalid = np.isnan(points.lon) | (is_timed[trip] & ~has_time)
    if not is_timed.all():
        which = "Some trips have" if is_timed.any() else "The points have"
        notes.append(f"{which} no times, so their points are taken in the order of the rows.")

    order = _time_order(trip, seconds, start)
    table = points.carried.iloc[order[start[:-1]]].reset_index(drop=True)
    table.insert(0, "trip_id", trip_ids, allow_duplicates=True)
    table = table.loc[:, ~table.columns.duplicated()]
    role = np.where(is_invalid, np.int8(INVALID), np.int8(ORDINARY))
    lon, lat = points.lon, points.lat
    for column in (lon, lat, seconds, role):
        column[:] = column[order]
    if (is_clockless := _lacks_a_clock(start, lon, lat, seconds)).any():
        seconds[is_clockless.repeat(counts)] = np.nan
        notes.append(
            f"The times of {is_clockless.sum():,} of {len(counts):,} trips stand still while the "
            "vehicle moves, as dates without a clock do. They were used only to order the points."
        )
    source_id = pd.Series(points.source_id.array.take(order), copy=False)
    return Trips(table, start, lon, lat, seconds, role, source_id, tuple(notes))


def _lacks_a_clock(start: Array, lon: Array, lat: Array, seconds: Array) -> Array:
    """By trip. A shapefile's date field drops the clock, and every step would seem impossible."""
    step_s = np.append(np.diff(seconds), np.nan)
    step_s[start[1:] - 1] = np.nan
    ticks = np.logical_or.reduceat((step_s > 0) & (step_s < _HOUR_S), start[:-1])
    tied = np.flatnonzero((step_s == 0) & ~ticks.repeat(np.diff(start)))
    moved = np.nan_to_num(np.hypot(lon[tied + 1] - lon[tied], lat[tied + 1] - lat[tied]))
    trip = np.searchsorted(start, tied, "right") - 1
    return np.asarray(np.bincount(trip, moved, len(ticks)) > _A_FEW_BLOCKS_DEGREES)


def _time_order(trip: Array, seconds: Array, start: Array) -> Array:
    """Stable, so fixes that share a time keep the order of their rows."""
    order = np.argsort(trip, kind="stable")
    by_trip = seconds[order]
    is_in_order = (by_trip[1:] >= by_trip[:-1]) | np.isnan(by_trip[1:])
    is_in_order[start[1:-1] - 1] = True
    return order if is_in_order.all() else np.lexsort((seconds, trip))
