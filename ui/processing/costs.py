"""`streetmatch:costs`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
)

from ...core.costs import wording
from ...core.costs.options import CostOptions
from ...core.errors import InputError
from ...core.settings import Settings
from .. import options
from ..costs.fit_layer import style_costs
from ..costs.inputs import HELP, CostInputs
from ..inputs import Snapshot, file_of, part
from ..results.reader import open_table
from .algorithm import Algorithm, Run, SourceType

_HELP = (
    "Learns a cost for each direction of each street from whole trips: their travel times, or "
    "one total for each, such as a fare, fuel or a rating.\n"
    "The routes are the Segments layer of a match, a whole saved result, or a table of trip_id, "
    "seq, segment_id and forward.\n"
    "Costs has each street's cost, its uncertainty and its number of trips, and marks streets "
    "that were never driven or only driven together. The whole fit is a GeoPackage that a later "
    "run can update, and that the dock's Costs tab opens to compare routes.\n"
    "The numeric outputs are the mean errors on held-out trips."
)
_NUMBERS = {
    "RATING": ("Top mark, if the totals are ratings", HELP["rating"], 0),
    "STRENGTH": ("Strength of the prior", "Chosen on held-out trips if left empty.", 0),
    "HALF_LIFE": ("Half-life, in trips", HELP["half_life"], 1),
}
_FLAGS = {
    "INTERCEPT": "Each total has a fixed part",
    "TIE_DIRECTIONS": "One cost for both directions",
}
_ERRORS = {"MEAN_ERROR": "Mean error", "BASELINE_MEAN_ERROR": "Mean error of one cost per metre"}


class Costs(Algorithm):
    def name(self) -> str:
        return "costs"

    def displayName(self) -> str:
        return "Learn street costs from trips"

    def shortHelpString(self) -> str:
        return _HELP

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        self.add_streets()
        self.add_routes("ROUTES", "Routes", "The Segments layer of a match, or a table like it.")
        points = QgsProcessingParameterFeatureSource(
            "MATCHED_POINTS", "Matched points", [SourceType.TypeVectorPoint], optional=True
        )
        tip = "With them, times run from fix to fix. Without, they are the segments' own."
        self.add(points, tip, advanced=True)
        self.add_routes("TOTALS", "Totals", HELP["totals"], optional=True)
        field = QgsProcessingParameterField(
            "TOTALS_FIELD", "Totals field", None, "TOTALS", optional=True
        )
        self.add(field, "The only field beside the trip's id, if left empty.")
        for name, title in _FLAGS.items():
            self.add(QgsProcessingParameterBoolean(name, title, False), HELP[name.lower()])
        self.add(QgsProcessingParameterString("BANDS", "Time bands", optional=True), HELP["bands"])
        zone = QgsProcessingParameterString("TIME_ZONE", "Time zone", "UTC")
        self.add(zone, "The zone of the time bands.")
        update = QgsProcessingParameterFile(
            "UPDATE", "Fit to update", extension="gpkg", optional=True
        )
        self.add(update, HELP["update"], advanced=True)
        for name, (title, tip, least) in _NUMBERS.items():
            kind = QgsProcessingParameterNumber.Type.Double
            number = QgsProcessingParameterNumber(name, title, kind, None, True, least)
            self.add(number, tip, advanced=name != "RATING")
        self.add(QgsProcessingParameterFeatureSink("COSTS", "Costs", SourceType.TypeVectorLine))
        self.add(
            QgsProcessingParameterFileDestination(
                "FIT", "Whole fit", "GeoPackage (*.gpkg)", optional=True, createByDefault=False
            )
        )
        for name, title in _ERRORS.items():
            self.addOutput(QgsProcessingOutputNumber(name, title))

    def perform(self, run: Run) -> dict[str, Any]:
        inputs, whole = _inputs(run), run.value("FileOutput", "FIT")
        fit = run.folder / "costs.gpkg"
        arguments = inputs.export(run.folder, part(run.progress, 0, 0.2))
        summary = run.ask("fit_costs", 0.2, 0.9, **arguments, output=fit)
        for line in wording.in_words(summary):
            run.feedback.pushInfo(line)
        run.progress(0.9, "Writing the outputs")
        written: dict[str, Any] = run.copy_out(fit, "costs", "COSTS")
        run.style_on_loading(written["COSTS"], partial(style_costs, summary=summary))
        if whole:
            run.ask("save", 1, 1, result=fit, output=whole)
            written["FIT"] = whole
        errors = summary["held_out"] or {}
        return {**written, **{name: errors.get(name.lower()) for name in _ERRORS}}


def _inputs(run: Run) -> CostInputs:
    numbers = {n.lower(): run.value("Double", n) for n in _NUMBERS if run.value("String", n)}
    chosen = CostOptions(
        run.value("String", "TOTALS_FIELD") or None,
        bands=run.value("String", "BANDS"),
        **{name.lower(): run.value("Boolean", name) for name in _FLAGS},
        **numbers,
    )
    settings = Settings(
        time_zone=run.value("String", "TIME_ZONE"), **run.field_settings(*options.STREET_FIELDS)
    )
    totals, points = map(run.snapshot, ("TOTALS", "MATCHED_POINTS"))
    update = Path(name) if (name := run.value("File", "UPDATE")) else None
    return CostInputs(
        run.snapshot("STREETS"), _routes(run), settings, chosen, totals, points, update
    )


def _routes(run: Run) -> Snapshot | Path:
    """Any unfiltered layer of a result stands for the whole, which has the fixes' times too."""
    routes, layer = run.snapshot("ROUTES"), run.value("VectorLayer", "ROUTES")
    path = None if layer is None else file_of(layer)
    if path is None or path.suffix.lower() != ".gpkg" or "matcher" not in routes.fields.names():
        return routes
    is_all = run.value("Source", "ROUTES").featureCount() == layer.featureCount()
    try:
        for table in ("routes", "segments", "points", "metrics"):
            open_table(path, table)
    except InputError:
        return routes
    return path if is_all and not layer.subsetString() else routes
