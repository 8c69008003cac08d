"""The choice of layers and of how to read them, which matching and training both start from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import Qgis, QgsMapLayer, QgsProject, QgsVectorLayer
from qgis.gui import (
    QgsCheckableComboBox,
    QgsCollapsibleGroupBoxBasic,
    QgsFieldComboBox,
    QgsMapLayerComboBox,
    QgsSpinBox,
)
from qgis.PyQt.QtCore import QTimeZone, pyqtSlot
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from ...core import fields
from ...core.errors import InputError
from ...core.settings import Settings
from .. import options
from ..inputs import Snapshot
from .model_box import ModelBox
from .widgets import choice, column, form, label, narrow

_Filter = Qgis.LayerFilter


class InputForm(QWidget):
    """Makes the widgets. A subclass lays them out, with its own."""

    # Layers come first, as choosing one resets its fields.
    RECORDED = (
        "streets points reference selected_streets selected_points device threads date_order "
        "time_zone oneway_codes"
    )

    def __init__(self, no_reference: str) -> None:
        super().__init__()
        self.streets = layer_box(_Filter.LineLayer)
        self.points = layer_box(_Filter.PointLayer | _Filter.NoGeometry)
        self._result_layer_ids: list[str] = []
        self.reference = layer_box(_Filter.LineLayer | _Filter.NoGeometry)
        self.reference.setAllowEmptyLayer(True, no_reference)
        self.reference.setLayer(None)
        self.selected_streets = QCheckBox("Selected only")
        self.selected_points = QCheckBox("Selected only")
        self.streets_note = label()
        self.field_boxes = {role: _field_box(role) for role in options.FIELDS}
        self.device = choice(options.DEVICES)
        self.date_order = choice(options.DATE_ORDERS)
        zones = [bytes(zone).decode() for zone in QTimeZone.availableTimeZoneIds()]
        self.time_zone = choice({z: z for z in ["UTC", *(zone for zone in zones if "/" in zone)]})
        self.time_zone.setStyleSheet("combobox-popup: 0")
        self.oneway_codes = QLineEdit(placeholderText="F=forward, T=backward")
        self.threads = QgsSpinBox()
        self.threads.setRange(0, 256)
        self.threads.setClearValue(0, "All cores")
        for name in ("reference", "time_zone", "oneway_codes"):
            getattr(self, name).setToolTip(options.HELP[name])
        self.advanced = QgsCollapsibleGroupBoxBasic("Advanced")

        self._hide_unfit_layers()
        QgsProject.instance().layersAdded.connect(self._hide_unfit_layers)
        on_new_layer(self.streets, self._show_street_fields)
        on_new_layer(self.points, self._show_point_fields)
        self._show_street_fields(self.streets.currentLayer())
        self._show_point_fields(self.points.currentLayer())

    def settings(self) -> Settings:
        chosen: dict[str, Any] = {
            f"{role}_field": box.currentField() for role, box in self.field_boxes.items()
        }
        return Settings(
            device=self.device.currentData(),
            threads=self.threads.value() or None,
            oneway_codes=options.oneway_codes(self.oneway_codes.text()),
            time_zone=self.time_zone.currentData(),
            date_order=self.date_order.currentData() or None,
            **chosen,
        )

    def chosen_streets(self) -> tuple[Snapshot, Settings]:
        layer = self.streets.currentLayer()
        if layer is None:
            raise InputError("Choose a line layer of streets in the Match tab, or load the sample.")
        return Snapshot(layer, self.selected_streets.isChecked()), self.settings()

    def chosen_points(self) -> Snapshot:
        layer = self.points.currentLayer()
        if layer is None:
            raise InputError("Choose a point layer of GPS fixes, or load the sample.")
        return Snapshot(layer, self.selected_points.isChecked())

    def hide_layers(self, layers: list[QgsVectorLayer]) -> None:
        """Keep results' layers out of the lists of streets and points."""
        self._result_layer_ids = [layer.id() for layer in layers]
        self._hide_unfit_layers()

    def record(self) -> dict[str, Any]:
        return {name: _value_of(widget) for name, widget in self._choices().items()}

    def restore(self, record: dict[str, Any]) -> None:
        for name, widget in self._choices().items():
            if name in record:
                _set_value(widget, record[name])

    def titled(self, names: str) -> list[tuple[str, QWidget]]:
        """Rows for a form."""
        return [(options.TITLES[name], self._choices()[name]) for name in names.split()]

    def fold_away(self, *rows: tuple[str, QWidget]) -> QWidget:
        """The advanced settings: these rows, then the rarer ways to read the layers."""
        names = "time_zone date_field date_order segment_id_field oneway_field oneway_codes"
        column(self.advanced, form(*rows, *self.titled(names)))
        self.advanced.setCollapsed(True)
        return self.advanced

    def _choices(self) -> dict[str, QWidget]:
        widgets = {name: getattr(self, name) for name in self.RECORDED.split()}
        return {**widgets, **{f"{role}_field": box for role, box in self.field_boxes.items()}}

    @pyqtSlot()
    def _hide_unfit_layers(self) -> None:
        unfit = [
            layer
            for layer in QgsProject.instance().mapLayers().values()
            if layer.id() in self._result_layer_ids or _has_no_places(layer)
        ]
        for box in (self.streets, self.points):
            chosen = box.currentLayer()
            box.setExceptedLayerList(unfit)
            if chosen is not None and chosen not in unfit:
                box.setLayer(chosen)

    def _show_street_fields(self, layer: QgsVectorLayer | None) -> None:
        names = self._preselect(layer, "segment_id", "oneway")
        oneway = self.field_boxes["oneway"].currentField()
        if layer is None:
            note = "Add a line layer, or load the sample."
        elif fields.is_lion(names):
            note = "LION: only drivable rows are used."
        else:
            note = f"One-way streets from '{oneway}'." if oneway else "No one-way field found."
        self.streets_note.setText(note)

    def _show_point_fields(self, layer: QgsVectorLayer | None) -> None:
        self._preselect(layer, "trip", "time", "date")

    def _preselect(self, layer: QgsVectorLayer | None, *roles: str) -> list[str]:
        names = [] if layer is None else layer.fields().names()
        for role in roles:
            self.field_boxes[role].setLayer(layer)
            self.field_boxes[role].setField(fields.recognise(role, names) or "")
        return names


