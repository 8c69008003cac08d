"""One trip in detail: its fixes, its routes, and what the user has said about it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qgis.core import QgsRectangle

from .reader import Reader

_ROUTE_COLUMNS = ["seq", "part", "segment_id", "forward"]


@dataclass(frozen=True)
class Edits:
    """Corrections have a kind, a fix's source_id, and x and y. A verified route is its segments."""

    corrections: tuple[dict[str, Any], ...] = ()
    verified: tuple[dict[str, Any], ...] = ()

    def adding(self, kind: str, source_id: Any, x: float, y: float) -> Edits:
        """A fix has one pin or is ignored, but any number of via points may follow it."""
        kept = self if kind == "via" else self.releasing(source_id)
        added = {"kind": kind, "source_id": source_id, "x": float(x), "y": float(y)}
        return replace(self, corrections=(*kept.corrections, added))

    def releasing(self, source_id: Any) -> Edits:
        kept = (c for c in self.corrections if c["kind"] == "via" or c["source_id"] != source_id)
        return replace(self, corrections=tuple(kept))


class Trip:
    """Arrays have a row for each fix that has a position, in time order. Places are in `crs`."""

    def __init__(self, reader: Reader, trip_id: Any, matchers: list[str]) -> None:
        self.id = trip_id
        self.crs = reader.table("routes").crs()
        names = [
            "matcher",
            "source_id",
            "status",
            "fix_x",
            "fix_y",
            "seq",
            "distance_m",
            "confidence",
        ]
        points = [p for p in reader.records("points", names, trip_id) if p["fix_x"] is not None]
        segments = reader.records("segments", ["matcher", "speed_kmh", *_ROUTE_COLUMNS], trip_id)

        fixes = [p for p in points if p["matcher"] == matchers[0] and p["status"] != "invalid"]
        self.source_ids = [fix["source_id"] for fix in fixes]
        self.statuses = [fix["status"] for fix in fixes]
        self.places = np.array([(fix["fix_x"], fix["fix_y"]) for fix in fixes]).reshape(-1, 2)
        self.routes = {
            matcher: tuple(
                {name: s[name] for name in _ROUTE_COLUMNS}
                for s in segments
                if s["matcher"] == matcher
            )
            for matcher in matchers
        }
        speeds = {(s["matcher"], s["seq"]): s["speed_kmh"] for s in segments}
        for point in points:
            point["speed_kmh"] = speeds.get((point["matcher"], point["seq"]))
        self._points = [point for point in points if point["status"] != "invalid"]

        self.edits = Edits(
            tuple(_correction(feature) for feature in reader.features("corrections", trip_id)),
            tuple(reader.records("verified_routes", _ROUTE_COLUMNS, trip_id)),
        )
        self.extent = QgsRectangle()
        for route in reader.features("routes", trip_id):
            if route.hasGeometry():
                self.extent.combineExtentWith(route.geometry().boundingBox())
        if self.extent.isNull() and len(self.places):
            self.extent = QgsRectangle(*self.places.min(axis=0), *self.places.max(axis=0))

    def series(self, matcher: str, name: str) -> np.ndarray:
        """`distance_m`, `confidence` or `speed_kmh` at each fix; NaN where it is not matched."""
        own = (point for point in self._points if point["matcher"] == matcher)
        return np.array([p[name] if p["status"] == "matched" else None for p in own], dtype=float)

    def nearest_fix(self, x: float, y: float, within: float) -> int | None:
        distances = np.hypot(*(self.places - (x, y)).T)
        return int(distances.argmin()) if len(distances) and distances.min() <= within else None

    def leg_through(self, x: float, y: float) -> tuple[int, int] | None:
        """The successive matched fixes between which a place is the least detour."""
        matched = np.flatnonzero([status == "matched" for status in self.statuses])
        if len(matched) < 2:
            return None
        away = np.hypot(*(self.places[matched] - (x, y)).T)
        direct = np.hypot(*np.diff(self.places[matched], axis=0).T)
        leg = (away[:-1] + away[1:] - direct).argmin()
        return int(matched[leg]), int(matched[leg + 1])


def _correction(feature: Any) -> dict[str, Any]:
    at = feature.geometry().asPoint()
    return {"kind": feature["kind"], "source_id": feature["source_id"], "x": at.x(), "y": at.y()}
