"""Find pyqtgraph, which QGIS does not ship. Set-up puts it in a folder of its own."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from pathlib import Path

from qgis.PyQt.QtCore import QT_VERSION_STR

from ..folders import in_profile


def folder() -> Path:
    return in_profile("plots") / f"python{sys.version_info.major}.{sys.version_info.minor}"


def is_installed() -> bool:
    return (folder() / "pyqtgraph").is_dir() or importlib.util.find_spec("pyqtgraph") is not None


def load() -> bool:
    if not is_installed():
        return False
    if importlib.util.find_spec("pyqtgraph") is None:
        sys.path.append(str(folder()))
        importlib.invalidate_caches()
    os.environ.setdefault("PYQTGRAPH_QT_LIB", f"PyQt{QT_VERSION_STR[0]}")
    importlib.import_module("pyqtgraph")
    return True
