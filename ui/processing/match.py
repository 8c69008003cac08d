"""`streetmatch:match`."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsVectorLayer,
)

from .. import match_report, options
from ..inputs import part
from ..results import matchers, styles
from .algorithm import Algorithm, Run, SourceType

_OUTPUTS = {
    "ROUTES": ("routes", "Routes", SourceType.TypeVectorLine),
    "SEGMENTS": ("segments", "Segments", SourceType.TypeVectorLine),
    "MATCHED_POINTS": ("points", "Matched points", SourceType.TypeVectorPoint),
    "METRICS": ("metrics", "Metrics", SourceType.TypeVector),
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


def _style_routes(layer: QgsVectorLayer) -> None:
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
        self.add_points()
        self.add_choice("MATCHER", "Matchers", options.MATCHERS)
        model = QgsProcessingParameterFile("MODEL", "Model", extension="safetensors", optional=True)
        self.add(model, options.HELP["model"], advanced=True)
        costs = QgsProcessingParameterFile("COSTS", "Travel times", extension="gpkg", optional=True)
        self.add(costs, "A saved fit of travel times, for the paths between fixes.", advanced=True)
        self.add_hardware()
        carry = QgsProcessingParameterField(
            "CARRY", "Carry fields", None, "POINTS", allowMultiple=True, optional=True
        )
        self.add(carry, options.HELP["carry"], advanced=True)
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
        inputs = run.inputs(
            matcher=run.choice("MATCHER", options.MATCHERS),
            model=run.value("File", "MODEL") or None,
            costs=run.value("File", "COSTS") or None,
            carry=run.value("Strings", "CARRY"),
        )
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
        run.style_on_loading(outputs["ROUTES"], _style_routes)
        return outputs
