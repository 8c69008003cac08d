"""Refuse points that are nowhere near the streets, and say what is probably wrong."""

from __future__ import annotations

import numpy as np
import pyproj

from .compiled import Array
from .errors import InputError
from .matching.anchors import ANCHOR
from .matching.nearby import SEARCH_RADIUS_M, nearest_street_m
from .streets.network import Network
from .trips import INVALID, Trips

_SAMPLE = 1000
_CHUNK = 200_000


def is_near_a_street(network: Network, lon: Array, lat: Array) -> Array:
    is_near = np.isfinite(lon + lat)
    places = np.zeros(is_near.sum(), ANCHOR)
    places["x"], places["y"], places["scale"] = network.plane.project(lon[is_near], lat[is_near])
    is_near[is_near] = np.isfinite(nearest_street_m(network.shapes, places))
    return np.asarray(is_near)


def require_overlap(network: Network, trips: Trips) -> None:
    valid = np.flatnonzero(trips.role != INVALID)
    if not len(valid):
        raise InputError("No point has both a position and a time.")
    sample = valid[:: len(valid) // _SAMPLE + 1]
    for rows in (sample, *np.array_split(valid, len(valid) // _CHUNK + 1)):
        if is_near_a_street(network, trips.lon[rows], trips.lat[rows]).any():
            return
    lon, lat = trips.lon[sample], trips.lat[sample]
    problem = f"No point is within {SEARCH_RADIUS_M:.0f} m of a street."
    if is_near_a_street(network, lat, lon).any():
        raise InputError(f"{problem} Longitude and latitude are swapped in one of the layers.")
    centre = float(np.median(lon)), float(np.median(lat))
    apart_km = pyproj.Geod(ellps="WGS84").inv(*centre, *network.plane)[2] / 1000
    raise InputError(
        f"{problem} The layers do not overlap: the points lie around longitude {centre[0]:.2f}, "
        f"latitude {centre[1]:.2f}, about {apart_km:,.0f} km from the middle of the streets. "
        "Check that these are the right layers, and that each has the right CRS."
    )