def _has_no_places(layer: QgsMapLayer) -> bool:
    """A CSV that is dragged into QGIS becomes a table, but its coordinates still make it points."""
    if not isinstance(layer, QgsVectorLayer) or layer.isSpatial():
        return False
    return not all(fields.recognise(axis, layer.fields().names()) for axis in "xy")


def on_new_layer(box: QgsMapLayerComboBox, slot: Callable[[Any], None]) -> None:
    """A box that lists one layer announces it again whenever others come and go."""
    known = _value_of(box)

    def changed(layer: QgsVectorLayer | None) -> None:
        nonlocal known
        before, known = known, "" if layer is None else layer.id()
        if known != before:
            slot(layer)

    box.layerChanged.connect(changed)


def layer_box(kinds: Any) -> QgsMapLayerComboBox:
    box = narrow(QgsMapLayerComboBox())
    box.setFilters(Qgis.LayerFilters(kinds))
    return box


def _field_box(role: str) -> QgsFieldComboBox:
    box = narrow(QgsFieldComboBox())
    box.setAllowEmptyFieldName(True)
    box.setToolTip(options.HELP[role])
    return box


def _value_of(widget: Any) -> Any:
    if isinstance(widget, QgsMapLayerComboBox):
        return "" if widget.currentLayer() is None else widget.currentLayer().id()
    return getattr(widget, _accessors(widget)[0])()


def _set_value(widget: Any, value: Any) -> None:
    if isinstance(widget, QgsMapLayerComboBox):
        value = QgsProject.instance().mapLayer(value)
    elif type(widget) is QComboBox:
        value = max(widget.findData(value), 0)
    getattr(widget, _accessors(widget)[1])(value)


def _accessors(widget: Any) -> tuple[str, str]:
    return {
        QgsMapLayerComboBox: ("currentLayer", "setLayer"),
        QgsFieldComboBox: ("currentField", "setField"),
        QgsCheckableComboBox: ("checkedItems", "setCheckedItems"),
        ModelBox: ("currentData", "choose"),
        QgsSpinBox: ("value", "setValue"),
        QComboBox: ("currentData", "setCurrentIndex"),
        QCheckBox: ("isChecked", "setChecked"),
        QLineEdit: ("text", "setText"),
    }[type(widget)]
