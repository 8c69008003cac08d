"""What QGIS loads: the dock, its toolbar button, and the Processing provider."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QAction

from .ui.folders import clear_old_scratch, plugin_icon
from .ui.processing.provider import Provider


class StreetMatchPlugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: Provider | None = None
        self.dock: Any = None

    def initProcessing(self) -> None:
        """qgis_process calls this, and not `initGui`."""
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        from .ui.dock.dock import Dock

        self.initProcessing()
        clear_old_scratch()
        window = self.iface.mainWindow()
        self.dock = Dock(self.iface)
        self.iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        self.dock.hide()
        self.action = QAction(plugin_icon(), "StreetMatch", window)
        self.dock.setToggleVisibilityAction(self.action)
        self.iface.addToolBarIcon(self.action)
        self.iface.addPluginToVectorMenu("StreetMatch", self.action)

    def unload(self) -> None:
        if self.dock is not None:
            self.dock.shut_down()
            self.iface.removeToolBarIcon(self.action)
            self.iface.removePluginVectorMenu("StreetMatch", self.action)
            self.iface.removeDockWidget(self.dock)
            self.action.deleteLater()
            self.dock.setParent(None)
            self.dock.deleteLater()
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
        self.dock = self.provider = None
