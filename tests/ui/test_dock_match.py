import os
import signal
import sys

import pytest
import qgis.utils
from driving import (
    CRS,
    add_layer,
    click,
    column_of,
    feature,
    finish,
    fixes_along,
    grid_points,
    grid_streets,
    match,
    match_sample,
    open_tab,
    pause,
    pick,
    row_of_streets,
    start_plugin,
    streets_of,
    try_match,
    wait_for_map,
    wait_until,
    wkt,
)
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsField,
    QgsProject,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QDockWidget
from qgis.utils import iface


def test_the_sample_is_recognised_matched_and_drawn_in_both_colours(dock):
    click(dock.match_tab.sample_button)
    assert "synthetic" in dock.banner.label.text()
    assert "LION" in dock.match_tab.streets_note.text()
    boxes = dock.match_tab.field_boxes
    assert (boxes["trip"].currentField(), boxes["time"].currentField()) == ("trip_id", "time")

    points = dock.match_tab.points.currentLayer()
    review = match(dock)

    trips = set(column_of(points, "trip_id"))
    routes = {(route["trip_id"], route["matcher"]) for route in review.layers.routes.getFeatures()}
    assert routes == {(trip, matcher) for trip in trips for matcher in ("transformer", "hmm")}
    assert review.layers.layer("points").featureCount() == 2 * points.featureCount()
    assert dock.trips_tab.model.rowCount() == len(trips)
    assert all(
        review.table.summary(c) < 0.2 for c in review.table.columns() if c.name == "mismatch"
    )
    assert dock.status.full_text.startswith(("Engine: CPU", "Engine: CUDA"))
    wait_for_map()
    image = iface.mapCanvas().grab().toImage()
    drawn = {image.pixel(x, y) for x in range(image.width()) for y in range(0, image.height(), 5)}
    assert {QColor("#0072b2").rgb(), QColor("#e69f00").rgb()} <= drawn


def test_qgis_imports_none_of_the_engines_libraries(dock):
    match_sample(dock)
    assert not {"torch", "numba", "pandas", "geopandas", "pyogrio"} & set(sys.modules)


def test_filter_unsaved_edits_and_selection_are_respected(dock):
    streets, points = grid_streets(), grid_points("a", "b", "c")
    points.setSubsetString("trip_id <> 'b'")
    points.startEditing()
    points.addFeatures([feature(points, *row) for row in fixes_along("unsaved", 5)])
    review = match(dock, streets, points)
    assert sorted(review.table.trip_ids) == ["a", "c", "unsaved"]
    assert streets_of(review, "unsaved") == row_of_streets(5)

    points.selectByExpression("trip_id = 'c'")
    click(open_tab(dock, dock.first_page).currentWidget().selected_points)
    review = match(dock)
    assert review.table.trip_ids == ["c"]
    assert set(column_of(review.layers.layer("points"), "source_id")) == {
        *points.selectedFeatureIds()
    }
    points.rollBack()


def test_a_change_to_a_file_of_streets_is_noticed(dock, tmp_path):
    path = str(tmp_path / "stræder og veje.shp")
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = "ESRI Shapefile"
    context = QgsProject.instance().transformContext()
    QgsVectorFileWriter.writeAsVectorFormatV3(grid_streets(), path, context, options)
    streets = QgsProject.instance().addMapLayer(QgsVectorLayer(path, "File"))
    assert "e2-1" in streets_of(match(dock, streets, grid_points()), "a")

    streets.startEditing()
    streets.changeAttributeValue(next(streets.getFeatures("id = 'e2-1'")).id(), 0, "unsaved")
    assert "unsaved" in streets_of(match(dock), "a")
    streets.changeAttributeValue(next(streets.getFeatures("id = 'unsaved'")).id(), 0, "saved")
    streets.commitChanges()
    assert "saved" in streets_of(match(dock), "a")


