"""`streetmatch:train`."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingOutputBoolean,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
)

from ...core.errors import ModelError
from ...core.training.options import TrainingOptions
from ...core.training.run_folder import Status
from .. import options
from ..inputs import part
from ..jobs import Cancelled
from ..results.trip_table import METRICS
from ..training import wording
from ..training.runs import TrainingRun, free_name
from .algorithm import Algorithm, Run

_LABELS = {"": "The best that the inputs allow", **options.LABELS}
_MISMATCHES = {"new": "MISMATCH", "bundled": "BUNDLED_MISMATCH", "hmm": "HMM_MISMATCH"}
_POLL_S = 0.2
_HELP = (
    "Trains a model for these streets, on a GPU if there is one. The lattice transformer goes on "
    "from the bundled model. Seq2seq and BiGRU are the paper's two models, and work only on the "
    "streets that they were trained on.\n"
    "Labels are the reference routes if there are any, or else the HMM's match of the points. "
    "With no points, trips are simulated on the streets. Some trips are held out, to compare the "
    "new model with the bundled one and the HMM.\n"
    "The dock's Train dialog shows the job's curves, and can resume it if it is cancelled."
)


class Train(Algorithm):
    def name(self) -> str:
        return "train"

    def displayName(self) -> str:
        return "Train a model"

    def shortHelpString(self) -> str:
        return _HELP

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        self.add_streets()
        self.add_points(optional=True)
        self.add_choice("LABELS", "Labels", _LABELS)
        self.add_choice("ARCHITECTURE", "Architecture", options.ARCHITECTURES)
        usual_size = list(options.SIZES).index(TrainingOptions.size)
        self.add_choice("SIZE", "Size of a seq2seq or BiGRU", options.SIZES, usual_size)
        number = QgsProcessingParameterNumber
        budget = number("MAX_MINUTES", "Time budget, minutes", number.Type.Double, None, True, 0.01)
        self.add(budget, "If left empty: 10 for lattice, 32 epochs at the paper's size, or 30.")
        interval = number("INTERVAL", "Fix interval, seconds", number.Type.Double, None, True, 1)
        self.add(interval, options.HELP["interval"], advanced=True)
        usual = TrainingOptions.simulated_trips
        trips = number("SIMULATED_TRIPS", "Simulated trips", defaultValue=usual, minValue=10)
        self.add(trips, advanced=True)
        self.add_hardware()
        self.add(QgsProcessingParameterFileDestination("MODEL", "Model", "Models (*.safetensors)"))
        self.addOutput(QgsProcessingOutputBoolean("IS_BETTER", "Better than both rivals"))
        for name, output in _MISMATCHES.items():
            self.addOutput(QgsProcessingOutputNumber(output, f"Mismatch: {wording.COMPARED[name]}"))

    def perform(self, run: Run) -> dict[str, Any]:
        chosen = TrainingOptions(
            architecture=run.choice("ARCHITECTURE", options.ARCHITECTURES),
            size=run.choice("SIZE", options.SIZES),
            labels=run.choice("LABELS", _LABELS) or None,
            max_minutes=run.value("Double", "MAX_MINUTES") or None,
            interval_s=run.value("Double", "INTERVAL") or None,
            simulated_trips=run.value("Int", "SIMULATED_TRIPS"),
        )
        training = TrainingRun(free_name(f"Processing {chosen.architecture}"))
        training.start(run.inputs(), chosen, part(run.progress, 0, 0.05))
        kept = f"The run is kept as '{training.name}' in the dock's Train dialog."
        try:
            status = _follow(training, run)
        except Cancelled:
            training.request_stop()
            run.feedback.pushInfo(kept)
            raise
        if (summary := status.summary) is None:
            was_stopped = status.state == "stopped"
            cause = "It was stopped." if was_stopped else wording.describe_failure(training, status)
            if not status.steps:
                training.delete()
            raise ModelError(f"{cause} {kept}" if status.steps else cause)

        run.feedback.pushInfo(f"{wording.describe_comparison(summary)}:")
        for name, title in wording.COMPARED.items():
            figures = (f"{t} {summary['metrics'][name][m]:.3f}" for m, t in METRICS.items())
            run.feedback.pushInfo(f"{title}: {', '.join(figures)}")
        for line in (*status.notes, summary["verdict"]):
            run.feedback.pushInfo(line)
        output = run.value("FileOutput", "MODEL")
        try:
            training.copy_model(Path(output))
        except OSError as error:
            raise ModelError(f"{output} cannot be written: {error.strerror}. {kept}") from error
        training.delete()
        mismatches = {out: summary["metrics"][n]["mismatch"] for n, out in _MISMATCHES.items()}
        return {"MODEL": output, "IS_BETTER": summary["is_better"], **mismatches}


def _follow(training: TrainingRun, run: Run) -> Status:
    told = 0
    while (status := training.status()).is_active:
        run.progress(0.05 + 0.9 * (status.steps[-1]["done"] if status.steps else 0), status.stage)
        for validation in status.validations[told:]:
            mismatch = f"Validation mismatch {validation['mismatch']:.3f}"
            run.feedback.pushInfo(f"{mismatch}  ·  {wording.describe_pace(status)}")
        told = len(status.validations)
        time.sleep(_POLL_S)
    return status
