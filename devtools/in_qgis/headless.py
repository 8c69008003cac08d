"""Run a script once QGIS is up, print to the terminal, and leave with the script's status."""

import os
import runpy
import sys
import traceback

from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QDockWidget
from qgis.utils import iface


def run() -> None:
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    # QGIS's own hook opens a dialog that nobody can close.
    sys.excepthook = traceback.print_exception
    iface.mainWindow().resize(1366, 768)
    iface.mainWindow().findChild(QDockWidget, "Browser").hide()
    status = 0
    try:
        runpy.run_path(os.environ["HEADLESS_SCRIPT"], run_name="__main__")
    except SystemExit as stop:
        status = int(bool(stop.code))
        if isinstance(stop.code, str):
            print(stop.code)
    except BaseException:
        traceback.print_exc()
        status = 1
    print(end="", flush=True)
    os._exit(status)


QTimer.singleShot(0, run)
