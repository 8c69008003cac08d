"""Keep the dock's choices and its list of results in the QGIS project."""

from __future__ import annotations

import json
from typing import Any

from qgis.core import QgsProject

_VERSION = 1
_ENTRY = ("StreetMatch", "state")


def write(state: dict[str, Any]) -> None:
    QgsProject.instance().writeEntry(*_ENTRY, json.dumps({"version": _VERSION, **state}))


def read() -> dict[str, Any] | None:
    """None if the project has no state that this release can read."""
    text, found = QgsProject.instance().readEntry(*_ENTRY)
    state = json.loads(text) if found else {}
    return state if state.get("version") == _VERSION else None
