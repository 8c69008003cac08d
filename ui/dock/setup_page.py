"""Explain the engine, and set it up."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QRadioButton, QWidget

from ...core.errors import InputError
from ..engine import installer, location
from ..jobs import Job, Runner
from ..training.runs import all_runs
from .widgets import button, column, label, row, scrolling

_EXPLANATION = (
    "Matching runs in a Python environment of its own, with PyTorch, numba and GeoPandas. "
    "It is downloaded once and kept in your QGIS profile. QGIS's own Python is not changed, "
    "and your data never leaves this computer."
)


class SetupPage(QWidget):
    finished = pyqtSignal()
    left = pyqtSignal()

    def __init__(self, runner: Runner) -> None:
        super().__init__()
        self._runner = runner
        self.cpu = QRadioButton("CPU build")
        self.gpu = QRadioButton("GPU build, for NVIDIA cards")
        self.gpu.setEnabled(sys.platform != "darwin")
        self.existing = QRadioButton("A Python that I already have")
        self.python = QgsFileWidget()
        self.python.setDialogTitle("Choose a Python program")
        self.python.setEnabled(False)
        self.existing.toggled.connect(self.python.setEnabled)
        self.cpu.setChecked(True)
        self.override = label(f"{location.OVERRIDE} is set, and overrides what you set up here.")
        self.override.setVisible(bool(os.environ.get(location.OVERRIDE)))
        self.back = button("Back", self.left.emit)
        self.start = button("Set up", self._start)
        self.start.setDefault(True)
        self.options = QWidget()
        column(
            self.options,
            label("Set up the engine", bold=True),
            label(_EXPLANATION),
            self.cpu,
            _indented(label("About 0.5 GB to download, 2 GB on disk.")),
            self.gpu,
            _indented(label("About 3 GB to download, 7 GB on disk.")),
            self.existing,
            _indented(label("3.11 or later, with the packages in the plugin's requirements.txt.")),
            _indented(self.python),
            self.override,
            None,
            margin=0,
        )
        column(self, scrolling(self.options), row(self.back, self.start))
        runner.busy_changed.connect(self.setDisabled)

    def _start(self) -> None:
        self._runner.start(self._set_up())

    def _set_up(self) -> Job:
        if self.existing.isChecked() and not Path(self.python.filePath()).is_file():
            raise InputError("Choose the Python program of an environment, such as python.exe.")
        if any(run.status().is_active for run in all_runs()):
            raise InputError("A model is training on this engine. Stop it, and resume it later.")
        # The engine in use is about to be replaced, and Windows cannot delete a running one.
        self._runner.engine.stop()
        try:
            if self.existing.isChecked():
                yield from installer.use_python(Path(self.python.filePath()))
            else:
                yield from installer.install_engine(self.gpu.isChecked())
        except installer.SetUpError:
            self.start.setText("Try again")
            raise
        self.start.setText("Set up")
        self.finished.emit()


def _indented(widget: QWidget) -> QWidget:
    holder = QWidget()
    column(holder, widget).setContentsMargins(22, 0, 0, 4)
    return holder
