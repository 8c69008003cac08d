"""The drivable rows of a street layer, with the same columns whatever the layer calls them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyproj
import shapely

from .. import fields, files
from ..compiled import Array
from ..errors import InputError
from ..ids import as_ids, as_numbers, as_text
from ..limits import LONGEST_STREET_STEP_KM
from ..plane import WGS84, layer_crs, on_earth, transform
from ..settings import Settings
from ..street_fields import street_fields
from . import lion
from .oneway import read_directions

DEFAULT_SPEED_KMH = 40.0
_KMH_IN_MPH = 1.609344
_LINE_TYPES = (shapely.GeometryType.LINESTRING, shapely.GeometryType.MULTILINESTRING)
_CLASS_SPEED_KMH = {
    **{"motorway": 100, "trunk": 80, "primary": 60, "secondary": 55, "tertiary": 48},
    **{"motorway_link": 60, "trunk_link": 55, "primary_link": 45, "secondary_link": 45},
    **{"unclassified": 38, "residential": 35, "living_street": 22, "service": 20, "track": 15},
}
_CLASSES_WITHOUT_CARS = (
    *("footway", "path", "steps", "cycleway", "bridleway", "corridor", "platform"),
    *("proposed", "elevator"),
)


@dataclass(frozen=True)
class StreetRows:
    table: pd.DataFrame  # segment_id, name, direction, speed_kmh; nodes and levels if given
    lines: Array  # shapely geometries
    crs: pyproj.CRS
    report: dict[str, Any]


def drivable_rows(frame: pd.DataFrame, settings: Settings) -> StreetRows:
    geometry = files.geometry_of(frame)
    if frame.empty:
        raise InputError("The street layer has no features.")
    if geometry is None:
        raise InputError("The streets must be a layer of lines, but this table has no geometry.")
    lines = geometry.to_numpy()
    is_line = np.isin(shapely.get_type_id(lines), _LINE_TYPES)
    if not is_line.any():
        kinds = ", ".join(geometry.geom_type.dropna().unique()) or "empty"
        raise InputError(f"The streets must be lines, but this layer's features are: {kinds}.")
    crs = layer_crs(geometry.crs, settings.streets_crs, "streets")

    names = [name for name in frame.columns if name != geometry.name]
    roles = street_fields(names, settings)
    is_lion = fields.is_lion(names)
    rows = pd.DataFrame({role: frame[name] for role, name in roles.items()}, index=frame.index)
    if "segment_id" not in rows:
        rows["segment_id"] = frame.index
    reading = "no one-way field: every street is two-way"
    rows["direction"] = "both"
    if "oneway" in rows:
        rows["direction"], reading = read_directions(
            rows["oneway"].where(is_line), roles["oneway"], settings.oneway_codes, is_lion
        )

    for_cars = (rows["direction"] != "closed").to_numpy(bool)
    if is_lion:
        for_cars = for_cars & lion.is_drivable(rows)
    if "road_class" in rows:
        for_cars = for_cars & ~as_text(rows["road_class"]).isin(_CLASSES_WITHOUT_CARS).to_numpy()
    keep = is_line & (shapely.length(lines) > 0)
    dropped = {"empty or not a line": (~keep).sum(), "not for cars": (keep & ~for_cars).sum()}
    keep &= for_cars
    if not keep.any():
        raise InputError("None of the streets can be driven: all are empty or closed to cars.")
    rows, lines = rows[keep], lines[keep]
    keep = ~_is_wild(lines, crs)
    dropped["with a wild vertex"] = (~keep).sum()
    rows, lines = rows[keep], lines[keep]
    if is_lion:
        keep = lion.is_kept_repeat(rows, lines)
        dropped["repeated"] = (~keep).sum()
        rows, lines = rows[keep], lines[keep]

    rows = rows.assign(
        segment_id=as_ids(rows["segment_id"]),
        name=as_text(rows["name"]).replace("", None) if "name" in rows else None,
        speed_kmh=_speeds_kmh(rows, is_lion),
        road_class=next((as_text(rows[n]) for n in ("road_class", "rwtype") if n in rows), ""),
    )
    report = {
        "kind": "LION" if is_lion else "lines",
        "rows": len(frame),
        "used": len(rows),
        "dropped": {reason: int(count) for reason, count in dropped.items() if count},
        "oneway": reading,
    }
    return StreetRows(rows.reset_index(drop=True), lines, crs, report)


def _is_wild(lines: Array, crs: pyproj.CRS) -> Array:
    """Whether a line has a vertex off the Earth, or far from the one before it."""

    def is_a_leap(x: Array, y: Array) -> Array:
        lon, lat = transform(x, y, crs, WGS84)
        lon = np.where(on_earth(lon, lat), lon, np.nan)
        step_m = pyproj.Geod(ellps="WGS84").inv(lon[:-1], lat[:-1], lon[1:], lat[1:])[2]
        return np.asarray(~(step_m <= 1000 * LONGEST_STREET_STEP_KM))

    corners = shapely.bounds(lines).reshape(-1, 2)
    # The last place comes twice each time, as pyproj would read an array of one as a scalar.
    if not is_a_leap(*np.array([corners.min(0), corners.max(0), corners.max(0)]).T).any():
        return np.zeros(len(lines), bool)
    is_wild = is_a_leap(*np.vstack([corners, corners[-1:]]).T)[::2]
    if is_wild.any():
        suspects = np.flatnonzero(is_wild)
        parts, line = shapely.get_parts(lines[suspects], return_index=True)
        xy, part = shapely.get_coordinates(parts, return_index=True)
        leaps = is_a_leap(*np.vstack([xy, xy[-1:]]).T)[:-1] & (np.diff(part) == 0)
        is_wild[suspects] = np.bincount(line[part[1:]], leaps, len(suspects)) > 0
    if is_wild.mean() > 0.5:
        x, y = corners[2 * is_wild.argmax()]
        raise InputError(
            f"In their CRS ({crs.name}), most streets are off the Earth or have vertices over "
            f"{LONGEST_STREET_STEP_KM} km apart, as at {x:g}, {y:g}. "
            "Set the right CRS on the layer, or give it with --streets-crs."
        )
    return is_wild


def _speeds_kmh(rows: pd.DataFrame, is_lion: bool) -> pd.Series:
    """The posted speed, or else the usual one for the road's class."""
    speed = pd.Series(np.nan, index=rows.index)
    for role, factor in (("speed_kmh", 1.0), ("speed_mph", _KMH_IN_MPH)):
        if role in rows:
            code, distinct = pd.factorize(as_text(rows[role]))
            text = pd.Series(distinct).str.lower()
            number = as_numbers(text.str.replace(r"\s*(mph|km/?h)$", "", regex=True))
            number = number * np.where(text.str.endswith("mph"), _KMH_IN_MPH, factor)
            speed = speed.where(speed.notna(), number.where(number > 0).to_numpy()[code])
    if "road_class" in rows:
        speed = speed.fillna(as_text(rows["road_class"]).map(_CLASS_SPEED_KMH).astype(float))
    default = lion.DEFAULT_SPEED_MPH * _KMH_IN_MPH if is_lion else DEFAULT_SPEED_KMH
    return speed.fillna(default).round().clip(5, 130)
