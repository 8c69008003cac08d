"""Run the QGIS desktop application with a script, in a profile of its own."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from . import ROOT, WORK
from .environments import PLOTS, engine_python, qgis_prefix, shared_variables
from .package import write_folder

PLUGINS = WORK / "plugins"


def has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def run_script(
    script: Path, version: str, profiles: Path, *, offscreen: bool, bare: bool = False, **extra: str
) -> int:
    """A `bare` QGIS has neither the plugin, nor an engine, nor pyqtgraph."""
    prefix = qgis_prefix(version)
    variables = _activated(prefix, dict(os.environ) if bare else shared_variables())
    variables.update(extra)
    if bare:
        variables.pop("STREETMATCH_PYTHON", None)
    else:
        write_folder(PLUGINS)
        variables["QGIS_PLUGINPATH"] = str(PLUGINS)
        variables["PYTHONPATH"] += os.pathsep + str(PLOTS)
        variables.setdefault("STREETMATCH_PYTHON", str(engine_python()))
    if offscreen:
        # QGIS will not start without DISPLAY, although offscreen it never reads it.
        headless = {"QT_QPA_PLATFORM": "offscreen", "DISPLAY": "", "QT_FONT_DPI": "96"}
        variables = {**headless, "QT_LOGGING_RULES": "default.warning=false", **variables}
    options: list[str | Path] = ["--nologo", "--noversioncheck", "--profiles-path", profiles]
    options += [
        "--code",
        script,
        "--globalsettingsfile",
        Path(__file__).with_name("qgis_settings.ini"),
    ]
    return subprocess.run([_program(prefix), *options], env=variables, cwd=ROOT).returncode


def _program(prefix: Path) -> Path:
    places = ("bin/qgis", "Library/bin/qgis.exe", "QGIS.app/Contents/MacOS/QGIS")
    return next(prefix / place for place in places if (prefix / place).exists())


def _activated(prefix: Path, variables: dict[str, str]) -> dict[str, str]:
    """What conda's activation scripts would set for QGIS, GDAL and PROJ."""
    base = prefix / "Library" if os.name == "nt" else prefix
    python = base / ("python" if os.name == "nt" else "share/qgis/python")
    return {
        **variables,
        "PATH": os.pathsep.join([str(base / "bin"), str(prefix), variables["PATH"]]),
        "PYTHONPATH": os.pathsep.join([str(python), str(python / "plugins")]),
        "QGIS_PREFIX_PATH": str(base),
        "QT_PLUGIN_PATH": str(base / "plugins"),
        "GDAL_DATA": str(base / "share/gdal"),
        "GDAL_DRIVER_PATH": str(base / "lib/gdalplugins"),
        "PROJ_DATA": str(base / "share/proj"),
    }
