import sys

import pytest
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
    pick,
    row_of_streets,
    saved_as,
    streets_of,
    try_match,
    wait_for_map,
    wkt,
)
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsField,
)
from qgis.PyQt.QtGui import QColor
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


def test_the_samples_seq2seq_matches_at_once_under_its_own_name(dock):
    pick(dock.match_tab.model, "Seq2seq for the sample")
    review = match_sample(dock)

    legend = [category.label() for category in review.layers.routes.renderer().categories()]
    assert legend == ["Seq2seq", "HMM"]
    assert set(column_of(review.layers.routes, "matcher")) == {"seq2seq", "hmm"}
    headings = {" ".join(column.heading) for column in review.table.columns()}
    assert "Mismatch accuracy Seq2seq" in headings
    assert not any("Transformer" in heading for heading in headings)

    click(open_tab(dock, dock.review_tab).next)
    lengths = review.table.of_each_matcher("length_m").copy()
    click(dock.review_tab.verify)
    dock.review_tab.verify_menu.actions()[0].trigger()
    dock.review_tab.verify_menu.close()
    assert finish(dock) is None
    assert review.table.values("mismatch", "seq2seq", "accuracy")[review.selected[0]] == 0
    assert review.table.of_each_matcher("length_m") == pytest.approx(lengths)

    assert "trained on" in try_match(dock, grid_streets(), grid_points())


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
    streets = saved_as(grid_streets(), tmp_path / "streets.shp")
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

    chosen = tab.record()

    review = match(dock)

    assert tab.record() == chosen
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
