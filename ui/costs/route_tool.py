"""Pick two places on the map, and draw the routes between them."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsFeature, QgsGeometry, QgsProject, QgsVectorLayer
from qgis.gui import QgsMapMouseEvent
from qgis.PyQt.QtCore import Qt, pyqtSignal

from ..results import styles
from ..results.map_view import MapView
from ..results.picking_tool import PickingTool
from .fit_layer import put_on_top

_PROPERTY = "streetmatch/cost_routes"
_NUMBERS = ("cost", "length_m", "never_driven_m")


class RouteTool(PickingTool):
    """Esc or a right click drops the start, then leaves the tool."""

    picked = pyqtSignal(object)

    def __init__(self, view: MapView) -> None:
        super().__init__(view)
        self._start: tuple[float, float] | None = None

    def activate(self) -> None:
        super().activate()
        self.canvas().setFocus()
        self._hold(None)

    def is_holding(self) -> bool:
        return self._start is not None

    def drop(self) -> None:
        self._hold(None)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        start, place = self._start, self._view.place_of(event.mapPoint())[:2]
        if event.button() == Qt.MouseButton.RightButton:
            self._back_out()
        elif event.button() == Qt.MouseButton.LeftButton:
            self._hold(place if start is None else None)
            if start is not None:
                self.picked.emit([start, place])

    def _hold(self, start: tuple[float, float] | None) -> None:
        self._start = start
        self._view.mark_place(start)
        self.hinted.emit("Click the start." if start is None else "Click the end.")


def route_layers() -> list[QgsVectorLayer]:
    layers = QgsProject.instance().mapLayers().values()
    return [layer for layer in layers if layer.customProperty(_PROPERTY)]


def remove_routes() -> None:
    QgsProject.instance().removeMapLayers([layer.id() for layer in route_layers()])


def draw_routes(routes: list[dict[str, Any]], costs: QgsVectorLayer) -> None:
    """A scratch layer, which the next pair of places replaces."""
    remove_routes()
    numbers = "".join(f"&field={name}:double" for name in _NUMBERS)
    layer = QgsVectorLayer(f"LineString?field=route:string{numbers}", "Routes by cost", "memory")
    layer.setCrs(costs.crs())
    layer.setCustomProperty(_PROPERTY, 1)
    layer.setCustomProperty("skipMemoryLayersCheck", 1)
    for route in routes:
        feature = QgsFeature(layer.fields())
        feature.setAttributes([route[name] for name in ("route", *_NUMBERS)])
        feature.setGeometry(QgsGeometry.fromWkt(route["geometry"]))
        layer.dataProvider().addFeature(feature)
    layer.updateExtents()
    styles.cost_routes(layer)
    put_on_top(layer)