def test_advanced_choices_reach_the_engine(dock):
    streets, points = grid_streets(), grid_points()
    streets.addExpressionField("'odd'", QgsField("flow", streets.fields().at(0).type()))
    tab = dock.match_tab
    tab.streets.setLayer(streets)
    tab.points.setLayer(points)
    pick(tab.matcher, "HMM")
    pick(tab.time_zone, "America/New_York")
    tab.carry.setCheckedItems(["vehicle"])
    tab.field_boxes["segment_id"].setField("")
    tab.field_boxes["oneway"].setField("flow")
    tab.oneway_codes.setText("odd=both")

    review = match(dock)

    route = next(review.layers.routes.getFeatures())
    assert review.table.matchers == ["hmm"]
    assert route["vehicle"] == "bus"
    assert route["start_time"].toString("HH:mm") == "12:00"
    assert [streets.getFeature(fid)["id"] for fid in streets_of(review, "a")] == row_of_streets(1)


def test_an_empty_project_asks_for_layers(dock):
    assert "Choose a line layer" in try_match(dock)
    grid_streets()
    assert "Choose a point layer" in try_match(dock)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda points: points.setCrs(QgsCoordinateReferenceSystem()), "'Fixes' has no CRS"),
        (lambda points: points.setSubsetString("false"), "'Fixes' has no features"),
        (lambda points: points.setCrs(QgsCoordinateReferenceSystem("EPSG:32633")), "streets"),
    ],
)
def test_unusable_points_are_refused_with_the_cause(dock, spoil, cause):
    streets, points = grid_streets(), grid_points()
    spoil(points)
    error = try_match(dock, streets, points)
    assert cause in error
    assert "fault" not in error
    assert dock.workspace.review is None


def test_the_engines_advice_names_the_docks_options(dock):
    rows = [(wkt("POINT", (x, 1)), f"03/04/2024 08:0{x}:00") for x in range(5)]
    points = add_layer(f"Point?crs={CRS}&field=time:string", "Unclear", rows)
    assert "the 'Date order' option" in try_match(dock, grid_streets(), points)
    pick(dock.match_tab.date_order, "Day first")
    assert try_match(dock) is None


def start_and_reach_the_engine(dock):
    click(open_tab(dock, dock.first_page).currentWidget().match_button)
    # A paused engine is sure to be in mid-match for as long as the test needs.
    process_id = dock.engine.process_id
    os.kill(process_id, signal.SIGSTOP)
    wait_until(lambda: dock.progress.value() >= 25)
    return process_id


def is_running(process_id):
    try:
        os.kill(process_id, 0)
    except ProcessLookupError:
        return False
    return True


posix_only = pytest.mark.skipif(os.name != "posix", reason="pauses the engine with a signal")


@posix_only
def test_cancel_and_a_dead_engine_leave_nothing_behind_and_matching_goes_on(dock):
    from streetmatch.ui.folders import in_profile

    grid_streets(), grid_points()
    drafts = dock.workspace.closed_drafts()
    cancelled = start_and_reach_the_engine(dock)
    click(dock.cancel)
    assert finish(dock) is None
    assert not is_running(cancelled)

    os.kill(start_and_reach_the_engine(dock), signal.SIGKILL)
    assert "The engine stopped" in finish(dock)

    assert dock.workspace.closed_drafts() == drafts
    assert not list(in_profile("scratch").iterdir())
    assert streets_of(match(dock), "a") == row_of_streets(1)


def test_removing_an_input_during_a_match_does_no_harm(dock):
    streets, points = grid_streets(), grid_points()
    click(dock.match_tab.match_button)
    QgsProject.instance().removeMapLayers([streets.id(), points.id()])
    assert finish(dock) is None
    assert dock.workspace.review.table.trip_ids == ["a", "b"]


def test_closing_the_project_cancels_the_match(dock):
    grid_streets(), grid_points()
    click(dock.match_tab.match_button)
    QgsProject.instance().clear()
    pause(100)
    assert not dock.runner.busy
    assert not QgsProject.instance().mapLayers()


@posix_only
def test_unloading_in_mid_match_is_clean_and_reloading_finds_the_result(dock, grid):
    canvas = iface.mapCanvas()
    click(dock.review_tab.tools["pin"])
    tool = canvas.mapTool()
    process_id = start_and_reach_the_engine(dock)

    assert qgis.utils.unloadPlugin("streetmatch")
    assert canvas.mapTool() is not tool
    pause()

    assert not is_running(process_id)
    assert iface.mainWindow().findChild(QDockWidget, "StreetMatchDock") is None
    assert QgsApplication.processingRegistry().providerById("streetmatch") is None
    reloaded = start_plugin()
    assert finish(reloaded) is None
    assert reloaded.workspace.review.table.trip_ids == ["a", "b"]
