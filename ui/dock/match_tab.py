"""The form in which a match is set up."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from qgis.core import QgsVectorLayer
from qgis.gui import QgsCheckableComboBox
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QWidget

from ...core.settings import Settings
from .. import options
from ..inputs import MatchInputs, Snapshot
from ..sample import is_sample
from .input_form import InputForm, on_new_layer
from .model_box import ModelBox
from .widgets import button, choice, column, form, narrow, row, scrolling


class MatchTab(InputForm):
    RECORDED = f"{InputForm.RECORDED} carry matcher model"

    match_wanted = pyqtSignal()
    sample_wanted = pyqtSignal()
    training_wanted = pyqtSignal()

    def __init__(self) -> None:
        super().__init__(no_reference="None: compare the matchers")
        self.carry = narrow(QgsCheckableComboBox())
        self.carry.setToolTip(options.HELP["carry"])
        self.matcher = choice(options.MATCHERS)
        self.model = ModelBox()
        self.train_button = button("Train…", self.training_wanted.emit, "Train a model of your own")
        self.keep_edits = QCheckBox("Keep corrections and verified routes", checked=True)
        self.keep_edits.hide()
        tip = "Add a synthetic district with simulated trips and their true routes"
        self.sample_button = button("Load sample", self.sample_wanted.emit, tip)
        self.match_button = button("Match", self.match_wanted.emit)
        self.match_button.setDefault(True)
        self._lay_out()

        on_new_layer(self.points, self._offer_to_carry)
        on_new_layer(self.points, self._leave_sample)
        self._offer_to_carry(self.points.currentLayer())

    def settings(self) -> Settings:
        return replace(
            super().settings(),
            matcher=self.matcher.currentData(),
            model=self.model.currentData() or None,
            carry=self.carry.checkedItems(),
        )

    def inputs(self) -> MatchInputs:
        streets, settings = self.chosen_streets()
        points, reference = self.chosen_points(), self.reference.currentLayer()
        known = None if reference is None else Snapshot(reference)
        return MatchInputs(streets, points, known, settings)

    def use_model(self, path: Path) -> None:
        self.model.choose(str(path))
        if self.matcher.currentData() == "hmm":
            self.matcher.setCurrentIndex(self.matcher.findData("both"))

    def _lay_out(self) -> None:
        basic = form(
            ("Streets", self.streets),
            ("", self.streets_note),
            ("", self.selected_streets),
            ("GPS points", self.points),
            ("", self.selected_points),
            *self.titled("trip_field time_field"),
            ("Reference", self.reference),
            ("Model", row(self.model, self.train_button)),
        )
        advanced = self.fold_away(*self.titled("matcher device threads carry"))
        self.form = QWidget()
        column(self.form, basic, advanced, None, margin=0)
        buttons = row(self.sample_button, self.match_button)
        column(self, scrolling(self.form), self.keep_edits, buttons)

    def _leave_sample(self, points: QgsVectorLayer | None) -> None:
        """The sample's true routes are no reference for the user's own points."""
        if is_sample(self.reference.currentLayer()) and not is_sample(points):
            self.reference.setLayer(None)

    def _offer_to_carry(self, layer: QgsVectorLayer | None) -> None:
        self.carry.clear()
        self.carry.addItems([] if layer is None else layer.fields().names())
