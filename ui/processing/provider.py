"""The `streetmatch` provider."""

from __future__ import annotations

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..folders import plugin_icon
from .algorithm import UNDER_WAY
from .costs import Costs
from .evaluate import Evaluate
from .match import Match
from .train import Train


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "streetmatch"

    def name(self) -> str:
        return "StreetMatch"

    def icon(self) -> QIcon:
        return plugin_icon()

    def unload(self) -> None:
        for run in list(UNDER_WAY):
            run.feedback.cancel()

    def loadAlgorithms(self) -> None:
        for algorithm in (Match(), Evaluate(), Train(), Costs()):
            self.addAlgorithm(algorithm)
