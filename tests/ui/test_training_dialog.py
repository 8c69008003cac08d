import os
import signal
import sqlite3
from contextlib import closing

import processing
import pytest
import qgis.utils
from driving import (
    answer_file_dialog,
    click,
    click_line,
    grid_points,
    grid_streets,
    match,
    match_sample,
    open_tab,
    pick,
    press,
    start_plugin,
    try_match,
    wait_until,
)
from qgis.core import QgsProcessingException, QgsProcessingFeedback, QgsProject
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QApplication, QMessageBox
from qgis.utils import iface


@pytest.fixture(autouse=True)
def no_runs_left(dock):
    yield
    from streetmatch.ui.training.runs import all_runs

    for run in all_runs():
        run.request_stop()
        wait_until(lambda run=run: not run.status().is_active)
        run.delete()
    if dialog := start_plugin().training_dialog:
        dialog.form.architecture.setCurrentIndex(0)
        dialog.hide()


def open_dialog(dock):
    click(open_tab(dock, dock.first_page).currentWidget().train_button)
    return dock.training_dialog


def start(dialog, **choices):
    """Returns the error, if the form is refused."""
    pick(dialog.runs, "New model")
    for name, text in choices.items():
        pick(getattr(dialog.form, name), text)
    dialog.form.threads.setValue(1)
    click(dialog.start)
    wait_until(lambda: not dialog.runner.busy)
    return dialog.banner.label.text() if dialog.banner.isVisible() else None


def steps_drawn(dialog):
    assert not dialog.banner.isVisible(), dialog.banner.label.text()
    minutes = dialog.page.holder.plot.loss.xData
    return 0 if minutes is None else len(minutes)


def wait_for_state(dialog, state):
    wait_until(dialog.resuming.isVisible)
    assert dialog.runs.currentText().endswith(f": {state}"), dialog.banner.label.text()


def test_a_job_outlives_the_dialog_stops_resumes_and_its_model_matches(dock):
    click(dock.match_tab.sample_button)
    dialog = open_dialog(dock)
    assert dialog.form.streets.currentText() == "Sample streets"
    assert dialog.form.labels.currentText() == "Reference routes"
    dialog.form.name.setText("Søndre bydel")
    assert start(dialog) is None
    wait_until(lambda: steps_drawn(dialog) >= 2)
    assert "points/s on C" in dialog.page.pace.text()
    assert "left" in dialog.page.pace.text()
    assert len(dialog.page.holder.plot.mismatch.yData) >= 1

    # As far as the job can tell, this is QGIS being closed and started again.
    drawn = steps_drawn(dialog)
    click(dialog.close_button)
    QgsProject.instance().clear()
    qgis.utils.unloadPlugin("streetmatch")
    dock = start_plugin()
    assert dock.match_tab.train_button.text() == "Training…"
    dialog = open_dialog(dock)
    assert dialog.runs.currentText() == "Søndre bydel: running"
    wait_until(lambda: steps_drawn(dialog) > drawn)

    click(dialog.stop)
    wait_for_state(dialog, "stopped")
    table = dialog.page.comparison
    lines = [table.verticalHeaderItem(line).text() for line in range(table.rowCount())]
    assert lines == ["New model", "Bundled transformer", "HMM"]
    assert dialog.page.compared.text().startswith("Accuracy on")
    assert dialog.banner.label.text().startswith("The new model is")

    stopped_at = dialog.run.status().summary["steps"]
    dialog.more_minutes.setValue(0.1)
    click(dialog.resume)
    click(dialog.close_button)
    wait_until(lambda: dock.match_tab.train_button.text() == "Train…")
    assert "has ended" in iface.messageBar().currentItem().text()
    wait_for_state(open_dialog(dock), "finished")
    assert dialog.run.status().summary["steps"] > stopped_at

    click(dialog.use)
    assert dock.match_tab.model.currentText() == "Søndre bydel (lattice)"
    review = match_sample(dock)
    with closing(sqlite3.connect(review.layers.path)) as result:
        [(recorded,)] = result.execute("SELECT metadata FROM gpkg_metadata")
    assert "ndre bydel.safetensors" in recorded


