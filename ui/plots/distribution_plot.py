"""How one figure is spread over all trips, with the matchers side by side."""

from __future__ import annotations

import numpy as np
import pyqtgraph as pg

from ..results import matchers
from .frame import PlotFrame

_BINS = 20


class DistributionPlot(PlotFrame):
    def __init__(self) -> None:
        super().__init__(["Trips"])
        self.bars: dict[str, pg.BarGraphItem] = {}
        self.edges = np.linspace(0, 1, _BINS + 1)
        self._bin_of = np.empty((0, 0))
        [self.marker] = self.add_markers()

    def draw(self, title: str, values: dict[str, np.ndarray]) -> None:
        """`values` has each matcher's figure for every trip. Those over 1 join the last bar."""
        [plot] = self.plots
        for bars in self.bars.values():
            plot.removeItem(bars)
        self.bars.clear()
        stacked = np.array(list(values.values()))
        low = np.floor(np.nanmin(stacked, initial=0.9) * 10) / 10
        high = min(np.ceil(np.nanmax(stacked, initial=low + 0.1) * 10) / 10, 1)
        self.edges = np.linspace(low, high, _BINS + 1)
        self._bin_of = np.where(np.isnan(stacked), -1, np.digitize(stacked, self.edges[1:-1]))
        width = 0.9 * (high - low) / _BINS / len(values)
        for side, (matcher, bins) in enumerate(zip(values, self._bin_of)):
            self.bars[matcher] = pg.BarGraphItem(
                x0=self.edges[:-1] + side * width,
                width=width,
                height=np.bincount(bins[bins >= 0], minlength=_BINS),
                brush=matchers.colour(matcher),
                pen=pg.mkPen(None),
            )
            plot.addItem(self.bars[matcher])
        plot.setLabel("bottom", title)
        plot.setXRange(low, high, padding=0.02)

    def bin_at(self, x: float | None) -> int | None:
        if x is None or not self.edges[0] <= x <= self.edges[-1]:
            return None
        return int(np.digitize(x, self.edges[1:-1]))

    def members(self, bar: int) -> np.ndarray:
        """(matchers, trips): whether each trip is in this bar."""
        return self._bin_of == bar

    def mark(self, value: float) -> None:
        self.marker.setVisible(bool(np.isfinite(value)))
        self.marker.setValue(min(np.nan_to_num(value), self.edges[-1]))
