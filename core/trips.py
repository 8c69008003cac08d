"""GPS points as trips: grouped, in time order, in flat columns."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyproj
import shapely

from . import fields, files
from .compiled import Array
from .errors import InputError
from .ids import as_ids, as_numbers, as_text
from .plane import WGS84, Plane, layer_crs, on_earth, transform
from .ragged import starts_by_owner
from .settings import Settings
from .times import read_seconds

# What is known of a fix before matching. A via point is no input row, and gives no output row.
ORDINARY, INVALID, IGNORED, PINNED, VIA = range(5)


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
    return group_into_trips(read_points(source, settings), settings)


def read_points(source: files.Source, settings: Settings) -> pd.DataFrame:
    pick = functools.partial(_used_fields, settings=settings)
    return files.read(source, "points", pick, settings.points_layer)


def group_into_trips(frame: pd.DataFrame, settings: Settings) -> Trips:
    roles = _roles(list(frame.columns), settings)
    if frame.empty:
        raise InputError("The point layer has no features.")
    lon, lat = _positions(frame, roles, settings)
    nowhere = ~on_earth(lon, lat)
    notes = []

    if "trip" in roles:
        trip, trip_ids = pd.factorize(frame[roles["trip"]], use_na_sentinel=False)
    else:
        trip, trip_ids = np.zeros(len(frame), np.int64), np.array([1])
        notes.append("The points have no trip field, so they are read as one trip.")
    seconds = np.full(len(frame), np.nan)
    if time_field := roles.get("time", roles.get("date") if settings.time_field is None else None):
        dates = frame[roles["date"]] if "date" in roles else None
        seconds = read_seconds(frame[time_field], dates, settings)
    has_time = np.isfinite(seconds)
    is_timed_trip = np.bincount(trip, has_time) > 0
    invalid = nowhere | (is_timed_trip[trip] & ~has_time)
    if not is_timed_trip.all():
        which = "Some trips have" if is_timed_trip.any() else "The points have"
        notes.append(f"{which} no times, so their points are taken in the order of the rows.")

    order = _time_order(trip, seconds)
    start = starts_by_owner(trip, len(trip_ids))
    table = pd.DataFrame({"trip_id": as_ids(pd.Series(trip_ids))})
    for name in _carried(list(frame.columns), settings):
        table[name] = frame[name].iloc[order[start[:-1]]].reset_index(drop=True)
    source_id = frame[roles["source_id"]] if "source_id" in roles else pd.Series(frame.index)
    return Trips(
        table,
        start,
        np.where(nowhere, np.nan, lon)[order],
        np.where(nowhere, np.nan, lat)[order],
        seconds[order],
        np.where(invalid, INVALID, ORDINARY).astype(np.int8)[order],
        as_ids(source_id).iloc[order].reset_index(drop=True),
        tuple(notes),
    )


def _time_order(trip: Array, seconds: Array) -> Array:
    """Stable, so fixes that share a time keep the order of their rows."""
    trip_step = np.diff(trip)
    if ((trip_step > 0) | ((trip_step == 0) & (np.diff(seconds) >= 0))).all():
        return np.arange(len(trip))
    return np.lexsort((seconds, trip))


def _roles(names: list[str], settings: Settings) -> dict[str, str]:
    found = {
        role: fields.choose(role, names, getattr(settings, f"{role}_field"), "points")
        for role in ("trip", "time", "date", "x", "y")
    }
    found["source_id"] = fields.existing(names, settings.source_id_field, "points")
    return {role: name for role, name in found.items() if name}


def _carried(names: list[str], settings: Settings) -> list[str]:
    return list(filter(None, (fields.existing(names, name, "points") for name in settings.carry)))


def _hemispheres(names: list[str]) -> list[str | None]:
    """Loggers write unsigned degrees, with E or W and N or S in columns of their own."""
    return [fields.named(names, "ew"), fields.named(names, "ns")]


def _used_fields(names: list[str], settings: Settings) -> list[str]:
    used = [*_roles(names, settings).values(), *_carried(names, settings), *_hemispheres(names)]
    # With nothing recognised, every name is kept for the message that lists them.
    has_position = {"x", "y"} <= _roles(names, settings).keys()
    return list(dict.fromkeys(filter(None, used if has_position else [*used, *names[:12]])))


def _positions(
    frame: pd.DataFrame, roles: dict[str, str], settings: Settings
) -> tuple[Array, Array]:
    geometry = files.geometry_of(frame)
    crs: pyproj.CRS | None
    if geometry is not None and not (settings.x_field and settings.y_field):
        x, y = _coordinates(geometry.to_numpy(), list(geometry.iloc[:1000].geom_type.dropna()))
        crs = geometry.crs
    elif "x" in roles and "y" in roles:
        x, y = (as_numbers(frame[roles[axis]]).to_numpy(copy=True) for axis in "xy")
        if not (np.isfinite(x) & np.isfinite(y)).any():
            raise InputError(
                f"The fields '{roles['x']}' and '{roles['y']}' hold no coordinates as numbers; "
                f"the first point has '{frame[roles['x']].iloc[0]}', '{frame[roles['y']].iloc[0]}'."
            )
        for values, name in zip((x, y), _hemispheres(list(frame.columns)), strict=True):
            if name:
                is_negative = as_text(frame[name]).str.upper().isin(["W", "S"]).to_numpy()
                values[is_negative] = -np.abs(values[is_negative])
        in_degrees = np.nanmedian(np.abs(x)) <= 360 and np.nanmedian(np.abs(y)) <= 180
        crs = WGS84 if in_degrees else None
    else:
        raise InputError(
            "The points have no geometry, and no longitude and latitude among their fields "
            f"({', '.join(map(str, frame.columns))}). Add a header row if it is missing, or name "
            "the fields with --x-field and --y-field."
        )
    crs = layer_crs(crs, settings.points_crs, "points")
    lon, lat = transform(x, y, crs, WGS84)
    if not on_earth(lon, lat).any():
        swapped = crs.is_geographic and on_earth(lat, lon).any()
        cause = "Longitude and latitude seem to be swapped." if swapped else "Check their CRS."
        raise InputError(f"No point has a place on Earth in the CRS '{crs.name}'. {cause}")
    # Receivers with no fix write 0, 0.
    is_null_island = ((x == 0) & (y == 0)) | (np.abs(lon) + np.abs(lat) < 1e-7)
    return np.where(is_null_island, np.nan, lon), lat


def _coordinates(points: Array, kinds: list[str]) -> tuple[Array, Array]:
    kind = shapely.get_type_id(points)
    is_multi = kind == shapely.GeometryType.MULTIPOINT
    if not (is_multi | (kind == shapely.GeometryType.POINT)).any():
        found = ", ".join(sorted(set(kinds))) or "empty"
        raise InputError(f"The GPS layer must hold points, but its features are: {found}.")
    if is_multi.any():
        if (shapely.get_num_geometries(points[is_multi]) > 1).any():
            raise InputError(
                "Some GPS features hold several points each. "
                "Split them first, with QGIS's 'Multipart to singleparts'."
            )
        points = shapely.get_geometry(points, 0)
    points = np.where(shapely.is_empty(points), np.array(None), points)
    return shapely.get_x(points), shapely.get_y(points)