@pytest.mark.skipif(os.name != "posix", reason="kills the job with a signal")
def test_a_killed_seq2seq_job_resumes_and_its_model_refuses_other_streets(
    dock, monkeypatch, tmp_path
):
    from streetmatch.ui.training.runs import TrainingRun

    launched, launch = [], TrainingRun.launch
    monkeypatch.setattr(TrainingRun, "launch", lambda run: launched.append(launch(run)))
    streets, points = grid_streets(), grid_points()
    dialog = open_dialog(dock)
    dialog.form.simulated_trips.setValue(40)
    seq2seq = "Seq2seq (the paper's transformer)"
    assert start(dialog, labels="Simulated trips", architecture=seq2seq, model_size="Tiny") is None
    wait_until(lambda: steps_drawn(dialog))

    os.kill(launched[0], signal.SIGKILL)
    wait_for_state(dialog, "interrupted")
    assert not dialog.use.isVisible()
    dialog.more_minutes.setValue(0.1)
    click(dialog.resume)
    wait_for_state(dialog, "finished")
    assert "no better" in dialog.banner.label.text()

    answer_file_dialog(tmp_path / "copy")
    click(dialog.save)
    wait_until(lambda: not dialog.runner.busy)
    assert (tmp_path / "copy.safetensors").read_bytes() == dialog.run.model.read_bytes()
    click(dialog.use)
    assert match(dock, streets, points).table.matchers == ["seq2seq", "hmm"]
    click(open_tab(dock, dock.first_page).currentWidget().sample_button)
    assert "trained on" in try_match(dock)

    open_dialog(dock)
    discard = QMessageBox.StandardButton.Discard
    QTimer.singleShot(50, lambda: QApplication.activeModalWidget().button(discard).click())
    click(dialog.delete)
    assert dialog.runs.count() == 1
    dialog.hide()
    assert "seq2seq 1.safetensors" in try_match(dock)


def test_verified_routes_are_labels(dock):
    review = match(dock, grid_streets(), grid_points(*"abcde"))
    dialog = open_dialog(dock)
    assert "No route is verified" in start(dialog, labels="Verified routes")
    click(dialog.close_button)
    for line in range(4):
        click_line(dock, line)
        press(dock, open_tab(dock, dock.review_tab).verify)
    assert review.table.values("verified").sum() == 4

    assert open_dialog(dock).form.labels.currentText() == "Verified routes"
    assert start(dialog) is None
    wait_until(lambda: steps_drawn(dialog))
    click(dialog.stop)
    wait_for_state(dialog, "stopped")
    assert sum(dialog.run.status().summary["trips"].values()) == 4


def test_a_form_that_cannot_be_trained_from_names_the_cause_and_leaves_nothing(dock):
    from streetmatch.ui.folders import in_profile

    dialog = open_dialog(dock)
    assert "line layer" in start(dialog)
    grid_streets()
    assert "point layer" in start(dialog, labels="The HMM's routes")
    grid_points().setSubsetString("false")
    assert "'Fixes' has no features" in start(dialog)
    assert "reference routes" in start(dialog, labels="Reference routes")
    dialog.form.name.setText("../elsewhere")
    assert "Give the model a name" in start(dialog, labels="Simulated trips")
    dialog.form.name.clear()
    assert not list(in_profile("training").iterdir())


def test_processing_trains_a_model_that_match_takes(dock, tmp_path):
    from streetmatch.ui.training.runs import all_runs

    layers = {"STREETS": grid_streets(), "POINTS": grid_points()}
    quick = {"MAX_MINUTES": 0.05, "SIMULATED_TRIPS": 30, "THREADS": 1}
    model = {"MODEL": str(tmp_path / "my model.safetensors")}
    with pytest.raises(QgsProcessingException, match="needs reference routes"):
        processing.run("streetmatch:train", {**layers, **model, "LABELS": 1})
    feedback = QgsProcessingFeedback()

    trained = processing.run(
        "streetmatch:train", {"STREETS": layers["STREETS"], **quick, **model}, feedback=feedback
    )

    assert 0 <= trained["MISMATCH"] < 1
    assert "held-out" in feedback.textLog()
    assert not all_runs()
    matched = processing.run("streetmatch:match", {**layers, **model, "ROUTES": "memory:"})
    assert matched["ROUTES"].featureCount() == 4


def test_cancelling_in_processing_stops_the_job_and_keeps_it_for_the_dialog(dock, tmp_path):
    feedback, model = QgsProcessingFeedback(), tmp_path / "model.safetensors"
    feedback.progressChanged.connect(lambda done: done >= 5 and feedback.cancel())
    parameters = {"STREETS": grid_streets(), "MODEL": str(model)}

    assert processing.run("streetmatch:train", parameters, feedback=feedback) == {}

    wait_for_state(open_dialog(dock), "stopped")
    assert not model.exists()
