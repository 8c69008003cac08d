"""The dock: its tabs, and the progress and messages that they share."""

from __future__ import annotations

from html import escape
from pathlib import Path
from typing import Any

from qgis.core import QgsProject
from qgis.gui import QgisInterface, QgsDockWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import (
    QMenu,
    QProgressBar,
    QStackedWidget,
    QTabWidget,
    QToolButton,
    QWidget,
)

from ...core.errors import StreetMatchError
from .. import match_report
from ..costs.tab import CostsTab
from ..engine.client import LOG, Engine
from ..engine.location import engine_python
from ..jobs import Runner
from ..results.layers import is_draft
from ..results.workspace import Workspace
from ..sample import load_sample
from ..training.dialog import TrainingDialog
from ..training.runs import TrainingRun
from ..training.watcher import Watcher
from . import project_state
from .diagnostics import DiagnosticsDialog
from .match_tab import MatchTab
from .overview_tab import OverviewTab
from .result_bar import ResultBar
from .review_tab import ReviewTab
from .setup_page import SetupPage
from .trips_tab import TripsTab
from .widgets import Banner, OneLine, button, column, icon_button, row

_WIDTH_PX = 380


class Dock(QgsDockWidget):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__("StreetMatch", iface.mainWindow())
        self.setObjectName("StreetMatchDock")
        self._iface = iface
        self._was_shown = False
        self.engine = Engine()
        self.runner = Runner(self.engine)
        self.match_tab = MatchTab()
        self.workspace = Workspace(iface.mapCanvas(), self.runner, self.match_tab.chosen_streets)
        self.setup_page = SetupPage(self.runner)
        self.trips_tab = TripsTab(self.workspace)
        self.review_tab = ReviewTab(self.workspace)
        self.overview_tab = OverviewTab(self.workspace)
        self.costs_tab = CostsTab(self.workspace, self.match_tab.chosen_streets)
        self.result_bar = ResultBar(self.workspace)
        self.trainings = Watcher(self)
        self.training_dialog: TrainingDialog | None = None
        self.banner, self.status = Banner(), OneLine()
        self.progress = QProgressBar(textVisible=False)
        self.cancel = button("Cancel", self.runner.cancel)
        self.menu_button = icon_button("mActionOptions.svg", "Engine set-up and diagnostics")
        self._lay_out()
        self._connect()
        self._show_setup(False)
        self._show_busy(False)
        self._show_results()
        self._restore()

    def shut_down(self) -> None:
        """The state goes into the project, where a reloaded plugin finds it."""
        for signal, slot in self._project_links():
            signal.disconnect(slot)
        if self.runner.busy and not self.runner.cancellable:
            self.engine.let_finish()
        self.runner.cancel(wait=True)
        self.engine.stop()
        self.trainings.close()
        if self.training_dialog is not None:
            self.training_dialog.shut_down()
        if self.workspace.results:
            self._remember()
        self.review_tab.release_map()
        self.costs_tab.shut_down()
        self.workspace.close()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if not self._was_shown and self.width() < _WIDTH_PX:
            self._iface.mainWindow().resizeDocks([self], [_WIDTH_PX], Qt.Orientation.Horizontal)
        self._was_shown = True
        self.trainings.look()
        if not self.runner.busy:
            self.engine.warm_up()

    def _lay_out(self) -> None:
        self.first_page = QStackedWidget()
        self.first_page.addWidget(self.match_tab)
        self.first_page.addWidget(self.setup_page)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.first_page, "Match")
        self.tabs.addTab(self.trips_tab, "Trips")
        self.tabs.addTab(self.review_tab, "Review")
        self.tabs.addTab(self.overview_tab, "Overview")
        self.tabs.addTab(self.costs_tab, "Costs")
        menu = QMenu(self)
        menu.addAction("Set up the engine…", lambda: self._show_setup(True))
        menu.addAction("Diagnostics…", lambda: DiagnosticsDialog(self.engine, self).show())
        self.menu_button.setMenu(menu)
        self.menu_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.progress.setFixedWidth(90)
        footer = QWidget()
        column(footer, row(self.status, self.progress, self.cancel, self.menu_button), margin=0)
        # The buttons come and go without moving what is above them.
        footer.setFixedHeight(footer.sizeHint().height())
        body = QWidget()
        column(body, self.result_bar, self.tabs, self.banner, footer, margin=4)
        self.setWidget(body)

    def _connect(self) -> None:
        runner, workspace = self.runner, self.workspace
        self.engine.changed.connect(self._show_engine)
        runner.busy_changed.connect(self._show_busy)
        runner.progressed.connect(self._show_progress)
        runner.failed.connect(self._fail)
        runner.cancelled.connect(lambda: self.banner.say("warning", "Cancelled."))
        workspace.changed.connect(self._show_results)
        workspace.matched.connect(self._matched)
        workspace.saved.connect(self._saved)
        workspace.draft_closed.connect(self._draft_closed)
        self.match_tab.match_wanted.connect(self._match)
        self.match_tab.sample_wanted.connect(self._load_sample)
        self.match_tab.training_wanted.connect(self._open_training)
        self.tabs.currentChanged.connect(
            lambda index: self.costs_tab.take_map(self.tabs.widget(index) is self.costs_tab)
        )
        self.costs_tab.said.connect(self.banner.say)
        self.costs_tab.fits.changed.connect(self._show_results)
        self.costs_tab.fits.routed.connect(self._show_results)
        self.trainings.changed.connect(self._show_training)
        self.trainings.ended.connect(self._training_ended)
        self.setup_page.finished.connect(self._set_up)
        self.setup_page.left.connect(lambda: self._show_setup(False))
        self.trips_tab.trip_opened.connect(lambda: self.tabs.setCurrentWidget(self.review_tab))
        self.trips_tab.exported.connect(lambda path: self.banner.say("done", f"Wrote {path.name}."))
        for signal, slot in self._project_links():
            signal.connect(slot)

    def _project_links(self) -> list[tuple[Any, Any]]:
        project = QgsProject.instance()
        return [
            (project.writeProject, self._remember),
            (project.projectSaved, self._project_saved),
            (project.readProject, self._restore),
            (project.aboutToBeCleared, self._project_closing),
        ]

    def _match(self) -> None:
        try:
            self.workspace.match(self.match_tab.inputs(), self.match_tab.keep_edits.isChecked())
        except StreetMatchError as error:
            self._fail(str(error))

    def _load_sample(self) -> None:
        project = QgsProject.instance()
        was_empty, layers = not project.mapLayers(), load_sample()
        if was_empty:
            # QGIS is about to take the top layer's CRS, in whose degrees the blocks look squashed.
            self._iface.layerTreeCanvasBridge().setCanvasLayers()
            project.setCrs(layers["streets"].crs())
        self.match_tab.streets.setLayer(layers["streets"])
        self.match_tab.points.setLayer(layers["points"])
        self.match_tab.reference.setLayer(layers["true_routes"])
        self.match_tab.selected_streets.setChecked(False)
        self.match_tab.selected_points.setChecked(False)
        canvas = self._iface.mapCanvas()
        streets = layers["streets"]
        canvas.zoomToFeatureExtent(
            canvas.mapSettings().layerExtentToOutputExtent(streets, streets.extent())
        )
        self.banner.say(
            "done", "The sample is a synthetic district with simulated trips. Press Match."
        )

    def _open_training(self) -> None:
        if self.training_dialog is None:
            self.training_dialog = TrainingDialog(self.trainings, self.workspace, self)
            self.training_dialog.model_chosen.connect(self._use_model)
        self.training_dialog.open_with(self.match_tab.record())

    def _show_training(self) -> None:
        is_active = any(status.is_active for status in self.trainings.statuses.values())
        self.match_tab.train_button.setText("Training…" if is_active else "Train…")

    def _training_ended(self, run: TrainingRun) -> None:
        self.match_tab.model.refresh()
        if self.training_dialog is None or not self.training_dialog.isVisible():
            text = f"The training of '{run.name}' has ended. Press Train… to see how it went."
            self._iface.messageBar().pushInfo("StreetMatch", escape(text))

    def _use_model(self, path: Path) -> None:
        self.match_tab.use_model(path)
        self.setUserVisible(True)
        self.tabs.setCurrentWidget(self.first_page)
        self.banner.say("done", f"The next match uses the model '{path.stem}'.")

    def _matched(self, summary: dict[str, Any]) -> None:
        self.banner.say(*match_report.describe(summary))
        self.match_tab.streets_note.setText(match_report.describe_streets(summary["streets"]))
        self.tabs.setCurrentWidget(self.trips_tab)

    def _saved(self, path: Path) -> None:
        self.banner.say("done", f"Saved as {path.name}. Further corrections go straight into it.")

    def _set_up(self) -> None:
        self._show_setup(False)
        self.engine.warm_up()
        self.banner.say("done", "The engine is ready. Choose your layers, or load the sample.")

    def _fail(self, message: str) -> None:
        LOG.append(message)
        self.banner.say("error", message)
        self.setUserVisible(True)

    def _show_setup(self, wanted: bool) -> None:
        is_ready = engine_python() is not None
        self.first_page.setCurrentWidget(
            self.match_tab if is_ready and not wanted else self.setup_page
        )
        self.setup_page.back.setVisible(is_ready)
        self.tabs.setCurrentWidget(self.first_page)

    def _show_results(self) -> None:
        results, review = self.workspace.results, self.workspace.review
        if review is None and self.tabs.currentWidget() is not self.costs_tab:
            self.tabs.setCurrentWidget(self.first_page)  # Qt would move on to Costs.
        for index in range(1, self.tabs.indexOf(self.costs_tab)):
            self.tabs.setTabEnabled(index, review is not None)
        made = [layer for result in results for _, layer in result.present()]
        self.match_tab.hide_layers(made + self.costs_tab.layers())
        self._offer_to_keep_edits()

    def _offer_to_keep_edits(self) -> None:
        review = self.workspace.review
        names = ("corrections", "verified")
        has_edits = review is not None and any(review.table.values(name).any() for name in names)
        self.match_tab.keep_edits.setVisible(has_edits)

    def _show_busy(self, busy: bool) -> None:
        self.progress.setVisible(busy)
        self.cancel.setVisible(busy and self.runner.cancellable)
        self.menu_button.setVisible(not busy)
        self.match_tab.setDisabled(busy)
        self.trips_tab.export.setDisabled(busy)
        if busy:
            self.banner.hide()
        self._offer_to_keep_edits()
        self._show_engine()

    def _show_progress(self, done: float, stage: str) -> None:
        self.progress.setValue(round(100 * done))
        self.status.say(stage)

    def _show_engine(self) -> None:
        if not self.runner.busy:
            self.status.say(f"Engine: {self.engine.status if engine_python() else 'not set up'}")

    def _remember(self) -> None:
        project_state.write({**self.workspace.record(), "choices": self.match_tab.record()})

    def _restore(self) -> None:
        if state := project_state.read():
            self.workspace.restore(state)
            self.match_tab.restore(state["choices"])

    def _project_closing(self) -> None:
        if self.first_page.currentWidget() is not self.setup_page:
            self.runner.cancel(wait=True)
            self.banner.hide()

    def _project_saved(self) -> None:
        for result in self.workspace.results:
            result.in_saved_project = True
        if any(is_draft(result.path) for result in self.workspace.results):
            self._iface.messageBar().pushWarning(
                "StreetMatch",
                "The project uses an unsaved result, which is kept in your QGIS profile. "
                "Save the result in the dock before you hand the project on.",
            )

    def _draft_closed(self, path: Path) -> None:
        text = f"The unsaved result {path.stem} is kept. The dock's Open button brings it back."
        self._iface.messageBar().pushInfo("StreetMatch", escape(text))
