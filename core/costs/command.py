"""`streetmatch costs`. Heavy imports wait until it runs, so `--help` is instant."""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..settings import Settings
from . import wording
from .options import CostOptions

ABOUT = "Learn what each street costs from whole trips."


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(in_words=_in_words)
    add = parser.add_argument
    add("--totals", metavar="CSV", help="trip_id and a number; default: the routes' travel times")
    add("--totals-field", metavar="FIELD", help="default: the only other field")
    add("--intercept", action="store_true", help="each total has a fixed part, as a fare has")
    rule = "totals are ratings out of TOP; a trip costs its shortfall times its kilometres"
    add("--rating", type=float, metavar="TOP", help=rule)
    add("--tie-directions", action="store_true", help="one cost for both directions of a street")
    add("--bands", default="", metavar="HOURS", help="when time bands begin, as in 7,10,16,19:30")
    add("--time-zone", metavar="ZONE", help="of the bands and of local times; default: UTC")
    chosen = "of the prior; 0 is plain least squares; default: chosen on held-out trips"
    add("--strength", type=float, metavar="S", help=chosen)
    add("--quiet", action="store_true", help="show no progress bar")
    add = parser.add_argument_group("taking new trips into a saved fit").add_argument
    add("--update", metavar="FIT.gpkg", help="go on from this fit, which is left as it is")
    forgetting = "a trip counts half after this many later ones; default: nothing is forgotten"
    add("--half-life", type=float, metavar="TRIPS", help=forgetting)
    add(
        "--batch-size", type=int, metavar="TRIPS", help="default: a tenth of the trips, at least 32"
    )


def run(
    arguments: argparse.Namespace, settings: Settings, progress: Callable[[float, str], None]
) -> dict[str, Any]:
    from .job import learn_to_file

    names = [field.name for field in dataclasses.fields(CostOptions)]
    return learn_to_file(
        arguments.streets,
        arguments.routes,
        arguments.output,
        settings,
        CostOptions(**{name: getattr(arguments, name) for name in names}),
        totals=arguments.totals,
        update=arguments.update,
        overwrite=arguments.overwrite,
        progress=progress,
    )


def _in_words(summary: dict[str, Any], output: Path) -> str:
    return "\n".join([*wording.in_words(summary), f"Wrote {output}"])
