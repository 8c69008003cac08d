"""One trip, fix by fix: each matcher's distance to the fix, confidence and speed."""

from __future__ import annotations

import numpy as np
import pyqtgraph as pg

from ..results import matchers
from ..results.trip import Trip
from .frame import PlotFrame

_SERIES = {"distance_m": "Distance, m", "confidence": "Confidence", "speed_kmh": "km/h"}
_MOST_FIXES_WITH_DOTS = 80


class TripPlot(PlotFrame):
    """x counts the fixes from 1. The wheel zooms along it."""

    def __init__(self) -> None:
        super().__init__(list(_SERIES.values()))
        self.curves: dict[tuple[str, str], pg.PlotDataItem] = {}
        self.markers = self.add_markers()
        for plot in self.plots:
            plot.setMouseEnabled(x=True, y=False)
        for plot in self.plots[1:]:
            plot.setXLink(self.plots[0])
        self.plots[1].getAxis("left").setTicks([[(0, "0"), (0.5, "0.5"), (1, "1")]])
        self.plots[-1].setLabel("bottom", "Fix")

    def draw(self, trip: Trip | None) -> None:
        for plot in self.plots:
            for curve in list(plot.listDataItems()):
                plot.removeItem(curve)
        self.curves.clear()
        self.mark(None)
        if trip is None:
            return
        count = len(trip.places)
        for plot, name in zip(self.plots, _SERIES):
            top = 1.0
            # The HMM's line is the wider and lies beneath, so both show where they coincide.
            for matcher in reversed(list(trip.routes)):
                values = trip.series(matcher, name)
                top = np.nanmax(values, initial=top)
                self.curves[matcher, name] = plot.plot(
                    np.arange(count) + 1, values, connect="finite", **_look(matcher, count)
                )
            plot.setYRange(0, top, padding=0.08)
            plot.setLimits(xMin=0.5, xMax=max(count, 1) + 0.5)
            # Fixes are counted, so a short trip must not get ticks between them.
            plot.getAxis("bottom").setTickSpacing(*((1, 1) if count < 12 else ()))
        self.plots[0].setXRange(0.5, max(count, 1) + 0.5, padding=0)

    def mark(self, fix: int | None) -> None:
        for line in self.markers:
            line.setVisible(fix is not None)
            line.setValue((fix or 0) + 1)


def _look(matcher: str, count: int) -> dict[str, object]:
    colour, is_under = matchers.colour(matcher), matcher == "hmm"
    if count > _MOST_FIXES_WITH_DOTS:
        return {"pen": pg.mkPen(colour)}  # Qt draws only hairlines quickly.
    dots = {"symbol": "o", "symbolSize": 6 if is_under else 3.5, "symbolPen": None}
    return {"pen": pg.mkPen(colour, width=3 if is_under else 1.3), "symbolBrush": colour, **dots}
