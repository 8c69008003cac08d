"""The form in which a match is set up."""

from __future__ import annotations

from typing import Any

from qgis.core import Qgis, QgsProject, QgsVectorLayer
from qgis.gui import (
    QgsCheckableComboBox,
    QgsCollapsibleGroupBoxBasic,
    QgsFieldComboBox,
    QgsFileWidget,
    QgsMapLayerComboBox,
    QgsSpinBox,
)
from qgis.PyQt.QtCore import Qt, QTimeZone, pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QWidget

from ...core import fields
from ...core.errors import InputError
from ...core.settings import Settings
from .. import options
from ..inputs import MatchInputs, Snapshot
from .widgets import button, choice, column, label, narrow, row, scrolling

_Filter = Qgis.LayerFilter


class MatchTab(QWidget):
    match_wanted = pyqtSignal()
    sample_wanted = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.streets = _layer_box(_Filter.LineLayer)
        self.points = _layer_box(_Filter.PointLayer)
        self.reference = _layer_box(_Filter.LineLayer | _Filter.NoGeometry)
        self.reference.setAllowEmptyLayer(True, "None: compare the matchers")
        self.reference.setLayer(None)
        self.reference.setToolTip(options.HELP["reference"])
        self.selected_streets = QCheckBox("Selected only")
        self.selected_points = QCheckBox("Selected only")
        self.streets_note = label()
        self.field_boxes = {role: _field_box(role) for role in options.FIELDS}
        self.carry = narrow(QgsCheckableComboBox())
        self.matcher = choice(options.MATCHERS)
        self.device = choice(options.DEVICES)
        self.date_order = choice(options.DATE_ORDERS)
        zones = [bytes(zone).decode() for zone in QTimeZone.availableTimeZoneIds()]
        self.time_zone = choice({z: z for z in ["UTC", *(zone for zone in zones if "/" in zone)]})
        self.time_zone.setStyleSheet("combobox-popup: 0")
        self.oneway_codes = QLineEdit(placeholderText="F=forward, T=backward")
        self.model = QgsFileWidget()
        self.model.setFilter("Models (*.safetensors)")
        self.model.lineEdit().setPlaceholderText("Bundled")
        self.threads = QgsSpinBox()
        self.threads.setRange(0, 256)
        self.threads.setClearValue(0, "All cores")
        self.keep_edits = QCheckBox("Keep corrections and verified routes", checked=True)
        self.keep_edits.hide()
        tip = "Add a synthetic district with simulated trips and their true routes"
        self.sample_button = button("Load sample", self.sample_wanted.emit, tip)
        self.match_button = button("Match", self.match_wanted.emit)
        self.match_button.setDefault(True)
        self._lay_out()

        self.streets.layerChanged.connect(self._show_street_fields)
        self.points.layerChanged.connect(self._show_point_fields)
        self._show_street_fields(self.streets.currentLayer())
        self._show_point_fields(self.points.currentLayer())

    def inputs(self) -> MatchInputs:
        streets, settings = self.chosen_streets()
        points, reference = self.points.currentLayer(), self.reference.currentLayer()
        if points is None:
            raise InputError("Choose a point layer of GPS fixes, or press Load sample.")
        snapshot = Snapshot(points, self.selected_points.isChecked())
        known = None if reference is None else Snapshot(reference)
        return MatchInputs(streets, snapshot, known, settings)

    def chosen_streets(self) -> tuple[Snapshot, Settings]:
        layer = self.streets.currentLayer()
        if layer is None:
            raise InputError("Choose a line layer of streets in the Match tab, or load the sample.")
        chosen: dict[str, Any] = {
            f"{role}_field": box.currentField() for role, box in self.field_boxes.items()
        }
        settings = Settings(
            matcher=self.matcher.currentData(),
            device=self.device.currentData(),
            model=self.model.filePath() or None,
            threads=self.threads.value() or None,
            oneway_codes=options.oneway_codes(self.oneway_codes.text()),
            time_zone=self.time_zone.currentData(),
            date_order=self.date_order.currentData() or None,
            carry=self.carry.checkedItems(),
            **chosen,
        )
        return Snapshot(layer, self.selected_streets.isChecked()), settings

    def hide_layers(self, layers: list[QgsVectorLayer]) -> None:
        """Keep results' layers out of the lists of streets and points."""
        for box in (self.streets, self.points):
            chosen = box.currentLayer()
            box.setExceptedLayerList(layers)
            if chosen is not None and chosen not in layers:
                box.setLayer(chosen)

    def record(self) -> dict[str, Any]:
        return {name: _value_of(widget) for name, widget in self._choices().items()}

    def restore(self, record: dict[str, Any]) -> None:
        for name, widget in self._choices().items():
            if name in record:
                _set_value(widget, record[name])

    def _choices(self) -> dict[str, QWidget]:
        """Layers come first, as choosing one resets its fields."""
        names = (
            "streets points reference selected_streets selected_points carry matcher device "
            "date_order time_zone oneway_codes model threads"
        )
        widgets = {name: getattr(self, name) for name in names.split()}
        return {**widgets, **{f"{role}_field": box for role, box in self.field_boxes.items()}}

    def _lay_out(self) -> None:
        widgets = self._choices()

        def titled(names: str) -> list[tuple[str, QWidget]]:
            return [(options.TITLES[name], widgets[name]) for name in names.split()]

        basic = _form(
            ("Streets", self.streets),
            ("", self.streets_note),
            ("", self.selected_streets),
            ("GPS points", self.points),
            ("", self.selected_points),
            *titled("trip_field time_field"),
            ("Reference", self.reference),
        )
        self.advanced = QgsCollapsibleGroupBoxBasic("Advanced")
        more = _form(
            *titled("matcher model device threads time_zone date_field date_order carry"),
            *titled("segment_id_field oneway_field oneway_codes"),
        )
        column(self.advanced, more)
        self.advanced.setCollapsed(True)
        for name in ("time_zone", "carry", "oneway_codes"):
            getattr(self, name).setToolTip(options.HELP[name])
        self.form = QWidget()
        column(self.form, basic, self.advanced, None, margin=0)
        buttons = row(self.sample_button, self.match_button)
        column(self, scrolling(self.form), self.keep_edits, buttons)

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
        self.carry.clear()
        self.carry.addItems(self._preselect(layer, "trip", "time", "date"))

    def _preselect(self, layer: QgsVectorLayer | None, *roles: str) -> list[str]:
        names = [] if layer is None else layer.fields().names()
        for role in roles:
            self.field_boxes[role].setLayer(layer)
            self.field_boxes[role].setField(fields.recognise(role, names) or "")
        return names


def _layer_box(kinds: Any) -> QgsMapLayerComboBox:
    box = narrow(QgsMapLayerComboBox())
    box.setFilters(kinds)
    return box


def _field_box(role: str) -> QgsFieldComboBox:
    box = narrow(QgsFieldComboBox())
    box.setAllowEmptyFieldName(True)
    box.setToolTip(options.HELP[role])
    return box


def _form(*rows: tuple[str, QWidget]) -> QFormLayout:
    form = QFormLayout()
    form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    form.setLabelAlignment(Qt.AlignmentFlag.AlignLeft)
    for title, widget in rows:
        form.addRow(title, widget)
    return form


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
        QgsFileWidget: ("filePath", "setFilePath"),
        QgsSpinBox: ("value", "setValue"),
        QComboBox: ("currentData", "setCurrentIndex"),
        QCheckBox: ("isChecked", "setChecked"),
        QLineEdit: ("text", "setText"),
    }[type(widget)]
