"""What the dock and Processing ask of the engine."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyproj

from ..job import Progress
from ..settings import Settings
from ..streets.cache import prepare
from . import job, table
from .file import read_info
from .options import CostOptions
from .routing import Router

# A user tries one pair of places after another.
_last_router: dict[tuple[str, int], Router] = {}


def fit(
    streets: str,
    routes: str,
    output: str,
    settings: Settings,
    options: dict[str, Any],
    progress: Progress,
    **inputs: str | None,
) -> dict[str, Any]:
    chosen = CostOptions(**options)
    return job.learn_to_file(
        streets, routes, output, settings, chosen, progress=progress, **inputs, overwrite=False
    )


def describe(costs: str) -> dict[str, Any]:
    return dict(read_info(costs)["summary"])


def route(
    streets: str,
    costs: str,
    settings: Settings,
    places: Sequence[Sequence[float]],
    crs: str,
    band: str | None,
) -> list[dict[str, Any]]:
    """The lines come back as WKT, in the CRS of the places."""
    network, system = prepare(streets, settings), pyproj.CRS(crs)
    key = (costs, Path(costs).stat().st_mtime_ns)
    if key not in _last_router or _last_router[key].network is not network:
        _last_router.clear()
        _last_router[key] = Router(network, table.place(job.opened(costs), network))
    routes = _last_router[key].compare(places[0], places[1], system, band)
    return list(routes.to_crs(system).to_wkt().to_dict("records"))
