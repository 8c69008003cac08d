"""Read a result's tables, whatever filter its layers on the map have."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from qgis.core import NULL, QgsExpression, QgsFeature, QgsFeatureRequest, QgsVectorLayer

from ...core.errors import InputError

# None is a trip id too: that of the points whose trip field is empty.
ALL_TRIPS = object()
_NULL_TYPE = type(NULL)


def table_address(path: Path, table: str) -> str:
    # Without this option, filtering a layer makes QGIS turn on the file's write-ahead log, which
    # breaks the other layers that it has open there.
    return f"{path}|layername={table}|option:NOLOCK=NO"


def open_table(path: Path, table: str, title: str = "") -> QgsVectorLayer:
    options = QgsVectorLayer.LayerOptions(False)
    options.forceReadOnly = True
    options.skipCrsValidation = True
    layer = QgsVectorLayer(table_address(path, table), title or table, "ogr", options)
    if not layer.isValid():
        raise InputError(f"The layer '{table}' cannot be read from {path}.")
    return layer


class Reader:
    """For use in one thread only."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._tables: dict[str, QgsVectorLayer] = {}

    def table(self, name: str) -> QgsVectorLayer:
        if name not in self._tables:
            self._tables[name] = open_table(self._path, name)
        return self._tables[name]

    def features(self, table: str, trip_id: Any) -> Iterator[QgsFeature]:
        return self.table(table).getFeatures(_of_trip(trip_id))

    def rows(
        self, table: str, names: Sequence[str], trip_id: Any = ALL_TRIPS
    ) -> Iterator[list[Any]]:
        """The named values of one trip's rows, or of all. A null is None."""
        layer = self.table(table)
        columns = [layer.fields().indexOf(name) for name in names]
        request = _of_trip(trip_id).setFlags(QgsFeatureRequest.Flag.NoGeometry)
        for feature in layer.getFeatures(request.setSubsetOfAttributes(columns)):
            values = feature.attributes()
            yield [None if type(values[i]) is _NULL_TYPE else values[i] for i in columns]

    def records(
        self, table: str, names: Sequence[str], trip_id: Any = ALL_TRIPS
    ) -> list[dict[str, Any]]:
        return [dict(zip(names, row)) for row in self.rows(table, names, trip_id)]


def _of_trip(trip_id: Any) -> QgsFeatureRequest:
    request = QgsFeatureRequest()
    if trip_id is not ALL_TRIPS:
        request.setFilterExpression(QgsExpression.createFieldEqualityExpression("trip_id", trip_id))
    return request
