"""Move the map and mark places on it. Callers give places in the result's CRS."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsRectangle,
    QgsUnitTypes,
)
from qgis.gui import QgsMapCanvas, QgsRubberBand
from qgis.PyQt.QtGui import QColor

_MARK_COLOUR = "#d6249f"
_CLOSEST_VIEW_M = 250
_REACH_PX = 12


class MapView:
    def __init__(self, canvas: QgsMapCanvas) -> None:
        self.canvas = canvas
        self.crs = QgsCoordinateReferenceSystem()
        self.ring = self._band(Qgis.GeometryType.Point)
        self.ring.setIcon(QgsRubberBand.IconType.ICON_CIRCLE)
        self.ring.setIconSize(18)
        self.ring.setFillColor(QColor(0, 0, 0, 0))
        self.lines = self._band(Qgis.GeometryType.Line)

    def close(self) -> None:
        for band in (self.ring, self.lines):
            self.canvas.scene().removeItem(band)

    def zoom_to(self, extent: QgsRectangle, margin: float = 1.25) -> None:
        if extent.isNull():
            return
        metre = QgsUnitTypes.fromUnitToUnitFactor(Qgis.DistanceUnit.Meters, self.crs.mapUnits())
        view = QgsRectangle(extent)
        view.scale(margin)
        closest = _CLOSEST_VIEW_M * metre
        view.combineExtentWith(QgsRectangle.fromCenterAndSize(view.center(), closest, closest))
        try:
            self.canvas.setExtent(self._to_map().transformBoundingBox(view))
        except QgsCsException:
            return  # The project's CRS cannot show this place.
        self.canvas.refresh()

    def bring_into_view(self, extent: QgsRectangle) -> None:
        """The map stays where it is if it shows some of `extent`."""
        with suppress(QgsCsException):
            if not self._to_map().transformBoundingBox(extent).intersects(self.canvas.extent()):
                self.zoom_to(extent, margin=1.05)

    def centre_on(self, place: Sequence[float]) -> None:
        self.zoom_to(QgsRectangle(*place, *place))

    def place_of(self, on_map: QgsPointXY) -> tuple[float, float, float]:
        """x, y, and how far from there the pointer reaches."""
        beside = QgsPointXY(on_map.x() + _REACH_PX * self.canvas.mapUnitsPerPixel(), on_map.y())
        transform, back = self._to_map(), Qgis.TransformDirection.Reverse
        try:
            place, edge = (transform.transform(point, back) for point in (on_map, beside))
        except QgsCsException:
            return float("nan"), float("nan"), 0
        return place.x(), place.y(), place.distance(edge)

    def mark_place(self, place: Sequence[float] | None) -> None:
        self.ring.reset(Qgis.GeometryType.Point)
        if place is not None:
            self.ring.addGeometry(QgsGeometry.fromPointXY(QgsPointXY(*place)), self.crs)

    def mark_path(self, places: Iterable[Sequence[float]]) -> None:
        self.mark_lines([QgsGeometry.fromPolylineXY([QgsPointXY(*place) for place in places])])

    def mark_lines(self, lines: Iterable[QgsGeometry]) -> None:
        self.lines.reset(Qgis.GeometryType.Line)
        for line in lines:
            self.lines.addGeometry(line, self.crs, False)
        self.lines.updatePosition()
        self.lines.update()

    def clear_marks(self) -> None:
        self.mark_place(None)
        self.mark_lines([])

    def _band(self, kind: Qgis.GeometryType) -> QgsRubberBand:
        band = QgsRubberBand(self.canvas, kind)
        band.setStrokeColor(QColor(_MARK_COLOUR))
        band.setWidth(3)
        return band

    def _to_map(self) -> QgsCoordinateTransform:
        shown = self.canvas.mapSettings().destinationCrs()
        return QgsCoordinateTransform(self.crs, shown, QgsProject.instance())
