"""The Python API for costs. `docs/costs.md` describes it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import pandas as pd
import shapely

from ..files import Source
from ..job import Progress
from ..plane import layer_crs
from ..result import RouteSource
from ..settings import settings_from
from ..streets.cache import prepare
from . import job
from .file import Costs, read_costs
from .options import CostOptions
from .routing import Router
from .table import place

__all__ = ["Costs", "cheapest_route", "fit_costs", "predict_costs", "read_costs"]


def fit_costs(
    streets: Source,
    routes: RouteSource,
    totals: Source | None = None,
    *,
    update: job.CostSource | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Costs:
    """Learn each directed street's cost from the routes' travel times, or from `totals`.

    With `update`, that fit takes the routes as new trips, and is itself left as it is.
    `options` are those of `streetmatch costs`, such as `intercept=True` or `bands=[7, 19]`.
    """
    names = {field.name for field in dataclasses.fields(CostOptions)} & options.keys()
    chosen = CostOptions(**{name: options.pop(name) for name in names})
    return job.learn(
        streets,
        routes,
        settings_from(options),
        chosen,
        totals=totals,
        update=update,
        progress=progress,
    )


def predict_costs(
    streets: Source, costs: job.CostSource, routes: RouteSource, **options: Any
) -> pd.DataFrame:
    """Each trip's `length_m`, its `predicted` total, and the `baseline`'s."""
    return job.predict(streets, costs, routes, settings_from(options))


def cheapest_route(
    streets: Source,
    costs: job.CostSource,
    start: Sequence[float] | shapely.Point,
    end: Sequence[float] | shapely.Point,
    *,
    crs: Any = None,
    band: str | None = None,
    **options: Any,
) -> gpd.GeoDataFrame:
    """The cheapest route and then the shortest. Places are x, y in `crs`, or the streets' CRS."""
    network = prepare(streets, settings_from(options))
    router = Router(network, place(job.opened(costs), network))
    start, end = (at.coords[0] if isinstance(at, shapely.Point) else at for at in (start, end))
    return router.compare(start, end, layer_crs(network.crs, crs and str(crs), "places"), band)
