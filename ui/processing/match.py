"""`streetmatch:match`."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
    QgsVectorLayer,
)

from ...core.settings import Settings
from .. import match_report, options
from ..inputs import MatchInputs, part
from ..results import matchers, styles
from .algorithm import Algorithm, Run, SourceType

_OUTPUTS = {
    "ROUTES": ("routes", "Routes", SourceType.TypeVectorLine),
    "SEGMENTS": ("segments", "Segments", SourceType.TypeVectorLine),
    "MATCHED_POINTS": ("points", "Matched points", SourceType.TypeVectorPoint),
    "METRICS": ("metrics", "Metrics", SourceType.TypeVector),
}
_CHOICES = {
    "MATCHER": ("Matchers", options.MATCHERS),
    "DEVICE": ("Device", options.DEVICES),
    "DATE_ORDER": ("Date order", options.DATE_ORDERS),
}
_HELP = (
    "Matches GPS points to streets with the bundled transformer, a hidden Markov model (HMM), or "
    "both. The streets are LION or any line layer, and the two layers may be in any CRS.\n"
    "Routes has a line for each trip and matcher. The optional outputs list each street "
    "travelled, each point's matched position, and each trip's metrics. Metrics are accuracy "
    "where a trip has a reference route, and otherwise only agreement between the matchers.\n"
    "The whole result is one GeoPackage, which the StreetMatch dock opens for review. "
    "Set the engine up in the dock first."
)


class _RouteStyler(QgsProcessingLayerPostProcessorInterface):
    def postProcessLayer(
        self, layer: QgsVectorLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        names = layer.uniqueValues(layer.fields().lookupField("matcher"))
        styles.routes(layer, matchers.in_order(names))


class Match(Algorithm):
    def name(self) -> str:
        return "match"

    def displayName(self) -> str:
        return "Match GPS points to streets"

    def shortHelpString(self) -> str:
        return _HELP

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        self.add_streets()
        points = [SourceType.TypeVectorPoint]
        self.add(QgsProcessingParameterFeatureSource("POINTS", "GPS points", points))
        for role in ("trip", "time", "date"):
            self.add_field(role, "POINTS", advanced=role == "date")
        self.add_routes("REFERENCE", "Reference routes", options.HELP["reference"], optional=True)
        for name, (title, choices) in _CHOICES.items():
            choice = QgsProcessingParameterEnum(name, title, list(choices.values()), defaultValue=0)
            self.add(choice, advanced=name != "MATCHER")
        advanced = {
            "time_zone": QgsProcessingParameterString("TIME_ZONE", "Time zone", "UTC"),
            "carry": QgsProcessingParameterField(
                "CARRY", "Carry fields", None, "POINTS", allowMultiple=True, optional=True
            ),
            "model": QgsProcessingParameterFile(
                "MODEL", "Model", extension="safetensors", optional=True
            ),
            "threads": QgsProcessingParameterNumber(
                "THREADS", "Threads", optional=True, minValue=1
            ),
        }
        for setting, parameter in advanced.items():
            self.add(parameter, options.HELP[setting], advanced=True)
        for name, (_, title, kind) in _OUTPUTS.items():
            is_main = name == "ROUTES"
            self.add(
                QgsProcessingParameterFeatureSink(name, title, kind, None, not is_main, is_main)
            )
        geopackage = "GeoPackage (*.gpkg)"
        self.add(
            QgsProcessingParameterFileDestination(
                "RESULT", "Whole result", geopackage, optional=True, createByDefault=False
            )
        )

    def perform(self, run: Run) -> dict[str, Any]:
        settings = _settings(run)
        streets, points, reference = map(run.snapshot, ("STREETS", "POINTS", "REFERENCE"))
        inputs = MatchInputs(streets, points, reference, settings)
        arguments = inputs.export(run.folder, part(run.progress, 0, 0.2))
        result = run.folder / "result.gpkg"
        summary = run.ask("match", 0.2, 0.9, **arguments, output=result)
        run.feedback.pushInfo(match_report.describe_streets(summary["streets"]))
        run.feedback.pushInfo(match_report.describe(summary)[1])

        outputs: dict[str, Any] = {}
        run.progress(0.9, "Writing the outputs")
        for name, (table, _, _) in _OUTPUTS.items():
            outputs.update(run.copy_out(result, table, name))
        if whole := run.value("FileOutput", "RESULT"):
            run.ask("save", 1, 1, result=result, output=whole)
            outputs["RESULT"] = whole
        if run.context.willLoadLayerOnCompletion(outputs["ROUTES"]):
            details = run.context.layerToLoadOnCompletionDetails(outputs["ROUTES"])
            # QGIS forgets the Python side of a post-processor that nothing else refers to.
            _STYLERS.append(_RouteStyler())
            details.setPostProcessor(_STYLERS[-1])
        return outputs


_STYLERS: list[_RouteStyler] = []


def _settings(run: Run) -> Settings:
    chosen = {
        name: list(choices)[run.value("Enum", name)] for name, (_, choices) in _CHOICES.items()
    }
    return Settings(
        matcher=chosen["MATCHER"],
        device=chosen["DEVICE"],
        date_order=chosen["DATE_ORDER"] or None,
        time_zone=run.value("String", "TIME_ZONE"),
        carry=run.value("Strings", "CARRY"),
        model=run.value("File", "MODEL") or None,
        threads=run.value("Int", "THREADS") or None,
        **run.field_settings(*options.FIELDS),
    )
