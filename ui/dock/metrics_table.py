"""The five metrics, in a line for each matcher."""

from __future__ import annotations

from collections.abc import Mapping

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QResizeEvent
from qgis.PyQt.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from ..results.trip_table import METRICS


class MetricsTable(QTableWidget):
    def __init__(self) -> None:
        super().__init__(0, len(METRICS))
        self.setHorizontalHeaderLabels(list(METRICS.values()))
        self.horizontalHeader().setMinimumSectionSize(20)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Equal columns would cut the longer headings short in a narrow dock."""
        super().resizeEvent(event)
        needed = [self.fontMetrics().size(0, f"{title:0<5}").width() for title in METRICS.values()]
        spare = (self.viewport().width() - sum(needed)) // len(needed)
        for section, width in enumerate(needed):
            self.setColumnWidth(section, width + spare)
        self._fit_height()

    def fill(self, lines: Mapping[str, Mapping[str, float]]) -> None:
        self.setRowCount(len(lines))
        self.setVerticalHeaderLabels(list(lines))
        for down, figures in enumerate(lines.values()):
            for across, name in enumerate(METRICS):
                cell = QTableWidgetItem(f"{figures[name]:.3f}".replace("nan", ""))
                cell.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                self.setItem(down, across, cell)
        self._fit_height()

    def _fit_height(self) -> None:
        heading = self.horizontalHeader().sizeHint().height()
        self.setFixedHeight(heading + self.verticalHeader().length() + 2 * self.frameWidth() + 2)
