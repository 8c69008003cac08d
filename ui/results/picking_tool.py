"""What the map tools share."""

from __future__ import annotations

from qgis.gui import QgsMapTool
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QKeyEvent

from .map_view import MapView


class PickingTool(QgsMapTool):
    """Esc drops what the tool holds, and then leaves the tool."""

    hinted = pyqtSignal(str)

    def __init__(self, view: MapView) -> None:
        super().__init__(view.canvas)
        self._view = view
        self.setCursor(Qt.CursorShape.CrossCursor)

    def is_holding(self) -> bool:
        raise NotImplementedError

    def drop(self) -> None:
        raise NotImplementedError

    def deactivate(self) -> None:
        self.drop()
        super().deactivate()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self._back_out()
        else:
            event.ignore()

    def _back_out(self) -> None:
        if self.is_holding():
            self.drop()
        else:
            self.canvas().unsetMapTool(self)
