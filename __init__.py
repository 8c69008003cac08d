"""StreetMatch: a QGIS plugin, and a Python package, that matches GPS points to streets."""

from __future__ import annotations

from importlib import import_module
from typing import Any

# Loaded on first use: QGIS imports this file, and must not import the engine's libraries.
_MODULES = {
    **dict.fromkeys(("match", "evaluate", "train", "read_result", "Result"), ".core.api"),
    **dict.fromkeys(
        ("fit_costs", "predict_costs", "cheapest_route", "read_costs", "Costs"), ".core.costs.api"
    ),
    **dict.fromkeys(
        ("StreetMatchError", "InputError", "ModelError", "OutputError"), ".core.errors"
    ),
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(_MODULES[name], __name__), name)


def classFactory(iface: Any) -> Any:
    from .plugin import StreetMatchPlugin

    return StreetMatchPlugin(iface)
