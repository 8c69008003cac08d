"""The plane in which all matching happens.

It is Mercator's, scaled to metres at the streets' centre. Being conformal, it needs only one
factor at each place to give true metres, however wide the street layer is.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyproj

from .compiled import Array
from .errors import InputError

WGS84 = pyproj.CRS.from_epsg(4326)
_RADIUS_M = 6378137.0
_ECCENTRICITY = 0.0818191908426
_MAX_LATITUDE = 89.0


class Plane(NamedTuple):
    lon: float
    lat: float

    def project(self, lon: Array, lat: Array) -> tuple[Array, Array, Array]:
        """x, y, and the metres in one unit at each place."""
        northing, radius = _mercator(lat)
        centre_northing, centre_radius = _mercator(np.array(self.lat))
        east = np.radians((lon - self.lon + 180.0) % 360.0 - 180.0)
        return (
            centre_radius * east,
            centre_radius * (northing - centre_northing),
            radius / centre_radius,
        )

    def unproject(self, x: Array, y: Array) -> tuple[Array, Array]:
        centre_northing, centre_radius = _mercator(np.array(self.lat))
        northing = y / centre_radius + centre_northing
        sine = np.tanh(northing)
        for _ in range(5):
            sine = np.tanh(northing + _ECCENTRICITY * np.arctanh(_ECCENTRICITY * sine))
        lon = (self.lon + np.degrees(x / centre_radius) + 180.0) % 360.0 - 180.0
        return lon, np.degrees(np.arcsin(sine))


def _mercator(lat: Array) -> tuple[Array, Array]:
    """Isometric latitude, and the radius of the parallel in metres."""
    sine = np.sin(np.radians(np.clip(lat, -_MAX_LATITUDE, _MAX_LATITUDE)))
    northing = np.arctanh(sine) - _ECCENTRICITY * np.arctanh(_ECCENTRICITY * sine)
    return northing, _RADIUS_M * np.sqrt((1 - sine**2) / (1 - (_ECCENTRICITY * sine) ** 2))


def centred_on(lon: Array, lat: Array) -> Plane:
    """Rounded, so that the same streets in another CRS get the same plane."""
    return Plane(*(round(float(np.quantile(v, 0.5, method="lower")), 1) for v in (lon, lat)))


def transform(x: Array, y: Array, source: pyproj.CRS, target: pyproj.CRS) -> tuple[Array, Array]:
    if source == target:
        return x, y
    try:
        transformer = pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            f"Coordinates in '{source.name}' cannot be converted to '{target.name}'. "
            "Give the layer a CRS that is tied to the Earth."
        ) from error
    # pyproj reads an array of one as a scalar, which numpy deprecates.
    xs, ys = (values.tolist() if len(values) == 1 else values for values in (x, y))
    new_x, new_y = transformer.transform(xs, ys)
    return np.asarray(new_x), np.asarray(new_y)


def on_earth(lon: Array, lat: Array) -> Array:
    return np.asarray((lon >= -360) & (lon <= 360) & (lat >= -90) & (lat <= 90))


def crs_by_size(x: Array, y: Array) -> pyproj.CRS | None:
    """A text table names no CRS, but numbers this small are degrees."""
    x, y = (values[:: len(x) // 100_000 + 1] for values in (x, y))
    is_small = (np.abs(x) <= 360) & (np.abs(y) <= 180)
    is_unknown = ~np.isfinite(x) | ~np.isfinite(y) | ((x == 0) & (y == 0))
    return WGS84 if (is_small & ~is_unknown).sum() >= (~is_small & ~is_unknown).sum() else None


def layer_crs(own: pyproj.CRS | None, chosen: str | None, layer: str) -> pyproj.CRS:
    """The CRS that the user chose for the streets or points, or else the layer's own."""
    if chosen:
        try:
            return pyproj.CRS.from_user_input(chosen)
        except pyproj.exceptions.CRSError as error:
            raise InputError(f"'{chosen}' is not a known CRS. Write it as EPSG:2263.") from error
    if own is None or own.name.lower().startswith("undefined"):
        raise InputError(
            f"The {layer} have no coordinate reference system (CRS). "
            f"Set one on the layer, or give it with --{layer}-crs."
        )
    return own
