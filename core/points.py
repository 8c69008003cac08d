"""A layer or table of GPS points, as compact columns in the order of its rows."""

from __future__ import annotations

import functools
from array import array
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyproj
import shapely

from . import fields, files
from .compiled import Array
from .errors import InputError
from .ids import as_ids, as_numbers, as_text
from .plane import WGS84, crs_by_size, layer_crs, on_earth, transform
from .settings import Settings
from .text_tables import TextFormat
from .times import read_seconds
from .vehicles import separate_vehicles

_FIELDS_NAMED_IN_MESSAGES = 12
_KEPT_ROLES = ("trip", "vehicle", "time", "date", "source_id")


class Points(NamedTuple):
    trip: Array  # numbered in the order of their first rows
    lon: Array  # NaN where a point has no place
    lat: Array
    seconds: Array  # NaN where it has no time
    source_id: pd.Series
    carried: pd.DataFrame
    trip_ids: pd.Series | None  # by trip; None without a trip field
    notes: list[str]


def read_points(source: files.Source, settings: Settings) -> Points:
    pick = functools.partial(_used_fields, settings=settings)
    text_format = TextFormat(settings.encoding, settings.columns)
    pieces = files.pieces(source, "points", pick, settings.points_layer, text_format)
    positions, tables = _Positions(settings), []
    for piece in pieces:
        names = list(piece.columns)
        roles, carried = _roles(names, settings), _carried(names, settings)
        if len(piece):
            positions.add(piece, roles)
            kept = [roles[role] for role in _KEPT_ROLES if role in roles]
            table = pd.DataFrame(piece[list(dict.fromkeys([*kept, *carried]))])
            repeating = {roles.get("trip"), roles.get("vehicle"), *carried}
            repeating -= {roles.get("time"), roles.get("source_id")}
            tables.append(files.without_repeats(table, repeating))
    if not tables:
        raise InputError("The point layer has no features.")
    table = files.joined(tables)
    del tables, piece
    pa.default_memory_pool().release_unused()
    lon, lat = positions.on_earth()

    trip, trip_ids = np.zeros(len(table), np.int32), None
    if "trip" in roles:
        trip, ids = pd.factorize(table[roles["trip"]], use_na_sentinel=False)
        trip, trip_ids = trip.astype(np.int32), as_ids(pd.Series(ids))
    seconds = np.full(len(table), np.nan)
    if time_field := roles.get("time", roles.get("date") if settings.time_field is None else None):
        has_dates = roles.get("date", time_field) != time_field
        dates = table[roles["date"]] if has_dates else None
        seconds = read_seconds(table[time_field], dates, settings, trip)
    notes: list[str] = []
    if trip_ids is not None and roles.get("vehicle", roles["trip"]) != roles["trip"]:
        trip, trip_ids, notes = separate_vehicles(trip, trip_ids, table[roles["vehicle"]], seconds)
    source_id = table[roles["source_id"]] if "source_id" in roles else pd.Series(table.index)
    table = table[carried]
    pa.default_memory_pool().release_unused()
    return Points(trip, lon, lat, seconds, as_ids(source_id), table, trip_ids, notes)


def _roles(names: list[str], settings: Settings) -> dict[str, str]:
    found = {
        role: fields.choose(role, names, getattr(settings, f"{role}_field"), "points")
        for role in ("trip", "time", "date", "x", "y")
    }
    found["vehicle"] = fields.recognise("vehicle", names)
    found["source_id"] = fields.existing(names, settings.source_id_field, "points")
    # Loggers write unsigned degrees, with E or W and N or S in columns of their own.
    found["x_side"], found["y_side"] = fields.named(names, "ew"), fields.named(names, "ns")
    return {role: name for role, name in found.items() if name}


def _carried(names: list[str], settings: Settings) -> list[str]:
    found = (fields.existing(names, name, "points") for name in settings.carry)
    return list(dict.fromkeys(filter(None, found)))


