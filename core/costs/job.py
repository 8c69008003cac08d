"""The whole job, from streets and routes to a fit. Every interface calls this."""

from __future__ import annotations

import os
from dataclasses import asdict, replace
from typing import Any, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from .. import files
from ..errors import InputError
from ..geopackage import geopackage_path
from ..job import Progress
from ..outputs import refuse_to_replace, replacing
from ..result import RouteSource
from ..settings import Settings
from ..streets.cache import prepare, read_streets
from ..streets.network import Network
from ..streets.rows import drivable_rows
from . import held_out, online, table
from .cells import Cells
from .directed import describe
from .file import FORMAT_VERSION, Costs, read_costs
from .fit import fit
from .options import MEASURED, NEVER_DRIVEN, RATING, TIME, TOGETHER, TOTAL, CostOptions
from .reading import Paths, Trips
from .state import Fitted

CostSource: TypeAlias = "str | os.PathLike[str] | Costs"
_KEPT_BY_UPDATES = ("intercept", "rating", "tie_directions", "bands", "strength")
_CLASS_SHARES = (0.2, 0.4, 0.6, 0.8)
_QUANTITIES = {TIME: "travel times", TOTAL: "totals", RATING: "ratings"}


def learn(
    streets: files.Source,
    routes: RouteSource,
    settings: Settings,
    options: CostOptions,
    *,
    totals: files.Source | None = None,
    points: files.Source | None = None,
    update: CostSource | None = None,
    progress: Progress | None = None,
) -> Costs:
    """Fit afresh, or go on from the fit `update`. `points` go with a table of segments."""
    report = progress or (lambda done, stage: None)
    report(0.0, "Preparing the streets")
    network = prepare(streets, settings)
    old = None if update is None else opened(update)
    options = options if old is None else _inherited(options, old)
    quantity = _quantity(options, totals is not None, old)
    time_zone = settings.time_zone if old is None else old.info["time_zone"]
    settings = _in_zone(settings, time_zone)
    report(0.05, "Reading the routes")
    paths = Paths(routes, network, settings)
    trips = paths.with_times(points) if totals is None else paths.with_totals(totals, options)
    del paths
    _require_usable(trips, options)
    was_driven = np.bincount(trips.seen.shares.indices, minlength=2 * len(network.rows)) > 0

    def fitting(done: float, stage: str) -> None:
        report(0.2 + 0.7 * done, stage)

    if old is None:
        cells = Cells(describe(network), options)
        trips = trips._replace(seen=cells.gather(trips.seen, time_zone))
        fitted = fit(cells, trips.seen, trips.lots(), quantity, fitting)
    else:
        cells, model, state, lost = table.place(old, network)
        was_driven |= (state.trips[cells.of_token] > 0).any(axis=0) & (not options.tie_directions)
        trips = trips.oldest_first()
        seen = cells.gather(trips.seen, time_zone)
        fitted = online.update(cells, model, state, seen, options, fitting)
        if options.bands and settings.time_zone != time_zone:
            trips.notes.append(f"The time bands stay in the fit's time zone, {time_zone}.")
        if lost:
            trips.notes.append(f"{lost:,} costs are left out: their streets are gone or changed.")

    report(0.9, "Writing the costs")
    rows = table.to_table(network, cells, fitted.state, was_driven)
    info = {
        "format_version": FORMAT_VERSION,
        "options": asdict(options),
        "time_zone": time_zone,
        "model": asdict(fitted.model),
        "fixed_part": table.fixed_part(fitted.state),
    }
    tested = trips.labels.join(fitted.held_out, how="inner").reset_index(drop=True)
    summary = _summary(trips, fitted, rows, options, old)
    return Costs(_with_lines(rows, streets, network, settings), tested, summary, info)


def learn_to_file(
    streets: files.Source,
    routes: files.Source,
    output: str | os.PathLike[str],
    settings: Settings,
    options: CostOptions,
    *,
    overwrite: bool = False,
    progress: Progress | None = None,
    **inputs: Any,
) -> dict[str, Any]:
    """Write a GeoPackage and return the summary. `inputs` are those of `learn`."""
    output = geopackage_path(output)
    refuse_to_replace(output, streets, routes, *inputs.values())
    with replacing(output, overwrite) as draft:
        costs = learn(streets, routes, settings, options, progress=progress, **inputs)
        costs.write(draft)
    if progress:
        progress(1.0, "Done")
    return costs.summary


