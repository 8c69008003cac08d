"""The whole job, from two layers to a result. Every interface calls this."""

from __future__ import annotations

import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyproj

from . import files, result
from .batches import SHARED, Batch, BatchMatcher
from .compiled import Array
from .corrections import locate
from .errors import InputError
from .geopackage import geopackage_path
from .matchers import Matcher, load_matchers
from .metrics import METRICS, compare, pooled
from .outputs import refuse_to_replace, replacing
from .overlap import require_overlap
from .points import read_points
from .reference import read_reference, read_routes
from .result import RouteSource
from .settings import Settings
from .streets.cache import prepare
from .streets.network import Network
from .streets.path_costs import edge_speeds, with_speeds
from .trips import group_into_trips

SAMPLE = Path(__file__).parents[1] / "resources" / "sample.gpkg"
Progress: TypeAlias = Callable[[float, str], None]
_MATCHING_FROM, _MATCHING_TO = 0.1, 0.85
_WARM_UP_FIXES = 8


def match_in_memory(
    streets: files.Source,
    points: files.Source,
    settings: Settings,
    *,
    reference: RouteSource | None = None,
    corrections: Sequence[Mapping[str, Any]] = (),
    progress: Progress | None = None,
) -> result.Result:
    report, parts = progress or _ignore, defaultdict(list)
    crs, summary, info = _match(
        streets, points, settings, reference, corrections, report,
        lambda layer, table: parts[layer].append(table),
    )  # fmt: skip
    tables = {layer: pa.concat_tables(pieces) for layer, pieces in parts.items()}
    matched = result.from_tables(tables, crs, summary, info)
    report(1.0, "Done")
    return matched


