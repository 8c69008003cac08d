"""A batch's routes as rows of the result's four layers."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from . import wkb
from .compiled import Array
from .matching.anchors import BREAK_REASONS
from .matching.route import STATUSES, Routes
from .metrics import METRICS
from .plane import WGS84, transform
from .ragged import owners_of, spans, starts_by_owner, starts_of
from .result import GEOMETRY
from .streets.network import Network
from .trips import VIA, Fixes, Trips

_TAKEN_NAMES = {"fid", "geom", GEOMETRY}


class JobColumns:
    """The user's ids and names as Arrow arrays, converted once for a job."""

    def __init__(self, network: Network, trips: Trips) -> None:
        self.segment_id = _arrow(network.rows["segment_id"])
        self.name = _arrow(network.rows["name"])
        self.node = _arrow(network.node_labels)
        self.source_id = _arrow(trips.source_id)
        self.by_trip = {str(name): _field(column) for name, column in trips.table.items()}


class BatchLayers:
    """What the matchers of one batch share: its trips' ids and its raw fixes."""

    def __init__(
        self, network: Network, columns: JobColumns, trips: Trips, batch: slice, fixes: Fixes
    ) -> None:
        rows = trips.fixes_of(batch)
        self._network, self._columns = network, columns
        self._carried = {name: column[batch] for name, column in columns.by_trip.items()}
        self._trip_id = self._carried.pop("trip_id")
        self._source_id = columns.source_id[rows]
        self._is_input = fixes.role != VIA
        self._fix_trip = owners_of(fixes.trip_start)[self._is_input]
        self._seconds = trips.seconds[rows]
        x, y = transform(trips.lon[rows], trips.lat[rows], WGS84, network.crs)
        self._fix_xy = np.column_stack([x, y])

    def of(self, matcher: str, routes: Routes) -> dict[str, pa.Table]:
        driven = routes.driven()
        trip = routes.part_trip[routes.drawn.segments["part"][driven]]
        trip_start = starts_by_owner(trip, len(self._trip_id))
        return {
            "routes": self._routes(matcher, routes, driven, trip),
            "segments": self._segments(matcher, routes, driven, trip, trip_start),
            "points": self._points(matcher, routes, driven, trip, trip_start),
        }

    def metrics(
        self, matcher: str, scores: Array, is_accuracy: Array, other: str | None
    ) -> pa.Table:
        choice = np.where(np.isnan(scores[:, -1]), 2, is_accuracy)
        return pa.table(
            {
                **self._keys(matcher, np.arange(len(scores))),
                "kind": _words(("agreement", "accuracy", None), choice),
                "against": _words((other, "reference", None), choice),
                **{n: _numbers(scores[:, i]) for i, n in enumerate((*METRICS, "reference_m"))},
            }
        )

    def _keys(self, matcher: str, trip: Array) -> dict[str, pa.Array]:
        return {"trip_id": self._trip_id.take(trip), "matcher": pa.repeat(matcher, len(trip))}

    def _routes(self, matcher: str, routes: Routes, driven: Array, trip: Array) -> pa.Table:
        drawn, trips = routes.drawn, len(self._trip_id)
        segment_m = (drawn.segments["to_m"] - drawn.segments["from_m"])[driven]
        length_m = np.bincount(trip, segment_m, trips).astype(float)
        sure_m = np.bincount(trip, segment_m * drawn.segments["confidence"][driven], trips)
        fix_start = starts_by_owner(self._fix_trip, trips)
        start_s, end_s = (
            pick.reduceat(self._seconds, fix_start[:-1]) for pick in (np.fmin, np.fmax)
        )

        # A segment begins on the vertex that the one before it ends on.
        is_first = np.zeros(len(drawn.segments), bool)
        is_first[routes.part_start[:-1]] = True
        first_vertex = drawn.vertex_start[:-1] + ~is_first
        counts = drawn.vertex_start[1:] - first_vertex
        part_vertex = starts_of(counts)[routes.part_start]
        parts = np.flatnonzero(routes.part_travels)
        line_start = starts_by_owner(routes.part_trip[parts], trips)
        xy = drawn.layer_xy.take(spans(first_vertex, counts), axis=0)
        columns = {
            **self._keys(matcher, np.arange(trips)),
            "points": np.diff(fix_start),
            "length_m": length_m,
            "duration_s": _numbers(end_s - start_s),
            "confidence": _ratios(sure_m, length_m),
            "breaks": np.maximum(np.diff(line_start) - 1, 0),
            "start_time": _times(start_s),
            "end_time": _times(end_s),
        }
        for name, column in self._carried.items():
            while name.lower() in _TAKEN_NAMES | {taken.lower() for taken in columns}:
                name = f"source_{name}"
            columns[name] = column
        shape = wkb.multilines(xy, part_vertex[parts], part_vertex[parts + 1], line_start)
        return pa.table(columns | {GEOMETRY: shape})

    def _segments(
        self, matcher: str, routes: Routes, driven: Array, trip: Array, trip_start: Array
    ) -> pa.Table:
        drawn, columns = routes.drawn, self._columns
        segments = drawn.segments.take(driven)
        part, row = segments["part"], np.ascontiguousarray(segments["row"])
        length_m = segments["to_m"] - segments["from_m"]
        entry_s, exit_s = routes.entry_s[driven], routes.exit_s[driven]
        seq = np.arange(len(driven)) - trip_start[trip]
        follows_break = (driven == routes.part_start[part]) & (seq > 0)
        first, stop = drawn.vertex_start[driven], drawn.vertex_start[driven + 1]
        return pa.table(
            {
                **self._keys(matcher, trip),
                "part": routes.part_numbers()[part],
                "seq": seq,
                "segment_id": columns.segment_id.take(row),
                "forward": segments["forward"].astype(np.int32),
                "from_node": columns.node.take(np.ascontiguousarray(segments["from_label"])),
                "to_node": columns.node.take(np.ascontiguousarray(segments["to_label"])),
                "name": columns.name.take(row),
                "entry_time": _times(entry_s),
                "exit_time": _times(exit_s),
                "speed_kmh": _ratios(3.6 * length_m, np.round(exit_s - entry_s, 4)),
                "length_m": length_m,
                "share": np.minimum(length_m / self._network.row_length_m[row], 1.0).round(4),
                "confidence": segments["confidence"].astype(float).round(4),
                "break_reason": _words(BREAK_REASONS, routes.part_reason[part] * follows_break),
                GEOMETRY: wkb.lines(drawn.layer_xy, first, stop),
            }
        )

    def _points(
        self, matcher: str, routes: Routes, driven: Array, trip: Array, trip_start: Array
    ) -> pa.Table:
        segments, count = routes.drawn.segments, len(self._seconds)
        is_input = self._is_input[routes.matched]
        point = (np.cumsum(self._is_input) - 1)[routes.matched[is_input]]
        segment = routes.segment[is_input]
        is_unmatched = np.ones(count, bool)
        is_unmatched[point] = False

        def spread(values: Array) -> pa.Array:
            column = np.zeros(count, values.dtype)
            column[point] = values
            return pa.array(column, mask=is_unmatched | (column < 0))

        seq, before_m = np.full(len(segments), -1), np.full(len(segments), -np.inf)
        seq[driven] = np.arange(len(driven)) - trip_start[trip]
        total_m = np.append(0.0, np.cumsum((segments["to_m"] - segments["from_m"])[driven]))
        before_m[driven] = total_m[:-1] - total_m[trip_start[trip]]
        within_m = np.maximum(routes.along_m[is_input] - segments["from_m"][segment], 0.0)
        xy = self._fix_xy.copy()
        xy[point] = routes.layer_xy[is_input]
        return pa.table(
            {
                **self._keys(matcher, self._fix_trip),
                "source_id": self._source_id,
                "part": spread(routes.part_numbers()[segments["part"][segment]]),
                "time": _times(self._seconds),
                "status": _words(STATUSES, routes.status[self._is_input]),
                "segment_id": self._columns.segment_id.take(spread(segments["row"][segment])),
                "seq": spread(seq[segment]),
                "along_m": spread((before_m[segment] + within_m).round(2)),
                "distance_m": spread(routes.distance_m[is_input].round(2)),
                "confidence": spread(segments["confidence"][segment].astype(float).round(4)),
                "fix_x": _numbers(self._fix_xy[:, 0]),
                "fix_y": _numbers(self._fix_xy[:, 1]),
                GEOMETRY: wkb.points(xy),
            }
        )


def _field(values: pd.Series) -> pa.Array:
    """A carried field. What a GeoPackage has no type for, such as mixed values, becomes text."""
    with suppress(pa.ArrowException):
        array = _arrow(values)
        if not pa.types.is_duration(array.type):
            return array
    return _arrow(values.astype("string[pyarrow]"))


def _arrow(values: object) -> pa.Array:
    array = pa.array(values)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    is_text = pa.types.is_large_string(array.type) or pa.types.is_null(array.type)
    return array.cast(pa.string()) if is_text else array


def _words(words: Sequence[str | None], choice: Array) -> pa.Array:
    return pa.array(words, pa.string()).take(choice)


def _numbers(values: Array) -> pa.Array:
    return pa.array(np.ascontiguousarray(values), mask=~np.isfinite(values))


def _ratios(above: Array, below: Array) -> pa.Array:
    return _numbers((above / np.where(below > 0, below, np.nan)).round(4))


def _times(seconds: Array) -> pa.Array:
    is_missing = ~np.isfinite(seconds)
    milliseconds = np.rint(np.where(is_missing, 0.0, seconds) * 1000).astype(np.int64)
    return pa.array(milliseconds, pa.timestamp("ms", "UTC"), mask=is_missing)
