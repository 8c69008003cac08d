"""The Python API. `docs/python.md` describes it."""

from __future__ import annotations

import os
from typing import Any

import pandas as pd

from . import job
from .errors import InputError
from .files import Source
from .result import Result, RouteSource, read_result
from .settings import settings_from
from .training.job import train

__all__ = ["Result", "evaluate", "match", "read_result", "train"]


def match(
    streets: Source,
    points: Source,
    *,
    reference: RouteSource | None = None,
    progress: job.Progress | None = None,
    **options: Any,
) -> Result:
    """Match GPS points to streets. Each input is a GeoDataFrame or a path.

    `options` are those of `streetmatch match`, such as `matcher="hmm"` or `trip_field="vid"`.
    `progress` is called with the fraction done and the name of the stage.
    """
    if not isinstance(options.get("costs") or "", str | os.PathLike):
        raise InputError("`costs` is the path of a fit. Write one with the fit's `save`.")
    settings = settings_from(options)
    return job.match_in_memory(streets, points, settings, reference=reference, progress=progress)


def evaluate(
    streets: Source, routes: RouteSource, reference: RouteSource, **options: Any
) -> pd.DataFrame:
    """Score routes against reference routes: one row for each reference trip and matcher."""
    return job.evaluate_routes(streets, routes, reference, settings_from(options))[0]
