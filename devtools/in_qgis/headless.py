"""Run a script once QGIS is up, print to the terminal, and leave with the script's status."""

import os
import runpy
import sys
import traceback

from qgis.PyQt.QtCore import QTimer
from qgis.utils import iface


def run() -> None:
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    sys.excepthook = sys.__excepthook__  # QGIS's own hook opens a dialog that nobody can close.
    iface.mainWindow().resize(1366, 768)
    status = 0
    try:
        runpy.run_path(os.environ["HEADLESS_SCRIPT"], run_name="__main__")
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 1
    except BaseException:
        traceback.print_exc()
        status = 1
    print(end="", flush=True)
    os._exit(status)


QTimer.singleShot(0, run)