def predict(
    streets: files.Source, source: CostSource, routes: RouteSource, settings: Settings
) -> pd.DataFrame:
    network, costs = prepare(streets, settings), opened(source)
    cells, model, state, _ = table.place(costs, network)
    trips = Paths(routes, network, _in_zone(settings, costs.info["time_zone"])).whole()
    _require_usable(trips, cells.options)
    seen = cells.gather(trips.seen, costs.info["time_zone"])
    totals = held_out.by_trip(seen, seen.shares @ state.cost, model.baseline)
    return trips.labels.assign(length_m=seen.length_m).join(totals[["predicted", "baseline"]])


def opened(source: CostSource) -> Costs:
    return source if isinstance(source, Costs) else read_costs(source, geometry=False)


def _in_zone(settings: Settings, of_fit: str) -> Settings:
    """Unless another zone is named, times without an offset are read as the fit read its own."""
    is_default = settings.time_zone == Settings.time_zone
    return replace(settings, time_zone=of_fit) if is_default else settings


def _inherited(options: CostOptions, old: Costs) -> CostOptions:
    kept, unset = CostOptions(**old.info["options"]), CostOptions()
    for name in _KEPT_BY_UPDATES:
        asked = getattr(options, name)
        if asked not in (getattr(kept, name), getattr(unset, name)):
            raise InputError(
                f"An update keeps the options of its fit, and --{name.replace('_', '-')} differs. "
                "Leave it out, or make a new fit."
            )
    return replace(options, **{name: getattr(kept, name) for name in _KEPT_BY_UPDATES})


def _quantity(options: CostOptions, has_totals: bool, old: Costs | None) -> str:
    quantity = TIME if not has_totals else TOTAL if options.rating is None else RATING
    if old is not None and (before := old.summary["quantity"]) != quantity:
        advice = "Leave out" if has_totals else "Give the new trips' values with"
        raise InputError(f"The fit to update is of {_QUANTITIES[before]}. {advice} --totals.")
    if not has_totals and (options.intercept or options.rating is not None):
        raise InputError("A fixed part or a rating needs a value for each trip: use --totals.")
    if old is None and (options.half_life or options.batch_size):
        raise InputError("A half-life and a batch size are for updates: use --update as well.")
    return quantity


def _require_usable(trips: Trips, options: CostOptions) -> None:
    if not len(trips.seen.total):
        raise InputError("No trip has both a route and a time or total to learn from.")
    if options.bands and (untimed := np.isnan(trips.seen.start_s)).any():
        trip = trips.labels["trip_id"].iloc[trips.seen.trip[untimed][0]]
        raise InputError(f"Time bands need routes with times, and trip {trip} has no entry_time.")


def _with_lines(
    rows: pd.DataFrame, streets: files.Source, network: Network, settings: Settings
) -> gpd.GeoDataFrame:
    """Each line runs the way of travel."""
    frame = read_streets(streets, settings)
    token = rows.index.to_numpy()
    lines = shapely.force_2d(drivable_rows(frame, settings).lines)[token // 2]
    lines[token % 2 == 0] = shapely.reverse(lines[token % 2 == 0])
    return gpd.GeoDataFrame(rows.reset_index(drop=True), geometry=lines, crs=network.crs)


def _summary(
    trips: Trips, fitted: Fitted, rows: pd.DataFrame, options: CostOptions, old: Costs | None
) -> dict[str, Any]:
    count, errors = len(np.unique(trips.seen.trip)), held_out.summarise(fitted.held_out)
    statuses, driven = (MEASURED, TOGETHER, NEVER_DRIVEN), rows[rows["trips"] > 0]
    return {
        "quantity": fitted.model.quantity,
        "trips": count,
        "earlier_trips": old.summary["trips"] + old.summary["earlier_trips"] if old else 0,
        "observations": len(trips.seen.total),
        "outliers": fitted.outliers,
        "segments": {status: int((rows["status"] == status).sum()) for status in statuses},
        "bands": options.band_names,
        "class_limits": np.quantile(driven["cost_per_km"], _CLASS_SHARES).tolist(),
        "fixed_part": float(fitted.state.cost[-1]) if options.intercept else None,
        "strength": fitted.model.strengths["own"],
        "held_out": errors,
        "notes": trips.notes,
    }
