import json
import os
import shutil
import subprocess

import processing
import pytest
from driving import (
    column_of,
    finish,
    grid_points,
    grid_streets,
    in_background,
    pause,
    row_of_streets,
    wait_until,
)
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProject,
    QgsVectorLayer,
)

TEMPORARY = "TEMPORARY_OUTPUT"


def test_match_fills_every_output_from_the_selected_features(dock, tmp_path):
    streets, points = grid_streets(), grid_points()
    points.selectByExpression("trip_id = 'b'")
    feedback, progress = QgsProcessingFeedback(), []
    feedback.progressChanged.connect(progress.append)
    parameters = {
        "STREETS": streets,
        "POINTS": QgsProcessingFeatureSourceDefinition(points.id(), True),
        "CARRY": ["vehicle"],
        "RESULT": str(tmp_path / "whole.gpkg"),
        **dict.fromkeys(("ROUTES", "SEGMENTS", "MATCHED_POINTS", "METRICS"), TEMPORARY),
    }

    outputs = processing.runAndLoadResults("streetmatch:match", parameters, feedback=feedback)

    layers = {name: QgsProject.instance().mapLayer(layer) for name, layer in outputs.items()}
    assert column_of(layers["ROUTES"], "vehicle") == ["bus", "bus"]
    assert layers["ROUTES"].renderer().classAttribute() == "matcher"
    assert column_of(layers["SEGMENTS"], "segment_id") == row_of_streets(2) * 2
    assert set(column_of(layers["MATCHED_POINTS"], "source_id")) == {*points.selectedFeatureIds()}
    assert column_of(layers["METRICS"], "kind") == ["agreement"] * 2
    during_run = progress[: progress.index(90)]
    assert len(during_run) > 2
    assert during_run == sorted(during_run)
    dock.workspace.open(tmp_path / "whole.gpkg")
    assert finish(dock) is None
    assert dock.workspace.review.table.trip_ids == ["b"]


def test_a_model_chains_match_into_evaluate(dock):
    from streetmatch.ui.folders import SAMPLE

    source = QgsProcessingModelChildParameterSource
    sample = {name: f"{SAMPLE}|layername={name}" for name in ("streets", "points", "true_routes")}
    steps = {
        "match": {"POINTS": source.fromStaticValue(sample["points"])},
        "evaluate": {
            "ROUTES": source.fromChildOutput("match", "SEGMENTS"),
            "REFERENCE": source.fromStaticValue(sample["true_routes"]),
        },
    }
    model = QgsProcessingModelAlgorithm("both", "tests")
    for name, sources in steps.items():
        child = QgsProcessingModelChildAlgorithm(f"streetmatch:{name}")
        child.setChildId(name)
        for key, value in {"STREETS": source.fromStaticValue(sample["streets"]), **sources}.items():
            child.addParameterSources(key, [value])
        if name == "evaluate":
            output = QgsProcessingModelOutput("scores")
            output.setChildId(name)
            output.setChildOutputName("METRICS")
            child.setModelOutputs({"scores": output})
        model.addChildAlgorithm(child)
    model.updateDestinationParameters()
    [destination] = (parameter.name() for parameter in model.destinationParameterDefinitions())

    scores = processing.run(model, {destination: TEMPORARY})[destination]

    assert set(column_of(scores, "matcher")) == {"transformer", "hmm"}
    assert set(column_of(scores, "kind")) == {"accuracy"}
    assert 0.8 < sum(column_of(scores, "jaccard")) / scores.featureCount() <= 1


def test_batch_mode_writes_a_file_for_each_row(dock, tmp_path):
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    streets = grid_streets().id()
    rows = [
        {
            "STREETS": streets,
            "POINTS": grid_points(trip).id(),
            "MATCHER": 2,
            "ROUTES": str(tmp_path / f"{trip}.gpkg"),
        }
        for trip in "ab"
    ]
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("streetmatch:match")
    dialog, ended = BatchAlgorithmDialog(algorithm), []
    dialog.createSummaryTable = lambda results, errors: ended.append(errors)

    dialog.execute(rows)

    wait_until(lambda: ended)
    dialog.close()
    assert ended == [[]]
    assert [column_of(QgsVectorLayer(row["ROUTES"]), "trip_id") for row in rows] == [["a"], ["b"]]


def test_bad_input_is_a_processing_error_that_names_the_cause(dock):
    streets, points = grid_streets(), grid_points()
    parameters = {"STREETS": points, "POINTS": points, "ROUTES": TEMPORARY}
    with pytest.raises(QgsProcessingException, match="lines"):
        processing.run("streetmatch:match", parameters)
    points.setCrs(QgsCoordinateReferenceSystem())
    with pytest.raises(QgsProcessingException, match="'Fixes' has no CRS"):
        processing.run("streetmatch:match", {**parameters, "STREETS": streets})


def test_a_run_in_the_background_can_be_cancelled(dock, tmp_path):
    output = tmp_path / "routes.gpkg"
    parameters = {"STREETS": grid_streets().id(), "POINTS": grid_points().id()}
    run = in_background("streetmatch:match", {**parameters, "ROUTES": str(output)})
    wait_until(lambda: run.feedback.progress() >= 20)
    pause(100)

    run.task.cancel()

    wait_until(lambda: run.outcomes)
    assert run.outcomes == [False]
    assert not output.exists()


def test_qgis_process_runs_match(dock, tmp_path):
    from streetmatch.ui.folders import SAMPLE

    def run(*arguments):
        variables = {**os.environ, "QGIS_CUSTOM_CONFIG_PATH": str(tmp_path)}
        command = [shutil.which("qgis_process"), *arguments]
        return subprocess.run(command, env=variables, capture_output=True, text=True, check=True)

    run("plugins", "enable", "streetmatch")
    layers = [f"{name.upper()}={SAMPLE}|layername={name}" for name in ("streets", "points")]
    done = run(
        "run", "streetmatch:match", "--json", "--", *layers, f"ROUTES={tmp_path}/routes.gpkg"
    )

    routes = QgsVectorLayer(json.loads(done.stdout)["results"]["ROUTES"])
    assert set(column_of(routes, "matcher")) == {"transformer", "hmm"}
    assert min(route.geometry().length() for route in routes.getFeatures()) > 0
