"""Store a trip's corrections and verified route, and match that trip again."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from .. import job
from ..errors import InputError
from ..settings import Settings
from . import disagreements, tables
from .store import Store, opened

Rows = list[dict[str, Any]]
_STREET_SETTINGS = [
    "streets_layer",
    "streets_crs",
    "segment_id_field",
    "oneway_field",
    "oneway_codes",
    "encoding",
]
_MATCHER_SETTINGS = ("matcher", "model", "costs", "device")
_SAME_PLACE_DEGREES = 1e-7


def settings_of(info: dict[str, Any], for_streets: Settings | None) -> Settings:
    """The settings that made a result, with another way to read the streets if one is given."""
    made_with = Settings(**info["settings"])
    return replace(made_with, **{n: getattr(for_streets or made_with, n) for n in _STREET_SETTINGS})


def apply(
    store: Store, streets: str, settings: Settings, trip_id: Any, corrections: Rows, verified: Rows
) -> list[Any]:
    """Make these the trip's only edits, and return the streets of its old and new routes.

    If its matching is refused, nothing has been changed.
    """
    known = pd.DataFrame(verified, columns=tables.ROUTE_COLUMNS).assign(trip_id=trip_id)
    reference = known if verified else store.read("reference_routes", trip_id=trip_id)
    # The trip is matched under a stand-in id, as its own may be null.
    fresh = job.match_in_memory(
        streets,
        _fixes(store, trip_id),
        _for_stored_fixes(settings),
        reference=reference.assign(trip_id=1) if len(reference) else None,
        corrections=[_for_matcher(correction) for correction in corrections],
    )
    if not fresh.routes.crs.equals(store.crs, ignore_axis_order=True):
        raise InputError(
            "These are not the streets that the result was matched on: the CRS differs."
        )

    old_route = store.read("routes", trip_id=trip_id)
    old_streets = store.read("segments", ["segment_id"], trip_id=trip_id)["segment_id"].tolist()
    carried = old_route.iloc[0].drop([*fresh.routes.columns, "fid"], errors="ignore").to_dict()
    for table in tables.RESULT_LAYERS:
        rows = getattr(fresh, table).assign(trip_id=trip_id)
        store.replace(table, rows.assign(**carried) if table == "routes" else rows, trip_id=trip_id)
    marks = pd.DataFrame(corrections, columns=["kind", "source_id", "x", "y"]).assign(
        trip_id=trip_id
    )
    marks["geometry"] = shapely.points(marks[["x", "y"]].to_numpy(float))
    store.replace("corrections", marks, trip_id=trip_id)
    store.replace("verified_routes", known, trip_id=trip_id)
    disagreements.update(store, [trip_id])
    return list({*old_streets, *fresh.segments["segment_id"].tolist()})


def carry_over(previous: str, store: Store, streets: str, settings: Settings) -> list[str]:
    """Apply an earlier result's edits wherever they still fit. Returns notes for the user."""
    left: list[str] = []
    with opened(previous) as old:
        edited = old.run(
            "SELECT trip_id FROM corrections UNION SELECT trip_id FROM verified_routes"
        )
        for (trip_id,) in edited.fetchall():
            try:
                _carry_trip(old, store, streets, settings, trip_id)
            except InputError as error:
                left.append(f"Trip {trip_id}: {error}")
    if not left:
        return []
    trips = "one trip" if len(left) == 1 else f"{len(left):,} trips"
    return [f"The edits of {trips} do not fit, and stay in the previous result only. {left[0]}"]


def _carry_trip(old: Store, store: Store, streets: str, settings: Settings, trip_id: Any) -> None:
    before, after = (
        _fixes(each, trip_id).to_crs(4326).set_index("source_id") for each in (old, store)
    )
    marks = old.read("corrections", trip_id=trip_id)
    # Feature ids shift when a layer is edited, and another data set may reuse a trip's id.
    if not len(marks) and not _same_fixes(before, after, before.index[before.is_valid][0]):
        raise InputError("it is not among these points.")
    places = gpd.GeoSeries(marks["geometry"], crs=old.crs).to_crs(store.crs)
    corrections = []
    for kind, source_id, place in zip(marks["kind"], marks["source_id"], places, strict=True):
        same = _same_fixes(before, after, source_id)
        if not same:
            raise InputError("a corrected fix is not among these points.")
        source_id = source_id if source_id in same else same[0]
        corrections.append({"kind": kind, "source_id": source_id, "x": place.x, "y": place.y})
    verified = old.read("verified_routes", tables.ROUTE_COLUMNS, trip_id=trip_id).to_dict("records")
    apply(store, streets, settings, trip_id, corrections, verified)


def _same_fixes(before: gpd.GeoDataFrame, after: gpd.GeoDataFrame, source_id: Any) -> list[Any]:
    """The ids, in the new points, of the fixes that lie where this one of the old points does."""
    fix = before.geometry[[source_id]].iloc[0]
    return list(after.index[shapely.dwithin(after.geometry.to_numpy(), fix, _SAME_PLACE_DEGREES)])


def _fixes(store: Store, trip_id: Any) -> gpd.GeoDataFrame:
    """The trip's input, which the result holds whole, so the original layer is not needed."""
    columns = ["matcher", "source_id", "time", "fix_x", "fix_y"]
    rows = store.read("points", columns, trip_id=trip_id)
    rows = rows[rows["matcher"].isin(rows["matcher"][:1])].reset_index(drop=True)
    xy = rows[["fix_x", "fix_y"]].to_numpy(float)
    places = np.where(np.isfinite(xy).all(axis=1), shapely.points(xy), None)
    table = rows[["source_id", "time"]].infer_objects().assign(trip_id=1)
    table["time"] = pd.to_datetime(table["time"], utc=True, format="ISO8601")
    table = table if table["time"].notna().any() else table.drop(columns="time")
    return gpd.GeoDataFrame(table, geometry=places, crs=store.crs)


def _for_stored_fixes(settings: Settings) -> Settings:
    kept = {name: getattr(settings, name) for name in (*_STREET_SETTINGS, *_MATCHER_SETTINGS)}
    return Settings(source_id_field="source_id", threads=settings.threads, **kept)


def _for_matcher(correction: dict[str, Any]) -> dict[str, Any]:
    after = {"after": correction["source_id"]} if correction["kind"] == "via" else {}
    return {**correction, **after, "trip_id": 1}
