"""Start, follow, stop and resume training. Closing the dialog leaves the job alone."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QDialog, QLabel, QStackedWidget, QWidget

from ...core.errors import StreetMatchError
from ...core.training.options import USUAL_MINUTES
from ...core.training.run_folder import Status
from .. import options
from ..dock import file_dialogs
from ..dock.widgets import Banner, OneLine, button, choice, column, confirmed, icon_button, row
from ..engine.location import required_python
from ..jobs import InThread, Job, Runner, Stage
from ..results.workspace import Workspace
from . import wording
from .new_run_form import NewRunForm, minutes_box
from .run_page import RunPage
from .runs import TrainingRun
from .watcher import Watcher


class TrainingDialog(QDialog):
    model_chosen = pyqtSignal(object)

    def __init__(self, watcher: Watcher, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Train a model")
        self._watcher = watcher
        self._shown: tuple[TrainingRun | None, str] = (None, Status.state)
        self._titles: dict[str, str] = {}
        self.runner = Runner(workspace.runner.engine)
        self.runs = choice({"": "New model"})
        self.runs.setAccessibleName("Training run")
        self.form, self.page = NewRunForm(workspace), RunPage(self.runner)
        self.banner, self.status = Banner(), OneLine()
        self.save = icon_button("mActionFileSaveAs.svg", "Save a copy of the model", self._save)
        self.delete = icon_button("mActionDeleteSelected.svg", "Delete the model", self._delete)
        self.start = button("Start", lambda: self.runner.start(self._start()))
        self.cancel = button("Cancel", self.runner.cancel)
        self.stop = button("Stop", partial(self._act, self._stop), "Keeps the best model so far")
        self.resume = button("Resume", partial(self._act, self._resume))
        self.more_minutes, self.device = minutes_box(), choice(options.DEVICES)
        self.use = button("Use this model", self._use)
        self.close_button = button("Close", self.hide)
        self._lay_out()

        self.runs.activated.connect(self._show)
        self.runner.busy_changed.connect(self._show_busy)
        self.runner.progressed.connect(lambda _, stage: self.status.say(stage))
        self.runner.failed.connect(partial(self.banner.say, "error"))
        watcher.changed.connect(self._list_runs)
        self._show_busy(False)

    @property
    def run(self) -> TrainingRun | None:
        return self._watcher.runs.get(self.runs.currentData())

    def open_with(self, record: dict[str, Any]) -> None:
        """Show a job that is alive, or else the latest. `record` has the dock's choices."""
        if not self.isVisible():
            self.form.start_from(record)
            self.show()
            self._watcher.look()
            alive = [name for name, status in self._watcher.statuses.items() if status.is_active]
            self._select(next(iter([*alive, *self._watcher.runs]), ""))
        self.raise_()
        self.activateWindow()

    def shut_down(self) -> None:
        self.runner.cancel(wait=True)
        self.hide()

    def _lay_out(self) -> None:
        self.pages = QStackedWidget()
        self.pages.addWidget(self.form)
        self.pages.addWidget(self.page)
        self.resuming = QWidget()
        line = row(self.resume, QLabel("for"), self.more_minutes, QLabel("on"), self.device, None)
        column(self.resuming, line, margin=0)
        self.device.setMinimumContentsLength(16)
        buttons = (self.cancel, self.start, self.stop, self.use, self.close_button)
        for each in (*buttons, self.resume):
            each.setAutoDefault(False)
        top = row(self.runs, self.save, self.delete)
        column(self, top, self.pages, self.banner, self.resuming, row(self.status, *buttons))
        self.layout().setContentsMargins(9, 9, 9, 9)
        self.resize(600, 600)

    def _list_runs(self) -> None:
        if not self.isVisible():
            return
        titles = {name: f"{name}: {s.state}" for name, s in self._watcher.statuses.items()}
        if titles != self._titles:
            self._titles, chosen = titles, self.runs.currentData()
            self.runs.clear()
            for name, title in {"": "New model", **titles}.items():
                self.runs.addItem(title, name)
            self.runs.setCurrentIndex(max(self.runs.findData(chosen), 0))
        self._show()

    def _select(self, name: str) -> None:
        self.runs.setCurrentIndex(max(self.runs.findData(name), 0))
        self._show()

    def _show(self) -> None:
        run = self.run
        status = self._watcher.statuses[run.name] if run else Status()
        has_ended = run is not None and not status.is_active
        has_model = run is not None and has_ended and run.model.exists()
        self.pages.setCurrentWidget(self.page if run else self.form)
        self.start.setVisible(run is None)
        self.stop.setVisible(status.is_active)
        self.stop.setEnabled(status.state != "stopping")
        self.resuming.setVisible(has_ended)
        if not self.runner.busy:
            self.status.say("The job goes on if you close this, or QGIS." * status.is_active)
        self.use.setVisible(has_model)
        self.save.setEnabled(has_model)
        self.delete.setEnabled(has_ended)
        if run is not None:
            self.page.show_run(run, status)
        before, self._shown = self._shown, (run, status.state)
        if self._shown != before:
            self.banner.hide()
            if run is not None and has_ended:
                self._show_ending(run, status)

    def _show_ending(self, run: TrainingRun, status: Status) -> None:
        if status.summary is not None:
            level = "done" if status.summary["is_better"] else "warning"
            self.banner.say(level, status.summary["verdict"])
        elif status.state == "stopped":
            self.banner.say("warning", "Stopped before training began.")
        else:
            self.banner.say("error", wording.describe_failure(run, status))
        left = status.steps[-1]["seconds_left"] / 60 if status.steps else 0
        with suppress(StreetMatchError):  # The page's title says that the run is damaged.
            request = run.request()
            usual = request.options.max_minutes or USUAL_MINUTES[request.options.architecture]
            self.more_minutes.setValue(usual if status.state == "finished" else left or usual)
            self.device.setCurrentIndex(self.device.findData(request.settings.device))

    def _show_busy(self, busy: bool) -> None:
        self._watcher.look()
        self.cancel.setVisible(busy)
        for widget in (self.runs, self.form, self.start, self.resuming):
            widget.setDisabled(busy)

    def _act(self, job: Callable[[TrainingRun], Job]) -> None:
        if self.run is not None:
            self.runner.start(job(self.run))

    def _start(self) -> Job:
        self.banner.hide()
        run, inputs, chosen = self.form.chosen_run()
        yield Stage("Reading the layers", 0, 1)
        yield InThread(partial(run.start, inputs, chosen))
        self.form.name.clear()
        self._watcher.look()
        self._select(run.name)

    def _stop(self, run: TrainingRun) -> Job:
        yield Stage("Stopping", 0, 1)
        run.request_stop()

    def _resume(self, run: TrainingRun) -> Job:
        yield Stage("Resuming", 0, 1)
        required_python()
        status = self._watcher.statuses[run.name]
        seconds = [row["seconds"] for row in (*status.steps[-1:], *status.validations[-1:])]
        total = max([*seconds, 0]) / 60 + self.more_minutes.value()
        run.resume(max_minutes=total, device=self.device.currentData())
        run.launch()

    def _use(self) -> None:
        if self.run is not None:
            self.hide()
            self.model_chosen.emit(self.run.model)

    def _save(self) -> None:
        run = self.run
        if run and (path := file_dialogs.save_path(self, "Save the model", run.model.name)):
            self.runner.start(self._copy(run, path))

    def _copy(self, run: TrainingRun, path: Path) -> Job:
        yield Stage("Saving", 0, 1)
        yield InThread(lambda progress: run.copy_model(path))

    def _delete(self) -> None:
        run = self.run
        if run and confirmed(self, f"Delete the model '{run.name}' and its training run?"):
            run.delete()
            self._watcher.look()
