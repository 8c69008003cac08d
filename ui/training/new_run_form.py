"""The form in which a training run is set up."""

from __future__ import annotations

from typing import Any

from qgis.gui import QgsSpinBox
from qgis.PyQt.QtWidgets import QDoubleSpinBox, QLineEdit, QWidget

from ...core.errors import InputError
from ...core.training.options import TrainingOptions
from .. import options
from ..dock.input_form import InputForm
from ..dock.widgets import choice, column, form, label, scrolling, set_row_visible
from ..inputs import MatchInputs, Snapshot
from ..results.reader import open_table
from ..results.workspace import Workspace
from .runs import TrainingRun, free_name

_LABELS = {"reference": "", "verified": "Verified routes", **options.LABELS}
_FEWEST_MINUTES = 0.1
_LABEL_NOTES = {
    "reference": "The trips that have a known route are used.",
    "verified": "The trips that you verified in the result on show are used: {verified:,} so far.",
    "hmm": "The HMM matches your traces, which are then thinned. They should be dense.",
    "simulated": "Trips are simulated on these streets. No GPS is needed.",
}


def minutes_box() -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setRange(_FEWEST_MINUTES, 100_000)
    box.setDecimals(1)
    box.setSuffix(" min")
    return box


class NewRunForm(InputForm):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(no_reference="")
        self._workspace = workspace
        self.name = QLineEdit()
        self.labels, self.labels_note = choice(_LABELS), label()
        self.architecture, self.architecture_note = choice(options.ARCHITECTURES), label()
        self.model_size = choice(options.SIZES)
        self.model_size.setCurrentIndex(self.model_size.findData(TrainingOptions.size))
        self.minutes = minutes_box()
        self.interval = QgsSpinBox()
        self.interval.setRange(0, 600)
        self.interval.setSuffix(" s")
        self.interval.setClearValue(0, "Varied")
        self.interval.setToolTip(options.HELP["interval"])
        self.simulated_trips = QgsSpinBox()
        self.simulated_trips.setRange(10, 1_000_000)
        self.simulated_trips.setClearValue(TrainingOptions.simulated_trips)
        self.simulated_trips.clear()
        self._lay_out()
        for box in (self.labels, self.architecture, self.model_size):
            box.currentIndexChanged.connect(self._follow_choices)
        for box in (self.architecture, self.model_size):
            box.currentIndexChanged.connect(self._suggest_budget)
        self._suggest_budget()
        workspace.runner.busy_changed.connect(self._follow_choices)

    def start_from(self, record: dict[str, Any]) -> None:
        """Take over the dock's layers, and the best labels that they allow."""
        self.hide_layers([layer for r in self._workspace.results for _, layer in r.present()])
        self.restore(record)
        allowed = {
            "reference": self.reference.currentLayer() is not None,
            "verified": self._verified() > 0,
            "hmm": self.points.currentLayer() is not None,
            "simulated": True,
        }
        self.labels.setCurrentIndex(self.labels.findData(next(filter(allowed.get, allowed))))
        self._follow_choices()

    def chosen_run(self) -> tuple[TrainingRun, MatchInputs, TrainingOptions]:
        if self.streets.currentLayer() is None:
            raise InputError("Choose a line layer of streets to train on.")
        streets, settings = self.chosen_streets()
        labels = self.labels.currentData()
        points = None if labels == "simulated" else self.chosen_points()
        inputs = MatchInputs(streets, points, self._known_routes(labels), settings)
        chosen = self._options(
            labels="reference" if labels == "verified" else labels,
            max_minutes=self.minutes.value() or None,
            interval_s=None if inputs.reference else self.interval.value() or None,
            simulated_trips=self.simulated_trips.value(),
        )
        name = self.name.text().strip() or free_name(chosen.architecture)
        return TrainingRun(name), inputs, chosen

    def _options(self, **more: Any) -> TrainingOptions:
        return TrainingOptions(
            self.architecture.currentData(), self.model_size.currentData(), **more
        )

    def _known_routes(self, labels: str) -> Snapshot | None:
        if labels == "reference":
            if (layer := self.reference.currentLayer()) is None:
                raise InputError("Choose the layer of reference routes, or other labels.")
            return Snapshot(layer)
        if labels == "verified":
            if self._workspace.review is None or not self._verified():
                raise InputError("No route is verified. Verify some in the dock's Review tab.")
            return Snapshot(open_table(self._workspace.review.layers.path, "verified_routes"))
        return None

    def _verified(self) -> int:
        review = self._workspace.review
        return 0 if review is None else int(review.table.values("verified").sum())

    def _lay_out(self) -> None:
        self._basic = form(
            ("Streets", self.streets),
            ("", self.selected_streets),
            ("Labels", self.labels),
            ("", self.labels_note),
            ("GPS points", self.points),
            ("", self.selected_points),
            ("Reference", self.reference),
            ("Simulated trips", self.simulated_trips),
            ("Fix interval", self.interval),
            ("Architecture", self.architecture),
            ("", self.architecture_note),
            ("Size", self.model_size),
            *self.titled("device"),
            ("Time budget", self.minutes),
            ("Name", self.name),
        )
        content = QWidget()
        advanced = self.fold_away(*self.titled("threads trip_field time_field"))
        column(content, self._basic, advanced, None, margin=0)
        column(self, scrolling(content), margin=0)

    def _follow_choices(self) -> None:
        labels, usual = self.labels.currentData(), self._options()
        for widget, is_used in (
            (self.points, labels != "simulated"),
            (self.selected_points, labels != "simulated"),
            (self.reference, labels == "reference"),
            (self.simulated_trips, labels == "simulated"),
            (self.interval, labels in ("hmm", "simulated")),
            (self.model_size, usual.architecture != "lattice"),
        ):
            set_row_visible(self._basic, widget, is_used)
        self.labels_note.setText(_LABEL_NOTES[labels].format(verified=self._verified()))
        self.architecture_note.setText(options.HELP[usual.architecture])
        self.name.setPlaceholderText(free_name(usual.architecture))

    def _suggest_budget(self) -> None:
        """The paper's size trains for the paper's epochs, and needs no budget."""
        minutes, epochs = self._options().limits
        self.minutes.setMinimum(0 if epochs else _FEWEST_MINUTES)
        self.minutes.setSpecialValueText(f"As long as {epochs:g} epochs take" if epochs else "")
        self.minutes.setValue(minutes or 0)