def match_to_file(
    streets: files.Source,
    points: files.Source,
    output: str | os.PathLike[str],
    settings: Settings,
    *,
    reference: RouteSource | None = None,
    corrections: Sequence[Mapping[str, Any]] = (),
    overwrite: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Write a GeoPackage and return the summary. Rows wait on disk, not in memory."""
    report, output = progress or _ignore, geopackage_path(output)
    refuse_to_replace(output, streets, points, reference, settings.costs, settings.model)
    with replacing(output, overwrite) as draft, ExitStack() as stack:
        spools: dict[str, pa.RecordBatchStreamWriter] = {}

        def spool(layer: str, table: pa.Table) -> None:
            if layer not in spools:
                file = stack.enter_context(pa.OSFile(str(draft.with_name(layer)), "wb"))
                spools[layer] = stack.enter_context(pa.ipc.new_stream(file, table.schema))
            spools[layer].write_table(table)

        crs, summary, info = _match(
            streets, points, settings, reference, corrections, report, spool
        )
        stack.close()
        report(_MATCHING_TO, "Writing the result")
        layers = {
            layer: pa.ipc.open_stream(stack.enter_context(pa.OSFile(str(draft.with_name(layer)))))
            for layer in spools
        }
        result.write_layers(draft, layers, crs, summary, info)
    report(1.0, "Done")
    return summary


def evaluate_routes(
    streets: files.Source, routes: RouteSource, reference: RouteSource, settings: Settings
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Score routes against every reference route; a trip with no route counts as wholly missed."""
    network = prepare(streets, settings)
    truth = read_reference(reference, network)
    tables, totals = [], {}
    for matcher, found in read_routes(routes, network).items():
        places = found.find(truth.trip_id)
        _require_shared_trips(places, truth.trip_id, found.trip_id)
        scores = compare(found.routes.take(places), truth.routes, network.row_length_m)
        totals[matcher] = {"kind": "accuracy", "against": "reference"}
        keys = pd.DataFrame({"trip_id": truth.trip_id, "matcher": matcher, **totals[matcher]})
        tables.append(keys.join(pd.DataFrame(scores, columns=[*METRICS, "reference_m"])))
        totals[matcher] |= pooled(scores)  # type: ignore[arg-type]
    return pd.concat(tables, ignore_index=True), {"trips": len(truth.trip_id), "metrics": totals}


def reference_table(
    streets: files.Source, reference: RouteSource, settings: Settings
) -> pd.DataFrame:
    """Any kind of reference as a table of trip_id, part, seq, segment_id and forward."""
    network = prepare(streets, settings)
    return read_reference(reference, network).table(network)


def warm_up() -> None:
    """Load the model and compile every kernel, so that the first real match is quick."""
    match_in_memory(SAMPLE, SAMPLE, Settings(threads=1), reference=SAMPLE)


def _ignore(fraction: float, stage: str) -> None:
    pass


def _match(
    streets: files.Source,
    points: files.Source,
    settings: Settings,
    reference: RouteSource | None,
    corrections: Sequence[Mapping[str, Any]],
    report: Progress,
    emit: Callable[[str, pa.Table], None],
) -> tuple[pyproj.CRS, dict[str, Any], dict[str, Any]]:
    report(0.0, "Preparing the streets")
    network = _with_travel_times(prepare(streets, settings), settings.costs)
    report(0.04, "Reading the points")
    frame = read_points(points, settings)
    began = time.perf_counter()
    trips = group_into_trips(frame)
    grouping_s = time.perf_counter() - began
    del frame
    require_overlap(network, trips)
    known = None if reference is None else read_reference(reference, network)
    located, lost = locate(corrections, network, trips)

    report(0.08, "Starting the matchers (the first run compiles them, which takes a minute)")
    matchers = load_matchers(settings)
    BatchMatcher(network, trips.head(_WARM_UP_FIXES), matchers, None, located).match(slice(0, 1))

    began = time.perf_counter()
    runner = BatchMatcher(network, trips, matchers, known, located)
    if known is not None:
        _require_shared_trips(runner.true_route, trips.table["trip_id"], known.trip_id)
    batches = []
    report(_MATCHING_FROM, "Matching trips")
    for batch in runner.run(settings.threads):
        while batch.tables:
            emit(*batch.tables.pop(0))
        batches.append(batch)
        done = trips.start[batch.trips.stop] / trips.start[-1]
        report(_MATCHING_FROM + (_MATCHING_TO - _MATCHING_FROM) * float(done), "Matching trips")
    matching_s = time.perf_counter() - began

    has_truth = runner.true_route >= 0
    notes = [*trips.notes, *_street_notes(network), *(n for m in matchers for n in m.notes)]
    if known is not None and not has_truth.all():
        notes.append(f"{(~has_truth).sum():,} of {len(trips):,} trips have no reference route.")
    if lost:
        notes.append(f"{lost:,} corrections were not applied: their points are not in this job.")
    summary = {
        "points": int(trips.start[-1]),
        "trips": len(trips),
        **_tally(batches, matchers, has_truth, grouping_s, matching_s),
        "device": matchers[0].device,
        "streets": network.report,
        "notes": notes,
    }
    info = {
        "format_version": result.FORMAT_VERSION,
        "settings": asdict(settings) | _absolute(model=settings.model, costs=settings.costs),
        "model": matchers[0].describe() or None,
    }
    return network.crs, summary, info


def _absolute(**paths: str | None) -> dict[str, str]:
    """The dock matches a corrected trip again with these files, from another folder."""
    return {name: str(Path(path).expanduser().absolute()) for name, path in paths.items() if path}


def _with_travel_times(network: Network, fit: str | None) -> Network:
    if not fit:
        return network
    # Imported late: a match without a fit should not wait for scipy.
    from .costs.travel_times import read_travel_seconds

    speed_ms = edge_speeds(network, read_travel_seconds(fit, network))
    return replace(network, graph=with_speeds(network.graph, speed_ms))


def _require_shared_trips(places: Array, ours: pd.Series, theirs: pd.Series) -> None:
    if (places < 0).all():
        raise InputError(
            "The trips and the reference routes have no trip id in common: "
            f"one side has '{ours.iloc[0]}' and the other '{theirs.iloc[0]}'."
        )


def _street_notes(network: Network) -> list[str]:
    pieces = network.report["pieces"]
    return [f"The streets are in {pieces:,} pieces that do not connect."] if pieces > 1 else []


def _tally(
    batches: Sequence[Batch],
    matchers: Sequence[Matcher],
    has_truth: Array,
    grouping_s: float,
    matching_s: float,
) -> dict[str, Any]:
    names = [matcher.name for matcher in matchers]
    work = {key: sum(batch.seconds[key] for batch in batches) for key in (SHARED, *names)}
    metrics = {}
    for name in names:
        scores = np.concatenate([batch.scores[name] for batch in batches])
        if has_truth.any():
            metrics[name] = {
                "kind": "accuracy",
                "against": "reference",
                **pooled(scores[has_truth]),
            }
        elif np.isfinite(scores).any():
            other = next(other for other in names if other != name)
            metrics[name] = {"kind": "agreement", "against": other, **pooled(scores)}
    return {
        "match_seconds": {
            name: grouping_s + matching_s * (work[SHARED] + work[name]) / sum(work.values())
            for name in names
        },
        "statuses": {
            name: dict(sum((batch.statuses[name] for batch in batches), Counter[str]()))
            for name in names
        },
        "metrics": metrics,
    }
