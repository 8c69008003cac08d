"""What the plots share: the theme's colours, and the pointer's place along the x axis."""

from __future__ import annotations

from typing import Any

import pyqtgraph as pg
from qgis.PyQt.QtCore import QEvent, QPointF, pyqtSignal
from qgis.PyQt.QtGui import QColor, QPalette
from qgis.PyQt.QtWidgets import QApplication, QFrame

MARK_COLOUR = "#d6249f"


class PlotFrame(pg.GraphicsLayoutWidget):
    """Plots stacked over one x axis. `hovered` gives None when the pointer leaves them."""

    hovered = pyqtSignal(object)
    clicked = pyqtSignal(float)

    def __init__(self, titles: list[str]) -> None:
        super().__init__()
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.setAntialiasing(True)
        self.ci.setContentsMargins(2, 6, 8, 2)
        self.ci.setSpacing(6)
        self.plots = [self.ci.addPlot(row=row, col=0) for row in range(len(titles))]
        for plot, title in zip(self.plots, titles):
            plot.setMenuEnabled(False)
            plot.setMouseEnabled(x=False, y=False)
            plot.hideButtons()
            plot.setLabel("left", title)
            plot.getAxis("left").setWidth(50)
            for side in ("left", "bottom"):
                plot.getAxis(side).enableAutoSIPrefix(False)
                plot.getAxis(side).setStyle(maxTickLevel=1)
            plot.getAxis("bottom").setStyle(showValues=plot is self.plots[-1])
        self.scene().sigMouseMoved.connect(lambda at: self.hovered.emit(self._x_at(at)))
        self.scene().sigMouseClicked.connect(self._click)
        self._follow_theme()

    def add_markers(self) -> list[pg.InfiniteLine]:
        """An upright line across each plot, hidden at first."""
        lines = [pg.InfiniteLine(pen=pg.mkPen(MARK_COLOUR, width=1.5)) for _ in self.plots]
        for plot, line in zip(self.plots, lines):
            line.hide()
            line.setZValue(10)
            plot.addItem(line, ignoreBounds=True)
        return lines

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.hovered.emit(None)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and "plots" in vars(self):
            self._follow_theme()

    def _follow_theme(self) -> None:
        # QGIS's dark themes are style sheets, which only the text's colour reliably reflects.
        text = self.palette().color(QPalette.ColorRole.Text)
        self.setBackground(QColor("#2b2b2b" if text.lightness() > 128 else "white"))
        font = QApplication.font()
        font.setPointSizeF(font.pointSizeF() * 0.85)
        for axis in (plot.getAxis(side) for plot in self.plots for side in ("left", "bottom")):
            axis.setPen(text)
            axis.setTextPen(text)
            axis.setTickFont(font)
            axis.label.setFont(font)

    def _x_at(self, position: QPointF) -> float | None:
        boxes = (plot.getViewBox() for plot in self.plots)
        box = next((box for box in boxes if box.sceneBoundingRect().contains(position)), None)
        return None if box is None else box.mapSceneToView(position).x()

    def _click(self, event: Any) -> None:
        if (x := self._x_at(event.scenePos())) is not None:
            self.clicked.emit(x)
