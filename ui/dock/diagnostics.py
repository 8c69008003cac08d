"""What a bug report needs, ready to copy."""

from __future__ import annotations

import configparser
import platform
import sys
from pathlib import Path

import numpy as np
from qgis.core import Qgis
from qgis.PyQt.QtCore import QT_VERSION_STR
from qgis.PyQt.QtGui import QFontDatabase
from qgis.PyQt.QtWidgets import QApplication, QDialog, QPlainTextEdit, QWidget

from ..engine.client import LOG, Engine
from ..engine.location import engine_python
from ..folders import PLUGIN, in_profile
from .widgets import button, column, label, row


class DiagnosticsDialog(QDialog):
    def __init__(self, engine: Engine, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("StreetMatch diagnostics")
        self.text = QPlainTextEdit(_report(engine), readOnly=True)
        self.text.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.copy = button(
            "Copy", lambda: QApplication.clipboard().setText(self.text.toPlainText())
        )
        note = label("Messages can name your files and trips: read them before you share this.")
        column(self, self.text, note, row(None, self.copy, button("Close", self.accept)))
        self.resize(620, 460)


def _report(engine: Engine) -> str:
    metadata = configparser.ConfigParser()
    metadata.read(PLUGIN / "metadata.txt", encoding="utf-8")
    facts = {
        "StreetMatch": metadata["general"]["version"],
        "QGIS": f"{Qgis.version()}, Qt {QT_VERSION_STR}",
        "QGIS's Python": f"{platform.python_version()}, numpy {np.__version__}",
        "pyqtgraph": getattr(sys.modules.get("pyqtgraph"), "__version__", "not loaded"),
        "System": platform.platform(),
        "Files": in_profile(),
        "Engine": engine_python() or "not set up",
        "Engine's status": engine.status,
        **{f"  {name}": value for name, value in engine.description.items()},
    }
    lines = [f"{name}: {value}" for name, value in facts.items()]
    report = "\n".join([*lines, "", "Recent messages:", *(LOG or ["none"])])
    return report.replace(str(Path.home()), "~")
