"""Figures for each street, from the first matcher: traffic by direction, and GPS error."""

from __future__ import annotations

from typing import Any

import pandas as pd

from . import tables
from .store import Store, opened


def summarise(result: str, segment_ids: list[Any] | None = None) -> None:
    with opened(result) as store:
        if not are_in(store):
            segment_id = store.column_types("segments")["segment_id"]
            street = {"matcher": "TEXT", "segment_id": segment_id, "name": "TEXT"}
            traffic = {"forward": "INTEGER", "trips": "INTEGER", "median_speed_kmh": "REAL"}
            error = {"fixes": "INTEGER", "mean_error_m": "REAL"}
            store.create("street_traffic", {**street, **traffic}, "LINESTRING")
            store.create("street_error", {**street, **error}, "LINESTRING")
            for table in ("segments", "points", "street_traffic", "street_error"):
                store.index(table, "segment_id")
        update(store, **({} if segment_ids is None else {"segment_id": segment_ids}))


def are_in(store: Store) -> bool:
    return bool(store.column_types("street_traffic"))


def update(store: Store, **streets: Any) -> None:
    """Work out all the rows afresh, or those of `segment_id=[...]`."""
    matcher = tables.matchers(store)[0]
    columns = ["fid", "trip_id", "segment_id", "forward", "share", "speed_kmh"]
    passes = store.read("segments", columns, matcher=matcher, **streets)
    # The fullest pass along a street lends it its line.
    passes = passes.astype({"speed_kmh": float}).sort_values("share", ascending=False)
    traffic = passes.groupby(["segment_id", "forward"], as_index=False).agg(
        fid=("fid", "first"), trips=("trip_id", "nunique"), median_speed_kmh=("speed_kmh", "median")
    )
    fixes = store.read(
        "points", ["segment_id", "status", "distance_m"], matcher=matcher, **streets
    ).query("status == 'matched'")
    error = fixes.groupby("segment_id", as_index=False).agg(
        fixes=("distance_m", "size"), mean_error_m=("distance_m", "mean")
    )
    error = error.merge(passes.drop_duplicates("segment_id")[["segment_id", "fid"]])
    for table, rows in (("street_traffic", traffic), ("street_error", error)):
        store.replace(table, _with_lines(store, rows), **streets)


def _with_lines(store: Store, rows: pd.DataFrame) -> pd.DataFrame:
    columns = ["fid", "matcher", "name", "geometry"]
    return rows.merge(store.read("segments", columns, fid=rows["fid"].tolist()), on="fid")
