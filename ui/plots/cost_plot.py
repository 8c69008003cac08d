"""Predicted against observed totals, for the trips that a fit has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor

from ...core.costs.options import TIME
from .frame import MARK_COLOUR, PlotFrame


class CostPlot(PlotFrame):
    trip_hovered = pyqtSignal(object)

    def __init__(self, fit_colour: str, baseline_colour: str) -> None:
        super().__init__(["Predicted"])
        [plot] = self.plots
        equal = pg.mkPen(baseline_colour, style=Qt.PenStyle.DashLine)
        plot.addItem(pg.InfiniteLine(pos=(0, 0), angle=45, pen=equal), ignoreBounds=True)
        self.baseline, self.fit = _dots(baseline_colour, 5), _dots(fit_colour, 7)
        self.fit.opts.update(hoverable=True, hoverBrush=pg.mkBrush(MARK_COLOUR), tip=None)
        self.fit.sigHovered.connect(self._hover)
        plot.addItem(self.baseline)
        plot.addItem(self.fit)

    def draw(self, totals: Sequence[Sequence[float]], quantity: str) -> None:
        """Each trip has its observed, predicted and baseline totals."""
        unit, size = (", min", 60) if quantity == TIME else ("", 1)
        observed, predicted, baseline = values = np.reshape(totals, (-1, 3)).T / size
        self.fit.setData(observed, predicted)
        self.baseline.setData(observed, baseline)
        [plot] = self.plots
        plot.setLabel("left", f"Predicted{unit}")
        plot.setLabel("bottom", f"Observed{unit}")
        # A parked hour would squeeze all the other trips into a corner.
        top = min(values.max(), 2 * values[1:].max()) if len(observed) else 1
        span = (values.min(initial=0), max(top, 1e-9))
        plot.setRange(xRange=span, yRange=span, padding=0.04)

    def _hover(self, item: Any, dots: Sequence[Any], event: Any) -> None:
        self.trip_hovered.emit(dots[0].index() if len(dots) else None)


def _dots(colour: str, size: int) -> pg.ScatterPlotItem:
    fill = QColor(colour)
    fill.setAlpha(190)
    return pg.ScatterPlotItem(size=size, brush=pg.mkBrush(fill), pen=pg.mkPen(None))
