"""A result's layers in the project."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.core import QgsLayerTreeGroup, QgsMapLayer, QgsProject, QgsVectorLayer
from qgis.PyQt.QtXml import QDomDocument

from ..folders import in_profile
from ..inputs import file_of
from . import styles
from .reader import open_table, table_address
from .trip import Trip


@dataclass(frozen=True)
class _Kind:
    table: str
    title: str
    style: Callable[[QgsVectorLayer, Sequence[str]], None] | None
    visible: bool = True
    default_style: bool = True


# Top to bottom.
_MATCH_LAYERS = {
    "corrections": _Kind("corrections", "Corrections", styles.corrections),
    "unmatched": _Kind("points", "Unmatched fixes", styles.unmatched, default_style=False),
    "trip_fixes": _Kind("points", "Fixes of the trip", styles.trip_fixes, default_style=False),
    "points": _Kind("points", "Matched points", styles.points, visible=False),
    "routes": _Kind("routes", "Routes", styles.routes),
    "segments": _Kind("segments", "Segments", styles.routes, visible=False),
    "disagreements": _Kind("disagreements", "Disagreements", styles.disagreements),
    "metrics": _Kind("metrics", "Metrics", None),
}
SUMMARY_LAYERS = {
    "street_trips": _Kind("street_traffic", "Trips by direction", styles.street_trips),
    "street_speed": _Kind(
        "street_traffic", "Median speed by direction", styles.street_speed, default_style=False
    ),
    "street_error": _Kind("street_error", "Mean GPS error", styles.street_error),
}
_KINDS = {**_MATCH_LAYERS, **SUMMARY_LAYERS}
_NO_ROWS = "fid < 0"
_INPUT, _HIDDEN_BY_US = "input_points", "streetmatch/hidden"


def is_draft(path: Path) -> bool:
    """A result is a draft in the user's profile until they save it."""
    return path.resolve().parent == in_profile("results")


