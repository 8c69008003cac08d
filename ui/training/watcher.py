"""Follow the training runs, whichever QGIS started them."""

from __future__ import annotations

from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ...core.training.run_folder import Status
from .runs import TrainingRun, all_runs

_POLL_MS = 500


class Watcher(QObject):
    """`runs` and `statuses` go by name. It polls only while a job is alive."""

    changed = pyqtSignal()
    ended = pyqtSignal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.runs: dict[str, TrainingRun] = {}
        self.statuses: dict[str, Status] = {}
        self._timer = QTimer(self, interval=_POLL_MS, singleShot=True)
        self._timer.timeout.connect(self.look)

    def close(self) -> None:
        self._timer.stop()

    def look(self) -> None:
        # A run that is already known reads only what its job has added.
        self.runs = {run.name: self.runs.get(run.name, run) for run in all_runs()}
        before, self.statuses = self.statuses, {n: run.status() for n, run in self.runs.items()}
        self.changed.emit()
        for name, status in self.statuses.items():
            if status.is_active:
                self._timer.start()
            elif name in before and before[name].is_active:
                self.ended.emit(self.runs[name])
