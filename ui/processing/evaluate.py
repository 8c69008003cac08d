"""`streetmatch:evaluate`."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from qgis.core import QgsProcessingOutputNumber, QgsProcessingParameterFeatureSink

from ...core.settings import Settings
from .. import options
from ..inputs import export_routes, export_streets, part
from ..results import matchers
from ..results.trip_table import METRICS
from .algorithm import Algorithm, Run, SourceType

_HELP = (
    "Measures the accuracy of routes against reference routes: route mismatch, Acc1, Acc2, "
    "Jaccard and BLEU for each trip and matcher.\n"
    "The routes are the Segments layer of a match, or any table of trip_id, seq, segment_id and "
    "forward. The reference is such a table too, or a line layer with a trip id. Both must have "
    "been made on the given streets.\n"
    "The numeric outputs sum up all trips, for the first matcher if there are several."
)


class Evaluate(Algorithm):
    def name(self) -> str:
        return "evaluate"

    def displayName(self) -> str:
        return "Evaluate routes against a reference"

    def shortHelpString(self) -> str:
        return _HELP

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        self.add_streets()
        self.add_routes("ROUTES", "Routes", "The Segments layer of a match, or a table like it.")
        self.add_routes("REFERENCE", "Reference routes", options.HELP["reference"])
        self.add(QgsProcessingParameterFeatureSink("METRICS", "Metrics", SourceType.TypeVector))
        for name, title in METRICS.items():
            self.addOutput(QgsProcessingOutputNumber(name.upper(), title))

    def perform(self, run: Run) -> dict[str, Any]:
        reading = part(run.progress, 0, 0.3)
        chosen = Settings(**run.field_settings(*options.STREET_FIELDS))
        streets, settings = export_streets(run.snapshot("STREETS"), chosen, reading)
        routes = {
            name.lower(): export_routes(run.snapshot(name), run.folder, reading)
            for name in ("ROUTES", "REFERENCE")
        }
        output = run.folder / "metrics.gpkg"
        run.progress(0.3, "Comparing the routes")
        totals = run.ask(
            "evaluate",
            0.3,
            0.9,
            streets=streets,
            **routes,
            settings=asdict(settings),
            output=output,
        )
        names = matchers.in_order(totals)
        for name in names:
            figures = ", ".join(f"{t} {totals[name][m]:.3f}" for m, t in METRICS.items())
            run.feedback.pushInfo(f"{matchers.title(name)}: {figures}")
        first = {metric.upper(): totals[names[0]][metric] for metric in METRICS}
        return {**run.copy_out(output, "metrics", "METRICS"), **first}
