"""The map tool that pins a fix, adds a via point, or ignores a fix."""

from __future__ import annotations

from qgis.gui import QgsMapMouseEvent
from qgis.PyQt.QtCore import Qt

from .picking_tool import PickingTool
from .trip import Edits, Trip
from .workspace import Workspace

HINTS = {
    "pin": "Drag a fix to its street, or click the fix and then the street.",
    "via": "Click a street that the route must pass along.",
    "ignore": "Click a fix to ignore it, or an ignored fix to use it again.",
}


class CorrectionTool(PickingTool):
    """Works on the trip on show. Esc or a right click drops the held fix, then leaves the tool."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.view)
        self._workspace = workspace
        self.kind = "pin"
        self._held: int | None = None
        self._just_taken = False

    def use(self, kind: str) -> None:
        self.kind = kind
        self.canvas().setMapTool(self)
        self.canvas().setFocus()
        self.drop()

    def is_holding(self) -> bool:
        return self._held is not None

    def drop(self) -> None:
        self._held = None
        self._view.clear_marks()
        self.hinted.emit(HINTS[self.kind])

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        trip = self._trip()
        x, y, _ = self._view.place_of(event.mapPoint())
        if trip is not None and self._held is not None:
            self._view.mark_path([trip.places[self._held], (x, y)])
        elif trip is not None and self.kind == "via" and (leg := trip.leg_through(x, y)):
            self._view.mark_path([trip.places[leg[0]], (x, y), trip.places[leg[1]]])

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        trip = self._trip()
        may_take = self.kind == "pin" and event.button() == Qt.MouseButton.LeftButton
        self._just_taken = may_take and self._held is None
        if trip is not None and self._just_taken:
            self._held = trip.nearest_fix(*self._view.place_of(event.mapPoint()))

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.RightButton:
            self._back_out()
            return
        review, trip = self._workspace.review, self._trip()
        if review is None or trip is None or event.button() != Qt.MouseButton.LeftButton:
            return
        edit = {"pin": self._pin, "via": self._via, "ignore": self._ignore}[self.kind]
        outcome = edit(trip, *self._view.place_of(event.mapPoint()))
        if isinstance(outcome, Edits):
            self.drop()
            self._workspace.edit(review, outcome)
        else:
            self.hinted.emit(outcome)

    # Each of these three gives the trip's new edits, or a hint of what is still needed.
    def _pin(self, trip: Trip, x: float, y: float, reach: float) -> Edits | str:
        if self._held is None:
            return "No fix of this trip is there. " + HINTS["pin"]
        fix_x, fix_y = trip.places[self._held]
        if self._just_taken and abs(complex(x - fix_x, y - fix_y)) <= reach:
            return "Now click the street that this fix belongs on."
        return trip.edits.adding("pin", trip.source_ids[self._held], x, y)

    def _via(self, trip: Trip, x: float, y: float, reach: float) -> Edits | str:
        leg = trip.leg_through(x, y)
        if leg is None:
            return "A via point needs two matched fixes to lie between."
        return trip.edits.adding("via", trip.source_ids[leg[0]], x, y)

    def _ignore(self, trip: Trip, x: float, y: float, reach: float) -> Edits | str:
        fix = trip.nearest_fix(x, y, reach)
        if fix is None:
            return "No fix of this trip is there. " + HINTS["ignore"]
        if trip.statuses[fix] == "ignored":
            return trip.edits.releasing(trip.source_ids[fix])
        return trip.edits.adding("ignore", trip.source_ids[fix], *trip.places[fix])

    def _trip(self) -> Trip | None:
        review = self._workspace.review
        return None if review is None or self._workspace.runner.busy else review.trip
