"""Match the sample from the dock. With DEMO_OUTPUT set, also save a screenshot and the result."""

import os
import sys
from pathlib import Path
from typing import Any

import qgis.utils
from qgis.PyQt.QtCore import QEventLoop, QTimer
from qgis.utils import iface


def finish(dock: Any) -> None:
    """Wait for the dock's job, and for the map to be drawn."""
    loop = QEventLoop()
    while True:
        QTimer.singleShot(300, loop.quit)
        loop.exec()
        if not dock.runner.busy and not iface.mapCanvas().isDrawing():
            break
    if dock.banner.isVisible() and dock.banner.level == "error":
        sys.exit(dock.banner.label.text())


def demo() -> None:
    if "streetmatch" not in qgis.utils.plugins:
        qgis.utils.loadPlugin("streetmatch")
        qgis.utils.startPlugin("streetmatch")
    dock = qgis.utils.plugins["streetmatch"].dock
    dock.setUserVisible(True)
    dock.match_tab.sample_button.click()
    dock.match_tab.match_button.click()
    if output := os.environ.get("DEMO_OUTPUT"):
        print("Matching the sample. The first run compiles the matcher, which takes a minute.")
        finish(dock)
        result, screenshot = Path(output, "demo.gpkg"), Path(output, "demo.png")
        iface.messageBar().clearWidgets()
        finish(dock)
        iface.mainWindow().grab().save(str(screenshot))
        dock.workspace.save(dock.workspace.review, result)
        finish(dock)
        qgis.utils.unloadPlugin("streetmatch")
        print(screenshot, result, sep="\n")


if os.environ.get("DEMO_OUTPUT"):
    demo()
else:
    QTimer.singleShot(0, demo)