def _used_fields(names: list[str], settings: Settings) -> list[str]:
    roles = _roles(names, settings)
    # With no position recognised, the first names are kept for the message that lists them.
    others = [] if {"x", "y"} <= roles.keys() else names[:_FIELDS_NAMED_IN_MESSAGES]
    return list(dict.fromkeys([*roles.values(), *_carried(names, settings), *others]))


class _Positions:
    """Gathers the coordinates of one piece after another."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # These grow in place, where joining pieces would need twice the memory.
        self._x, self._y = array("d"), array("d")
        self._crs: pyproj.CRS | None = None
        self._are_fields = False
        self._if_none = ""  # what to say if no point has coordinates

    def add(self, piece: pd.DataFrame, roles: dict[str, str]) -> None:
        geometry, settings = files.geometry_of(piece), self._settings
        if geometry is not None and not (settings.x_field and settings.y_field):
            self._crs = geometry.crs
            x, y = _coordinates(geometry.to_numpy())
            kinds = ", ".join(geometry[:1000].geom_type.dropna().unique()) or "empty"
            advice = " If it is a track, save it as GPX, or use QGIS's 'Extract vertices'." * (
                "Line" in kinds
            )
            problem = f"The GPS layer must hold points, but its features are: {kinds}.{advice}"
        elif "x" in roles and "y" in roles:
            self._are_fields = True
            x, y = _signed(piece, roles, "x"), _signed(piece, roles, "y")
            problem = (
                f"The fields '{roles['x']}' and '{roles['y']}' hold no coordinates as numbers; "
                f"the first point has '{piece[roles['x']].iloc[0]}', '{piece[roles['y']].iloc[0]}'."
            )
        else:
            raise InputError(
                "The points have no geometry, and no longitude and latitude among their fields "
                f"({', '.join(map(str, piece.columns))}). Name them with --x-field and --y-field."
            )
        self._if_none = self._if_none or problem
        self._x.frombytes(x.tobytes())
        self._y.frombytes(y.tobytes())

    def on_earth(self) -> tuple[Array, Array]:
        x, y = np.frombuffer(self._x), np.frombuffer(self._y)
        if not (np.isfinite(x) & np.isfinite(y)).any():
            raise InputError(self._if_none)
        own = crs_by_size(x, y) if self._are_fields else self._crs
        crs = layer_crs(own, self._settings.points_crs, "points")
        lon, lat = transform(x, y, crs, WGS84)
        is_placed = on_earth(lon, lat)
        if not is_placed.any():
            swapped = crs.is_geographic and on_earth(lat, lon).any()
            cause = "Longitude and latitude seem to be swapped." if swapped else "Check their CRS."
            raise InputError(f"No point has a place on Earth in the CRS '{crs.name}'. {cause}")
        # Receivers with no fix write 0, 0.
        is_placed &= (x != 0) | (y != 0)
        is_placed &= (lon < -1e-7) | (lon > 1e-7) | (lat < -1e-7) | (lat > 1e-7)
        lon[~is_placed] = lat[~is_placed] = np.nan
        return lon, lat


def _signed(piece: pd.DataFrame, roles: dict[str, str], axis: str) -> Array:
    values = as_numbers(piece[roles[axis]]).to_numpy()
    if side := roles.get(f"{axis}_side"):
        is_negative = as_text(piece[side]).str.upper().isin(["W", "S"]).to_numpy()
        values = np.where(is_negative, -np.abs(values), values)
    return np.asarray(values)


def _coordinates(points: Array) -> tuple[Array, Array]:
    """NaN for a feature that is no point."""
    is_multi = shapely.get_type_id(points) == shapely.GeometryType.MULTIPOINT
    if is_multi.any():
        if (shapely.get_num_geometries(points[is_multi]) > 1).any():
            raise InputError(
                "Some GPS features hold several points each. "
                "Split them first, with QGIS's 'Multipart to singleparts'."
            )
        points = shapely.get_geometry(points, 0)
    points = np.where(shapely.is_empty(points), np.array(None), points)
    return shapely.get_x(points), shapely.get_y(points)
