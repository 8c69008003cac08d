"""What the dock and Processing ask of the engine."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyogrio

from .. import job
from ..result import read_info
from ..settings import Settings
from . import disagreements, edits, summaries, tables
from .saving import save_copy
from .store import Store, opened

Progress = Callable[[float, str], None]


def match(
    streets: str,
    points: str,
    output: str,
    settings: Settings,
    progress: Progress,
    reference: str | None = None,
    previous: str | None = None,
) -> dict[str, Any]:
    """Match, and carry over the corrections and verified routes of the `previous` result."""
    known = job.reference_table(streets, reference, settings) if reference else None
    summary = job.match_to_file(
        streets,
        points,
        output,
        settings,
        reference=reference,
        progress=lambda done, stage: progress(0.85 * done, stage),
    )
    progress(0.85, "Comparing the routes")
    with opened(output) as store:
        _prepare(store, streets)
        if known is not None:
            tables.add_reference(store, known)
        if previous:
            progress(0.95, "Applying the corrections")
            summary["notes"] += edits.carry_over(previous, store, streets, settings)
    return summary


def adopt(result: str, copy: str) -> bool:
    """A result from the command line is reviewed in a copy. Says whether one was made."""
    read_info(result)
    with opened(result) as store:
        if tables.are_in(store):
            return False
    save_copy(result, copy)
    with opened(copy) as store:
        _prepare(store, None)
    return True


def revise(
    result: str,
    streets: str,
    trip_id: Any,
    corrections: list[dict[str, Any]],
    verified: list[dict[str, Any]],
    settings: Settings | None = None,
) -> list[Any]:
    """Returns the streets to `summarise` again, which on busy streets takes far longer than this.

    `settings` say how to read the streets, if they are not the file that was matched on.
    """
    used = edits.settings_of(read_info(result), settings)
    with opened(result) as store:
        touched = edits.apply(store, streets, used, trip_id, corrections, verified)
        return touched if summaries.are_in(store) else []


def evaluate(
    streets: str, routes: str, reference: str, output: str, settings: Settings
) -> dict[str, Any]:
    metrics, summary = job.evaluate_routes(streets, routes, reference, settings)
    pyogrio.write_dataframe(metrics, output, layer="metrics")
    return dict(summary["metrics"])


def _prepare(store: Store, streets: str | None) -> None:
    tables.add_to(store, streets and Path(streets).name)
    disagreements.find_all(store)
