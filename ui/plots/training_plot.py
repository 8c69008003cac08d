"""A training run over time: its loss, and its mismatch on the validation trips."""

from __future__ import annotations

from typing import Any

import pyqtgraph as pg
from qgis.PyQt.QtCore import Qt

from ...core.training.run_folder import Status
from .frame import PlotFrame

_WORST_MISMATCH_SHOWN = 1.5


class TrainingPlot(PlotFrame):
    """`colours` has "new", and each rival whose mismatch is drawn as a level line."""

    def __init__(self, colours: dict[str, str]) -> None:
        super().__init__(["Loss", "Validation mismatch"])
        above, below = self.plots
        below.setXLink(above)
        below.setLabel("bottom", "Minutes")
        own = colours["new"]
        self.loss = above.plot(pen=pg.mkPen(own))
        dots = {"symbol": "o", "symbolBrush": own, "symbolPen": None}
        self.mismatch = below.plot(pen=pg.mkPen(own, width=2), symbolSize=5, **dots)
        ring = {"symbol": "o", "symbolBrush": None, "symbolPen": pg.mkPen(own, width=1.5)}
        self.best = below.plot(pen=None, symbolSize=13, **ring)
        self.baselines = {
            name: below.addLine(y=0, pen=pg.mkPen(colour, width=1.5, style=Qt.PenStyle.DashLine))
            for name, colour in colours.items()
            if name != "new"
        }

    def draw(self, status: Status) -> None:
        self.loss.setData(*_series(status.steps, "loss"))
        minutes, mismatch = _series(status.validations, "mismatch")
        self.mismatch.setData(minutes, mismatch)
        self.best.setData(
            *_series([v for v in status.validations if v["is_best"]][-1:], "mismatch")
        )
        for name, line in self.baselines.items():
            line.setVisible(name in status.baselines)
            line.setValue(status.baselines.get(name, 0))
        seconds = [row["seconds"] for row in (*status.steps[-1:], *status.validations[-1:])]
        self.plots[0].setXRange(0, max([*seconds, 6]) / 60, padding=0.03)
        top = min(max([*mismatch, *status.baselines.values(), 0.01]), _WORST_MISMATCH_SHOWN)
        self.plots[1].setYRange(0, top, padding=0.1)


def _series(rows: list[dict[str, Any]], name: str) -> tuple[list[float], list[float]]:
    return [row["seconds"] / 60 for row in rows], [row[name] for row in rows]
