"""One training run: its curves while it goes on, and how the model compares when it has ended."""

from __future__ import annotations

from qgis.PyQt.QtWidgets import QProgressBar, QWidget

from ...core.errors import StreetMatchError
from ...core.training.run_folder import Status
from ..dock.metrics_table import MetricsTable
from ..dock.widgets import OneLine, PlotHolder, colour_key, column, label, row
from ..jobs import Runner
from ..results import matchers
from . import wording
from .runs import TrainingRun

COLOURS = {"new": "#009e73", "bundled": matchers.MODEL_COLOUR, "hmm": matchers.HMM_COLOUR}


class RunPage(QWidget):
    def __init__(self, runner: Runner) -> None:
        super().__init__()
        self._status = Status()
        self.title, self.stage, self.pace = label(bold=True), OneLine(), label()
        self.progress = QProgressBar(textVisible=False)
        self.holder = PlotHolder(runner, self._make_plot)
        self.holder.setMinimumHeight(170)
        self.key, self.notes = label(), label()
        colour_key(self.key, {wording.COMPARED[name]: c for name, c in COLOURS.items()})
        self.compared, self.comparison = label(), MetricsTable()
        column(
            self,
            self.title,
            row(self.stage, self.progress),
            self.pace,
            self.holder,
            row(label("The ringed model is kept."), self.key),
            self.notes,
            self.compared,
            self.comparison,
            margin=0,
        ).setStretchFactor(self.holder, 1)
        self.holder.ready.connect(self._draw)

    def show_run(self, run: TrainingRun, status: Status) -> None:
        self._status, summary = status, status.summary
        try:
            self.title.setText(wording.describe_request(run.request()))
        except StreetMatchError as error:
            self.title.setText(str(error))
        is_stopping = status.state == "stopping"
        self.stage.say("Stopping, and keeping the best model" if is_stopping else status.stage)
        self.stage.setVisible(status.is_active)
        self.progress.setVisible(status.is_active)
        # With no range, the bar only shows that something is going on.
        self.progress.setMaximum(1000 if status.steps else 0)
        self.progress.setValue(round(1000 * status.steps[-1]["done"]) if status.steps else 0)
        self.pace.setText(wording.describe_pace(status))
        self.notes.setText("\n".join(status.notes))
        self.notes.setVisible(bool(status.notes))
        self.compared.setVisible(summary is not None)
        self.comparison.setVisible(summary is not None)
        if summary is not None:
            self.compared.setText(wording.describe_comparison(summary))
            self.comparison.fill({t: summary["metrics"][n] for n, t in wording.COMPARED.items()})
        self._draw()

    def _make_plot(self) -> QWidget:
        from ..plots.training_plot import TrainingPlot

        return TrainingPlot(COLOURS)

    def _draw(self) -> None:
        if self.holder.plot is not None:
            self.holder.plot.draw(self._status)
