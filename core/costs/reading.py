"""Read routes, and their times or totals, as observations."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import files
from ..compiled import Array
from ..errors import InputError
from ..ids import as_numbers, as_text, join_keys, places_of
from ..ragged import owners_of
from ..reference import ROUTE_FIELDS, KnownRoutes, read_routes
from ..result import RouteSource, layer_of
from ..settings import Settings
from ..streets.network import Network
from ..times import read_seconds
from .observations import Marks, Observations, Visits, share_matrix, timed_legs
from .options import CostOptions
from .totals import read_totals

_TIMES = ("entry_time", "exit_time")
POINT_FIELDS = ("trip_id", "matcher", "part", "time", "along_m")


class Trips(NamedTuple):
    seen: Observations
    labels: pd.DataFrame  # by trip number: trip_id, and for travel times part
    notes: list[str]

    def lots(self) -> Array:
        """A number for each trip that depends on nothing but its id."""
        keys = self.labels.assign(trip_id=join_keys(self.labels["trip_id"]))
        return np.asarray(pd.util.hash_pandas_object(keys, index=False, categorize=False))

    def oldest_first(self) -> Trips:
        start_s = pd.Series(self.seen.start_s).groupby(self.seen.trip).min()
        order = start_s.sort_values(kind="stable", na_position="first").index.to_numpy()
        number = pd.Index(order).get_indexer(self.seen.trip)
        seen = self.seen._replace(trip=number).take(np.argsort(number, kind="stable"))
        return Trips(seen, self.labels.iloc[order].reset_index(drop=True), self.notes)


class Paths:
    """The routes of the source's first matcher."""

    def __init__(self, source: RouteSource, network: Network, settings: Settings) -> None:
        self._source, self._settings, self._row_m = source, settings, network.row_length_m
        table = layer_of(source, "segments", (*ROUTE_FIELDS, "length_m", *_TIMES))
        self._is_result = table is not None
        extra = ("length_m" if self._is_result else "share", *_TIMES)
        found = read_routes(source if table is None else table, network, extra)
        self._matcher = next(iter(found))
        self._known: KnownRoutes = found[self._matcher]
        self.notes = [f"The routes are the {self._matcher}'s."] if len(found) > 1 else []
        rows = self._known.rows
        self._rows = pd.DataFrame() if rows is None else rows[[*set(extra) & set(rows)]]
        self._known = replace(self._known, rows=None)
        self._trip, self._token = owners_of(self._known.routes.start), self._known.routes.tokens
        self._length_m = self._driven_m()

    def whole(self) -> Trips:
        """One observation for each trip, as yet without its total."""
        trips, row_m = len(self._known.trip_id), self._row_m
        share = self._length_m / np.maximum(row_m[self._token // 2], 1e-9)
        shares = share_matrix(self._trip, self._token, share, trips, 2 * len(row_m))
        length_m, start_s = np.bincount(self._trip, self._length_m, trips), np.full(trips, np.nan)
        if "entry_time" in self._rows:
            first = self._known.routes.start[:-1]
            start_s = read_seconds(self._rows["entry_time"].iloc[first], None, self._settings)
        seen = Observations(shares, np.full(trips, np.nan), length_m, np.arange(trips), start_s)
        return Trips(seen, pd.DataFrame({"trip_id": self._known.trip_id}), self.notes)

    def with_totals(self, source: files.Source, options: CostOptions) -> Trips:
        seen, labels, notes = self.whole()
        trip_ids, values = read_totals(source, options, self._settings.encoding)
        place = places_of(labels["trip_id"], trip_ids)
        if (place < 0).all():
            raise InputError(
                "The routes and the totals have no trip id in common: the routes have "
                f"'{labels['trip_id'].iloc[0]}' and the totals '{trip_ids.iloc[0]}'."
            )
        total = np.append(values, np.nan)[place]
        if options.rating is not None:
            total = (options.rating - total) * seen.length_m / 1000
        is_used = np.isfinite(total) & (seen.length_m > 0)
        left_out = {
            "trips have no total": len(total) - is_used.sum(),
            "totals have no route": len(trip_ids) - len(np.unique(place[place >= 0])),
        }
        notes = notes + [f"{n:,} {why}, and are left out." for why, n in left_out.items() if n]
        return Trips(seen._replace(total=total).take(np.flatnonzero(is_used)), labels, notes)

    def with_times(self, points: files.Source | None) -> Trips:
        """Each part of a trip counts as a trip: the pause between two parts is no travel."""
        part = self._known.part
        begins = (np.diff(self._trip, prepend=-1) != 0) | (np.diff(part, prepend=0) != 0)
        to_m = np.cumsum(self._length_m)
        visits = Visits(self._token, to_m - self._length_m, to_m)
        fixes = layer_of(self._source, "points", POINT_FIELDS) if self._is_result else None
        if points is not None:
            fixes = files.read(points, "points", lambda names: [*set(POINT_FIELDS) & set(names)])
        if fixes is not None:
            marks = self._fix_marks(fixes, visits, begins)
        elif set(_TIMES) <= set(self._rows):
            times = [read_seconds(self._rows[name], None, self._settings) for name in _TIMES]
            by_end = (np.column_stack(ends).ravel() for ends in (visits[1:], times))
            marks = Marks((np.cumsum(begins) - 1).repeat(2), *by_end)
        else:
            marks = Marks(*np.zeros((3, 0)))
        if not np.isfinite(marks.seconds).any():
            raise InputError(
                "The routes have no times. Use the segments of a match of points that have times, "
                "or give a total for each trip with --totals."
            )
        labels = {"trip_id": self._known.trip_id.array[self._trip[begins]], "part": part[begins]}
        return Trips(timed_legs(visits, marks, self._row_m), pd.DataFrame(labels), self.notes)

    def _driven_m(self) -> Array:
        full_m = self._row_m[self._token // 2]
        if "length_m" in self._rows:
            return np.asarray(as_numbers(self._rows["length_m"]))
        if "share" not in self._rows:
            return np.asarray(full_m)
        share = as_numbers(self._rows["share"]).to_numpy()
        odd = as_text(self._rows["share"][~((share >= 0) & (share <= 1.001))])
        if (odd != "").any():
            wrong = odd[odd != ""].iloc[0]
            raise InputError(f"The routes' field 'share' must be from 0 to 1, not '{wrong}'.")
        return np.asarray(np.nan_to_num(share, nan=1.0) * full_m)

    def _fix_marks(self, fixes: pd.DataFrame, visits: Visits, begins: Array) -> Marks:
        if missing := set(POINT_FIELDS) - set(fixes):
            raise InputError(f"The points are not those of a match: they have no '{min(missing)}'.")
        along_m = as_numbers(fixes["along_m"])
        fixes = fixes[((fixes["matcher"] == self._matcher) & along_m.notna()).to_numpy(bool)]
        code, trip_ids = pd.factorize(fixes["trip_id"], use_na_sentinel=False)
        trip = places_of(pd.Series(trip_ids), self._known.trip_id)[code]
        parts = pd.Index((self._trip[begins] << 32) + self._known.part[begins])
        number = parts.get_indexer((trip << 32) + as_numbers(fixes["part"]).to_numpy(np.int64))
        first_m = visits.from_m[self._known.routes.start[trip.clip(0)]]
        seconds = read_seconds(fixes["time"], None, self._settings)
        marks = Marks(number, first_m + as_numbers(fixes["along_m"]).to_numpy(), seconds)
        order = np.lexsort((marks.along_m, seconds, number))
        return Marks(*(column[order[number[order] >= 0]] for column in marks))
