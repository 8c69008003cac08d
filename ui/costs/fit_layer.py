"""A fit on the map. Its layer carries all that the tab shows, so a saved project brings it back."""

from __future__ import annotations

import json
from itertools import islice
from pathlib import Path
from typing import Any

from qgis.core import QgsExpression, QgsMapLayer, QgsProject, QgsVectorLayer

from ...core.costs.options import TIME
from ..folders import in_profile
from ..inputs import file_of
from ..results import styles
from ..results.layers import style_of
from ..results.reader import Reader, open_table, table_address

_PROPERTY, _VERSION = "streetmatch/costs", 1
_MOST_TRIPS_PLOTTED = 2000


def drafts_folder() -> Path:
    return in_profile("costs")


def style_costs(layer: QgsVectorLayer, summary: dict[str, Any]) -> None:
    styles.costs(layer, summary["class_limits"], as_speeds=summary["quantity"] == TIME)
    if summary["bands"]:
        layer.setSubsetString(_of_band(summary["bands"][0]))


class FitLayer:
    def __init__(self, layer: QgsVectorLayer) -> None:
        self.layer = layer

    @classmethod
    def add(cls, path: Path, summary: dict[str, Any], streets: dict[str, Any] | None) -> FitLayer:
        layer = open_table(path, "costs", f"Costs: {path.stem}")
        layer.setReadOnly(True)
        style_costs(layer, summary)
        fit = cls(layer)
        fit._remember(version=_VERSION, summary=summary, streets=streets)
        put_on_top(layer)
        return fit

    @classmethod
    def all_in_project(cls) -> list[FitLayer]:
        fits = map(cls, QgsProject.instance().mapLayers().values())
        found = [f for f in fits if f._record().get("version") == _VERSION and f.layer.isValid()]
        return sorted(found, key=lambda fit: fit.path.name)

    @property
    def path(self) -> Path:
        return file_of(self.layer) or Path()

    @property
    def is_draft(self) -> bool:
        return self.path.resolve().parent == drafts_folder()

    @property
    def summary(self) -> dict[str, Any]:
        return self._record()["summary"]

    @property
    def streets(self) -> dict[str, Any] | None:
        """The engine's `streets` and `settings`, while the copy of the streets is still there."""
        streets = self._record()["streets"]
        copy = streets and in_profile("streets") / Path(streets["streets"]).name
        return {**streets, "streets": copy} if copy and copy.is_file() else None

    @streets.setter
    def streets(self, streets: dict[str, Any]) -> None:
        self._remember(streets=streets)

    @property
    def band(self) -> str | None:
        bands, subset = self.summary["bands"], self.layer.subsetString()
        return next((band for band in bands if _of_band(band) in subset), next(iter(bands), None))

    def show_band(self, band: str) -> None:
        self.layer.setSubsetString(_of_band(band))

    def held_out(self) -> list[list[Any]]:
        """Rows of trip id, observed, predicted and baseline: evenly picked, if there are many."""
        count = (self.summary["held_out"] or {}).get("trips", 0)
        rows = Reader(self.path).rows("held_out", ["trip_id", "observed", "predicted", "baseline"])
        return list(islice(rows, 0, None, count // _MOST_TRIPS_PLOTTED + 1))

    def styles(self) -> list[dict[str, Any]]:
        look = {"styleName": "Costs", "styleQML": style_of(self.layer), "useAsDefault": True}
        return [{"f_table_name": "costs", **look}]

    def move_to(self, path: Path) -> None:
        subset = self.layer.subsetString()
        self.layer.setDataSource(table_address(path, "costs"), f"Costs: {path.stem}", "ogr")
        self.layer.setSubsetString(subset)

    def _record(self) -> dict[str, Any]:
        return json.loads(self.layer.customProperty(_PROPERTY, "{}"))

    def _remember(self, **changes: Any) -> None:
        record = json.dumps({**self._record(), **changes}, default=str)
        self.layer.setCustomProperty(_PROPERTY, record)


def put_on_top(layer: QgsMapLayer) -> None:
    QgsProject.instance().addMapLayer(layer, False)
    QgsProject.instance().layerTreeRoot().insertLayer(0, layer)


def set_visible(layer: QgsMapLayer, visible: bool) -> None:
    if (node := QgsProject.instance().layerTreeRoot().findLayer(layer)) is not None:
        node.setItemVisibilityChecked(visible)
        node.setExpanded(visible)


def _of_band(band: str) -> str:
    return f"band = {QgsExpression.quotedString(band)}"
