"""A user's corrections: ignore a fix, pin it to a street, or pass a via point after it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .compiled import Array
from .errors import InputError
from .ids import as_text
from .matching.nearby import SEARCH_RADIUS_M
from .overlap import is_near_a_street
from .plane import WGS84, transform
from .ragged import owners_of
from .streets.network import Network
from .trips import IGNORED, INVALID, PINNED, VIA, Fixes, Trips

_ROLES = {"ignore": IGNORED, "pin": PINNED, "via": VIA}


class Corrections(NamedTuple):
    fix: Array
    role: Array
    xy: Array

    def apply(self, fixes: Fixes, first_fix: int) -> tuple[Fixes, Array]:
        """A batch's fixes as corrected, and their places with the pins left out."""
        inside = (self.fix >= first_fix) & (self.fix < first_fix + len(fixes.role))
        if not inside.any():
            return fixes, fixes.xy
        fix, role, xy = self.fix[inside] - first_fix, self.role[inside], self.xy[inside]
        is_via = role == VIA
        pinned_xy, roles = fixes.xy.copy(), fixes.role.copy()
        pinned_xy[fix[role == PINNED]] = xy[role == PINNED]
        roles[fix[~is_via]] = role[~is_via]

        after = fix[is_via]
        trip = owners_of(fixes.trip_start)[after]
        following = np.minimum(after + 1, fixes.trip_start[trip + 1] - 1)
        halfway = (
            fixes.seconds[after] + np.fmax(fixes.seconds[following], fixes.seconds[after])
        ) / 2
        corrected = Fixes(
            fixes.trip_start + np.searchsorted(np.sort(after), fixes.trip_start),
            np.insert(pinned_xy, after + 1, xy[is_via], axis=0),
            np.insert(fixes.scale, after + 1, fixes.scale[after]),
            np.insert(fixes.seconds, after + 1, halfway),
            np.insert(roles, after + 1, VIA),
        )
        return corrected, np.insert(fixes.xy, after + 1, xy[is_via], axis=0)


def locate(
    corrections: Sequence[Mapping[str, Any]], network: Network, trips: Trips
) -> tuple[Corrections, int]:
    """The corrections whose fixes are among these trips, and how many are not."""
    found = []
    trip_of = (
        {key: trip for trip, key in enumerate(as_text(trips.table["trip_id"]))}
        if corrections
        else {}
    )
    for correction in corrections:
        role = _ROLES[correction["kind"]]
        named = [correction["trip_id"], correction["after" if role == VIA else "source_id"]]
        trip_id, source_id = (as_text(pd.Series([value])).iloc[0] for value in named)
        if trip_id in trip_of:
            rows = trips.fixes_of(slice(trip_of[trip_id], trip_of[trip_id] + 1))
            is_named = (as_text(trips.source_id.iloc[rows]) == source_id).to_numpy(bool)
            for fix in np.flatnonzero(is_named & (trips.role[rows] != INVALID))[:1]:
                place = [np.nan] * 2 if role == IGNORED else [correction["x"], correction["y"]]
                found.append((rows.start + fix, role, *place))
    fix, roles, x, y = np.array(found, float).reshape(-1, 4).T
    lon, lat = transform(x, y, network.crs, WGS84) if found else (x, y)
    if not is_near_a_street(network, lon, lat)[roles != IGNORED].all():
        raise InputError(f"A pin or via point must be within {SEARCH_RADIUS_M:.0f} m of a street.")
    xy = np.column_stack(network.plane.project(lon, lat)[:2])
    located = Corrections(fix.astype(np.int64), roles.astype(np.int8), xy)
    return located, len(corrections) - len(found)
