"""What the user is looking at in one result. The tabs, the plots and the map all follow this."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from qgis.core import QgsFeatureRequest, QgsGeometry
from qgis.PyQt.QtCore import QObject, pyqtSignal

from .layers import ResultLayers
from .map_view import MapView
from .reader import Reader
from .trip import Edits, Trip
from .trip_table import TripTable


@dataclass(frozen=True)
class Change:
    trip_id: Any
    before: Edits
    after: Edits


class Review(QObject):
    """Rows are the trip table's. There is a `trip` when exactly one row is selected."""

    figures_changed = pyqtSignal()
    selection_changed = pyqtSignal()

    def __init__(self, layers: ResultLayers, table: TripTable, view: MapView) -> None:
        super().__init__()
        self.layers, self.table, self.view = layers, table, view
        self.reader = Reader(layers.path)
        self.selected = np.empty(0, int)
        self.trip: Trip | None = None
        self.alone = False
        self.done: list[Change] = []
        self.undone: list[Change] = []
        # The disagreement on show, as its place in `_largest_first`.
        self._stretch: tuple[float, int] | None = None
        self._selecting = False
        view.crs = layers.routes.crs()
        layers.routes.selectionChanged.connect(self._follow_map)

    def close(self) -> None:
        if self.layers.routes is not None:
            self.layers.routes.selectionChanged.disconnect(self._follow_map)
            self.select([])
        self.view.clear_marks()
        self.reader = Reader(self.layers.path)

    def select(self, rows: Any, *, zoom: bool = False) -> None:
        self._show(np.asarray(rows, int))
        fids = self.table.of_each_matcher("fid")[:, self.selected]
        self._selecting = True
        self.layers.routes.selectByIds(fids[np.isfinite(fids)].astype(int).tolist())
        self._selecting = False
        if zoom and self.trip is not None:
            self.view.zoom_to(self.trip.extent)

    def show_alone(self, alone: bool) -> None:
        self.alone = alone
        self.select(self.selected)

    def reread(self, trip_id: Any) -> None:
        """Follow a change that the engine has made to one trip."""
        self.reader = Reader(self.layers.path)
        self._selecting = True  # Reloading a layer clears its selection.
        self.layers.reload()
        self._selecting = False
        self.table.read(self.reader, trip_id, lambda done: None)
        self.__dict__.pop("_largest_first", None)
        self.trip = None
        self.figures_changed.emit()
        self.select([self.table.row_of[trip_id]])

    def lines_of(self, rows: np.ndarray) -> list[QgsGeometry]:
        fids = self.table.values("fid", self.table.matchers[0])[rows].astype(int).tolist()
        request = QgsFeatureRequest().setFilterFids(fids).setNoAttributes()
        return [route.geometry() for route in self.reader.table("routes").getFeatures(request)]

    def step(self, forward: bool) -> None:
        """Show the next smaller disagreement or the next larger, going round at the ends."""
        stretches = self._largest_first
        keys = list(stretches)
        if not keys:
            return
        # A correction may have removed the stretch on show, so its neighbours are found by size.
        if forward:
            later = (key for key in keys if self._stretch is None or key > self._stretch)
            self._stretch = next(later, keys[0])
        else:
            earlier = (key for key in reversed(keys) if self._stretch and key < self._stretch)
            self._stretch = next(earlier, keys[-1])
        if self.layers.summary_shown():
            self.layers.show_summary(None)
        self.alone = True
        self.select([self.table.row_of[stretches[self._stretch]]])
        feature = self.reader.table("disagreements").getFeature(self._stretch[1])
        self.view.zoom_to(feature.geometry().boundingBox(), margin=2.2)

    def stretch_on_show(self) -> tuple[int, Any] | None:
        """Its rank from 1, and its feature."""
        own = self.table.disagreements.get(self.trip.id, []) if self.trip else []
        if self._stretch is None or (-self._stretch[0], self._stretch[1]) not in own:
            return None
        rank = list(self._largest_first).index(self._stretch) + 1
        return rank, self.reader.table("disagreements").getFeature(self._stretch[1])

    @cached_property
    def _largest_first(self) -> dict[tuple[float, int], Any]:
        stretches = {
            (-length, fid): trip_id
            for trip_id, own in self.table.disagreements.items()
            for length, fid in own
        }
        return {key: stretches[key] for key in sorted(stretches)}

    def _follow_map(self) -> None:
        if not self._selecting:
            fids = self.layers.routes.selectedFeatureIds()
            self._show(np.flatnonzero(np.isin(self.table.of_each_matcher("fid"), fids).any(axis=0)))

    def _show(self, rows: np.ndarray) -> None:
        self.selected = rows
        if len(rows) != 1:
            self.trip, self.alone = None, False
        elif self.trip is None or self.trip.id != self.table.trip_ids[rows[0]]:
            self.trip = Trip(self.reader, self.table.trip_ids[rows[0]], self.table.matchers)
        self.view.clear_marks()
        self._selecting = True
        self.layers.show_trip(self.trip, alone=self.alone)
        self._selecting = False
        self.selection_changed.emit()
