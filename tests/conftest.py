import runpy
from importlib.util import find_spec
from pathlib import Path

INSIDE_QGIS = find_spec("qgis") is not None

# `dev.py test` runs tests/ui inside QGIS, and all the others in the engine's environment.
if not INSIDE_QGIS:
    collect_ignore = ["ui"]
    runpy.run_path(str(Path(__file__).parents[1] / "core" / "launch.py"))["import_package"]()
