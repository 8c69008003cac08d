"""The form in which a fit is set up."""

from __future__ import annotations

from pathlib import Path

from qgis.core import Qgis, QgsVectorLayer
from qgis.gui import QgsFieldComboBox, QgsSpinBox
from qgis.PyQt.QtWidgets import QCheckBox, QLineEdit, QWidget

from ...core import fields
from ...core.costs.options import CostOptions
from ...core.errors import InputError
from ...core.settings import Settings
from ..dock.input_form import layer_box, on_new_layer
from ..dock.widgets import choice, column, form, label, narrow, set_row_visible
from ..inputs import Snapshot
from ..results.review import Review
from .fit_layer import FitLayer
from .inputs import HELP, CostInputs

_KINDS = {"sum": "A sum, such as fuel", "fare": "A fare, with a fixed part", "rating": "A rating"}
_ABOUT = (
    "Learn what each street costs from whole trips: from their travel times, or from a fare, "
    "fuel or a rating. The streets and the time zone are those of the Match tab."
)


class FitForm(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.routes = layer_box(Qgis.LayerFilter.LineLayer | Qgis.LayerFilter.NoGeometry)
        self.routes.setToolTip("Or a table of trip_id, seq, segment_id and forward.")
        self.totals = layer_box(Qgis.LayerFilter.VectorLayer)
        for box, empty in ((self.routes, "The result on show"), (self.totals, "Travel times")):
            box.setAllowEmptyLayer(True, empty)
            box.setLayer(None)
        self.totals_field = narrow(QgsFieldComboBox())
        self.kind = choice(_KINDS)
        self.rating = QgsSpinBox(minimum=1, maximum=1000, value=5)
        self.rating.setClearValue(5)
        self.bands = QLineEdit(placeholderText="None, or as in 7, 10, 16, 19:30")
        self.tie_directions = QCheckBox("One cost for both directions")
        self.updates = QCheckBox("Add to the fit on show")
        self.half_life = QgsSpinBox(maximum=100_000_000, singleStep=100, suffix=" trips")
        self.half_life.setClearValue(0, "Forget nothing")
        for name in ("totals", "rating", "bands", "tie_directions", "half_life"):
            getattr(self, name).setToolTip(HELP[name])
        self.updates.setToolTip(HELP["update"])
        self._form = form(
            ("Routes", self.routes),
            ("Totals", self.totals),
            ("Totals field", self.totals_field),
            ("Each is", self.kind),
            ("Top mark", self.rating),
            ("Time bands", self.bands),
            ("", self.tie_directions),
            ("", self.updates),
            ("Half-life", self.half_life),
        )
        column(self, label(_ABOUT), self._form, None, margin=0)
        on_new_layer(self.totals, self._show_fields)
        self.kind.currentIndexChanged.connect(self._show_rows)
        self.updates.toggled.connect(self._show_rows)
        self.offer_update(False)

    def offer_update(self, has_fit: bool) -> None:
        self.updates.setVisible(has_fit)
        self.updates.setChecked(has_fit and self.updates.isChecked())
        self._show_rows()

    def inputs(
        self, streets: Snapshot, settings: Settings, review: Review | None, fit: FitLayer | None
    ) -> CostInputs:
        table, totals = self.routes.currentLayer(), self.totals.currentLayer()
        routes: Snapshot | Path
        if table is not None:
            routes = Snapshot(table)
        elif review is not None:
            routes = review.layers.path
        else:
            raise InputError("Match some trips first, or choose a table of routes.")
        field = None if totals is None else self.totals_field.currentField() or None
        kind = None if totals is None else self.kind.currentData()
        update = fit.path if fit is not None and self.updates.isChecked() else None
        if update is not None:
            options = CostOptions(field, half_life=self.half_life.value() or None)
        else:
            options = CostOptions(
                field,
                intercept=kind == "fare",
                rating=self.rating.value() if kind == "rating" else None,
                tie_directions=self.tie_directions.isChecked(),
                bands=self.bands.text(),
            )
        values = None if totals is None else Snapshot(totals)
        return CostInputs(streets, routes, settings, options, values, update=update)

    def _show_fields(self, layer: QgsVectorLayer | None) -> None:
        self.totals_field.setLayer(layer)
        if layer is not None:
            keys = (fields.recognise("trip", layer.fields().names()), "fid")
            others = [field for field in layer.fields() if field.name() not in keys]
            likeliest = sorted(others, key=lambda field: not field.isNumeric())
            self.totals_field.setField(likeliest[0].name() if others else "")
        self._show_rows()

    def _show_rows(self) -> None:
        has_totals, is_new = self.totals.currentLayer() is not None, not self.updates.isChecked()
        shown = {
            self.totals_field: has_totals,
            self.kind: has_totals and is_new,
            self.rating: has_totals and is_new and self.kind.currentData() == "rating",
            self.half_life: not is_new,
        }
        for widget, visible in shown.items():
            set_row_visible(self._form, widget, visible)
        self.bands.setEnabled(is_new)
        self.tie_directions.setEnabled(is_new)
