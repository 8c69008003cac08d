"""The figures of every trip, as columns of numbers. NaN is a missing figure."""

from __future__ import annotations

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...core.spreadsheet import as_cell
from ..engine.client import Progress
from ..folders import replacing
from . import matchers
from .reader import ALL_TRIPS, Reader

METRICS = {
    "mismatch": "Mismatch",
    "acc1": "Acc1",
    "acc2": "Acc2",
    "jaccard": "Jaccard",
    "bleu": "BLEU",
}
KINDS = {
    "accuracy": "measured against the reference or verified route",
    "agreement": "measured against the other matcher, which may be wrong too",
}


@dataclass(frozen=True)
class Column:
    """`kind` and `matcher` are empty where a figure has none."""

    name: str
    title: str
    text: Callable[[float], str]
    matcher: str = ""
    kind: str = ""
    averaged: bool = False

    @property
    def key(self) -> tuple[str, str, str]:
        return self.name, self.matcher, self.kind

    def show(self, value: float) -> str:
        return "" if np.isnan(value) else self.text(value)

    @property
    def heading(self) -> list[str]:
        return list(filter(None, (self.title, self.kind, matchers.title(self.matcher))))


class TripTable:
    def __init__(self, trip_ids: list[Any], names: list[str]) -> None:
        self.trip_ids, self.matchers = trip_ids, names
        self.row_of = {trip_id: row for row, trip_id in enumerate(trip_ids)}
        folded = [str(trip_id).casefold() for trip_id in trip_ids]
        self.folded_ids = np.array(folded, str)
        self.by_id = np.argsort([_natural(text) for text in folded], kind="stable")
        self._figures: dict[tuple[str, str, str], np.ndarray] = defaultdict(
            partial(np.full, len(trip_ids), np.nan)
        )
        # Each stretch's length and feature id, by trip.
        self.disagreements: dict[Any, list[tuple[float, int]]] = {}

    @classmethod
    def load(cls, path: Path, progress: Progress) -> TripTable:
        reader = Reader(path)
        trips = list(reader.rows("routes", ["trip_id", "matcher"]))
        trip_ids = list(dict.fromkeys(trip_id for trip_id, _ in trips))
        table = cls(trip_ids, matchers.in_order(matcher for _, matcher in trips))
        table.read(reader, ALL_TRIPS, lambda done: progress(done, "Reading the trips"))
        return table

    def read(self, reader: Reader, trip_id: Any, progress: Callable[[float], None]) -> None:
        """Read one trip afresh, or ALL_TRIPS."""
        rows = slice(None) if trip_id is ALL_TRIPS else self.row_of[trip_id]
        for values in self._figures.values():
            values[rows] = np.nan
        self.disagreements.pop(trip_id, None)

        own = ["fid", "length_m", "breaks", "confidence"]
        self._fill(reader, "routes", ["points", "duration_s"], [], trip_id)
        progress(0.25)
        self._fill(reader, "routes", own, ["matcher"], trip_id)
        progress(0.5)
        self._fill(reader, "metrics", [*METRICS, "reference_m"], ["matcher", "kind"], trip_id)
        progress(0.75)

        for name in ("apart_m", "corrections", "verified"):
            self.values(name)[rows] = 0
        for trip, fid, length in reader.rows(
            "disagreements", ["trip_id", "fid", "length_m"], trip_id
        ):
            self.disagreements.setdefault(trip, []).append((length, fid))
            self.values("apart_m")[self.row_of[trip]] += length
        for (trip,) in reader.rows("corrections", ["trip_id"], trip_id):
            self.values("corrections")[self.row_of[trip]] += 1
        for (trip,) in reader.rows("verified_routes", ["trip_id"], trip_id):
            self.values("verified")[self.row_of[trip]] = 1

    def values(self, name: str, matcher: str = "", kind: str = "") -> np.ndarray:
        return self._figures[name, matcher, kind]

    def of_each_matcher(self, name: str) -> np.ndarray:
        """(matchers, trips)"""
        return np.array([self.values(name, matcher) for matcher in self.matchers])

    def kinds(self) -> list[str]:
        """Accuracy, agreement, both or neither, as the trips have them."""
        first = self.matchers[0]
        return [kind for kind in KINDS if np.isfinite(self.values("acc1", first, kind)).any()]

    def columns(self) -> list[Column]:
        """The figures that tell doubtful trips apart come first, as a narrow dock shows few."""

        def each(name: str, title: str, text: Any, **more: Any) -> list[Column]:
            return [Column(name, title, text, matcher, **more) for matcher in self.matchers]

        def metric(name: str) -> list[Column]:
            return [
                column
                for kind in self.kinds()
                for column in each(name, METRICS[name], "{:.3f}".format, kind=kind, averaged=True)
            ]

        return [
            *([Column("apart_m", "Apart, m", _count)] if len(self.matchers) > 1 else []),
            *each("confidence", "Confidence", "{:.2f}".format, averaged=True),
            *metric("mismatch"),
            Column("points", "Points", _count),
            Column("duration_s", "Duration", _clock),
            *each("length_m", "Length, m", _count),
            *each("breaks", "Breaks", _count),
            *(column for name in list(METRICS)[1:] for column in metric(name)),
            Column("corrections", "Corrections", _count),
            Column("verified", "Verified", _count),
        ]

    def summary(self, column: Column, rows: Any = slice(None)) -> float:
        """A total or a mean. Mismatch is pooled by the length of the routes measured against."""
        values = self.values(*column.key)[rows]
        known = np.isfinite(values)
        if not column.averaged:
            return values[known].sum() if known.any() else np.nan
        weights = np.ones(len(values))
        if column.name == "mismatch":
            weights = np.nan_to_num(self.values("reference_m", column.matcher, column.kind)[rows])
        total = weights[known].sum()
        return values[known] @ weights[known] / total if total else np.nan

    def write_csv(self, path: Path, rows: np.ndarray, progress: Progress) -> None:
        columns = self.columns()
        names = ["_".join(filter(None, (c.matcher, c.kind, c.name))) for c in columns]
        figures = np.column_stack([self.values(*column.key)[rows] for column in columns])
        # Excel takes a file for UTF-8 only if it starts with the byte-order mark.
        with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8-sig") as file:
            writer = csv.writer(file)
            writer.writerow(["trip_id", *names])
            for done, (row, values) in enumerate(zip(rows, figures)):
                cells = ["" if np.isnan(v) else f"{v:.10g}" for v in values.round(6)]
                writer.writerow([as_cell(self.trip_ids[row]), *cells])
                if done % 2000 == 0:
                    progress(done / len(rows), "")

    def _fill(
        self, reader: Reader, table: str, names: Sequence[str], by: Sequence[str], trip_id: Any
    ) -> None:
        groups = defaultdict(list)
        for row in reader.rows(table, [*by, "trip_id", *names], trip_id):
            groups[tuple(row[: len(by)])].append([self.row_of[row[len(by)]], *row[len(by) + 1 :]])
        for group, found in groups.items():
            rows, *figures = np.array(found, dtype=float).T
            for name, values in zip(names, figures):
                self.values(name, *group)[rows.astype(int)] = values


def _natural(text: str) -> str:
    """Sorts "trip 9" before "trip 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)


def _count(value: float) -> str:
    return f"{value:,.0f}"


def _clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