class ResultLayers:
    """The user may remove any layer. The result stays open as long as its routes do."""

    def __init__(self, path: Path, matchers: Sequence[str], ids: dict[str, str]) -> None:
        self.path, self.matchers, self.ids = path, list(matchers), ids
        self.in_saved_project = False

    @classmethod
    def add(cls, path: Path, matchers: Sequence[str], points_id: str) -> ResultLayers:
        result = cls(path, matchers, {_INPUT: points_id})
        layers = [result._create(role) for role in _MATCH_LAYERS]
        group = QgsProject.instance().layerTreeRoot().insertGroup(0, f"StreetMatch: {path.stem}")
        for role, layer in zip(_MATCH_LAYERS, layers):
            result._insert(role, layer, group)
        return result

    @classmethod
    def restore(cls, record: dict[str, Any]) -> ResultLayers | None:
        """The file is wherever QGIS found the routes, which follows a project that has moved."""
        routes = QgsProject.instance().mapLayer(record["layers"]["routes"])
        path = file_of(routes) if routes is not None and routes.isValid() else None
        if path is None:
            return None
        result = cls(path, record["matchers"], record["layers"])
        result.in_saved_project = True
        result.show_trip(None, alone=False)
        return result

    def record(self) -> dict[str, Any]:
        return {"layers": self.ids, "matchers": self.matchers}

    def layer(self, role: str) -> QgsVectorLayer | None:
        return QgsProject.instance().mapLayer(self.ids.get(role, ""))

    @property
    def routes(self) -> QgsVectorLayer:
        return self.layer("routes")

    def set_visible(self, visible: bool) -> None:
        if (group := self._group()) is not None:
            group.setItemVisibilityChecked(visible)
            group.setExpanded(visible)

    def show_trip(self, trip: Trip | None, *, alone: bool) -> None:
        """Draw this trip's fixes, and if `alone`, no other trip's anything."""
        for role, layer in self.present():
            subset = self._subset(role, trip, alone)
            if layer.subsetString() != subset and role not in SUMMARY_LAYERS:
                layer.setSubsetString(subset)
        self._hide_input(alone)

    def show_summary(self, shown: str | None) -> None:
        """Draw one street summary in the place of the routes, or with None the routes again."""
        root = QgsProject.instance().layerTreeRoot()
        if shown and self.layer(shown) is None:
            self._insert(shown, self._create(shown), self._group() or root)
        for role, layer in self.present():
            node = root.findLayer(layer)
            if node is not None and role in SUMMARY_LAYERS:
                node.setItemVisibilityChecked(role == shown)
                node.setExpanded(role == shown)
            elif node is not None and _KINDS[role].visible:
                node.setItemVisibilityChecked(shown is None)

    def summary_shown(self) -> str | None:
        root = QgsProject.instance().layerTreeRoot()
        nodes = {role: root.findLayer(self.ids.get(role, "")) for role in SUMMARY_LAYERS}
        return next((r for r, n in nodes.items() if n is not None and n.isVisible()), None)

    def reload(self, roles: Container[str] = _KINDS) -> None:
        for role, layer in self.present():
            if role in roles:
                layer.reload()
                layer.triggerRepaint()

    def styles(self) -> list[dict[str, Any]]:
        """The layers' looks as they are now, as rows of QGIS's table of styles."""
        return [
            {
                "f_table_name": _KINDS[role].table,
                "styleName": _KINDS[role].title,
                "styleQML": style_of(layer),
                "useAsDefault": _KINDS[role].default_style,
            }
            for role, layer in self.present()
            if _KINDS[role].style is not None
        ]

    def move_to(self, path: Path) -> None:
        group, self.path, old = self._group(), path, self.path
        for role, layer in self.present():
            subset = layer.subsetString()
            layer.setDataSource(table_address(path, _KINDS[role].table), layer.name(), "ogr")
            layer.setSubsetString(subset)
        if group is not None and group.name() == f"StreetMatch: {old.stem}":
            group.setName(f"StreetMatch: {path.stem}")

    def remove(self) -> None:
        group = self._group()
        QgsProject.instance().removeMapLayers([layer.id() for _, layer in self.present()])
        if group is not None and not group.children():
            group.parent().removeChildNode(group)

    def present(self) -> list[tuple[str, QgsVectorLayer]]:
        found = ((role, self.layer(role)) for role in self.ids if role in _KINDS)
        return [(role, layer) for role, layer in found if layer is not None]

    def _hide_input(self, hidden: bool) -> None:
        """The mark is saved with the project, so that reopening it shows the points again."""
        node = QgsProject.instance().layerTreeRoot().findLayer(self.ids.get(_INPUT, ""))
        if node is None:
            return
        if hidden and node.itemVisibilityChecked():
            node.setCustomProperty(_HIDDEN_BY_US, True)
            node.setItemVisibilityChecked(False)
        elif not hidden and node.customProperty(_HIDDEN_BY_US):
            node.removeCustomProperty(_HIDDEN_BY_US)
            node.setItemVisibilityChecked(True)

    def _group(self) -> QgsLayerTreeGroup | None:
        root = QgsProject.instance().layerTreeRoot()
        node = root.findLayer(self.ids.get("routes", ""))
        return None if node is None or node.parent() == root else node.parent()

    def _create(self, role: str) -> QgsVectorLayer:
        kind = _KINDS[role]
        layer = open_table(self.path, kind.table, kind.title)
        layer.setReadOnly(True)
        if subset := self._subset(role, None, alone=False):
            layer.setSubsetString(subset)
        if kind.style is not None:
            kind.style(layer, self.matchers)
        return layer

    def _insert(self, role: str, layer: QgsVectorLayer, group: QgsLayerTreeGroup) -> None:
        self.ids[role] = layer.id()
        QgsProject.instance().addMapLayer(layer, False)
        node = group.addLayer(layer)
        node.setItemVisibilityChecked(_KINDS[role].visible)
        node.setExpanded(role in ("routes", "unmatched"))

    def _subset(self, role: str, trip: Trip | None, alone: bool) -> str:
        this_trip = "" if trip is None else f"trip_id IS {_sql_value(trip.id)}"
        if role == "trip_fixes":
            return this_trip or _NO_ROWS
        tests = [this_trip] if alone and this_trip else []
        if role == "unmatched":
            first = _sql_value(self.matchers[0])
            tests.append(f"status IN ('off_network', 'outlier') AND matcher = {first}")
        return " AND ".join(tests)


def _sql_value(value: Any) -> str:
    if value is None:
        return "NULL"
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def style_of(layer: QgsVectorLayer) -> str:
    look, document = QgsMapLayer.StyleCategory, QDomDocument()
    layer.exportNamedStyle(document, categories=look.Symbology | look.Labeling | look.Rendering)
    return document.toString()
