import csv

import numpy as np
import pytest
from driving import (
    CRS,
    LEFT,
    PLAIN,
    add_layer,
    answer_file_dialog,
    click,
    click_line,
    column_of,
    feature,
    finish,
    fixes_along,
    grid_points,
    grid_streets,
    hover,
    match,
    match_sample,
    open_tab,
    pause,
    pick,
    pixel_on_map,
    pixel_on_plot,
    press,
    row_of_streets,
    streets_of,
    wkt,
)
from qgis.core import NULL, QgsApplication, QgsPointXY, QgsProject
from qgis.PyQt.QtCore import QPoint, Qt
from qgis.PyQt.QtTest import QTest
from qgis.utils import iface


def headings(model):
    return [model.headerData(i, Qt.Orientation.Horizontal) for i in range(model.columnCount())]


def cells(model, column=0):
    return [model.index(line, column).data() for line in range(model.rowCount())]


def click_heading(tab, text):
    section, header = headings(tab.model).index(text), tab.view.horizontalHeader()
    tab.view.scrollTo(tab.model.index(0, section))
    at = QPoint(header.sectionViewportPosition(section) + 20, 8)
    QTest.mouseClick(header.viewport(), LEFT, PLAIN, at)
    return section


def test_metrics_are_headed_accuracy_only_with_a_reference(dock):
    for reference, said, unsaid in (
        (True, "accuracy", "agreement"),
        (False, "agreement", "accuracy"),
    ):
        match_sample(dock, reference)
        found = headings(dock.trips_tab.model)
        for metric in ("Mismatch", "Acc1", "Acc2", "Jaccard", "BLEU"):
            assert {f"{metric}\n{said}\nTransformer", f"{metric}\n{said}\nHMM"} <= set(found)
        assert unsaid not in "".join(found)
        assert dock.overview_tab.kind.currentText().lower().startswith(said)


@pytest.mark.parametrize("form", ["table", "lines"])
def test_a_reference_for_some_trips_keeps_accuracy_and_agreement_apart(dock, form):
    streets, points = grid_streets(), grid_points()
    if form == "table":
        columns = "field=trip_id:string&field=seq:int&field=segment_id:string&field=forward:int"
        rows = [(None, "a", seq, street, 1) for seq, street in enumerate(row_of_streets(1)[:3])]
        known = add_layer(f"None?{columns}", "Known", rows)
    else:
        rows = [(wkt("LINESTRING", (0, 1), (3, 1)), "a")]
        known = add_layer(f"LineString?crs={CRS}&field=trip_id:string", "Known", rows)
    dock.match_tab.reference.setLayer(known)
    match(dock, streets, points)

    model = dock.trips_tab.model
    assert cells(model, headings(model).index("Jaccard\naccuracy\nHMM")) == ["0.500", ""]
    assert cells(model, headings(model).index("Jaccard\nagreement\nHMM")) == ["", "1.000"]


def test_the_table_sorts_filters_and_sums_up(dock):
    review, tab = match_sample(dock, sparse=True), dock.trips_tab
    section = click_heading(tab, "Points")
    counts = [int(text) for text in cells(tab.model, section)]
    assert counts == sorted(counts)
    click_heading(tab, "Points")
    assert [int(text) for text in cells(tab.model, section)] == counts[::-1]
    assert cells(tab.summary.model(), section) == [f"{sum(counts):,}"]

    metrics = list(review.layers.layer("metrics").getFeatures("matcher = 'hmm'"))
    pooled = np.average(
        [m["mismatch"] for m in metrics], weights=[m["reference_m"] for m in metrics]
    )
    section = headings(tab.model).index("Mismatch\naccuracy\nHMM")
    assert cells(tab.summary.model(), section) == [f"{pooled:.3f}"]

    pick(tab.filter, "Routes differ")
    differing = {str(trip) for trip in column_of(review.layers.layer("disagreements"), "trip_id")}
    assert set(cells(tab.model)) == differing
    pick(tab.filter, "All trips")
    QTest.keyClicks(tab.search, "2")
    assert set(cells(tab.model)) == {str(t) for t in review.table.trip_ids if "2" in str(t)}


def test_selection_is_shared_both_ways_and_a_click_zooms(dock):
    review, tab = match(dock, grid_streets(), grid_points("a", "b", "c")), dock.trips_tab
    routes, canvas = review.layers.routes, iface.mapCanvas()
    click_line(dock, 2)
    assert {route["trip_id"] for route in routes.selectedFeatures()} == {"c"}
    selected = canvas.mapSettings().layerExtentToOutputExtent(
        routes, routes.boundingBoxOfSelected()
    )
    assert canvas.extent().contains(selected)
    assert canvas.extent().width() < 2 * selected.width()
    click_line(dock, 0, Qt.KeyboardModifier.ControlModifier)
    assert {route["trip_id"] for route in routes.selectedFeatures()} == {"a", "c"}

    routes.selectByExpression("trip_id = 'b' AND matcher = 'hmm'")
    assert [line.data() for line in tab.view.selectionModel().selectedRows()] == ["b"]
    click_heading(tab, "Trip")
    click_heading(tab, "Points")
    assert [line.data() for line in tab.view.selectionModel().selectedRows()] == ["b"]


def test_a_crowded_result_is_drawn_plainly_and_a_large_selection_is_listed(dock):
    rows = [row for trip in range(1100) for row in fixes_along(trip, trip % 5)[:2]]
    points = add_layer(
        f"Point?crs={CRS}&field=trip_id:integer&field=time:string&field=v:string", "Many", rows
    )
    review, tab = match(dock, grid_streets(), points), dock.trips_tab
    rules = review.layers.routes.renderer().rootRule().children()
    assert [rule.label() for rule in rules if rule.isScaleOK(1000)] == ["Transformer", "HMM"]
    assert [rule.symbol().symbolLayerCount() for rule in rules if rule.isScaleOK(20_000)] == [1, 1]

    review.layers.routes.selectByExpression("trip_id % 20 > 0")
    assert (tab.filter.currentText(), tab.model.rowCount()) == ("Selected", 1045)
    review.layers.routes.removeSelection()
    assert tab.model.rowCount() == 1100


def test_odd_ids_stay_text_everywhere(dock, tmp_path):
    ids = ["=1+1", "O'Neil|layername=x", '<b>"é"</b>\\', "007", NULL]
    review = match(dock, grid_streets(), grid_points(*ids))
    for up, trip_id in enumerate([*ids[:-1], None], 1):
        click_line(dock, list(dock.trips_tab.model.rows).index(review.table.row_of[trip_id]))
        assert review.layers.layer("trip_fixes").featureCount() == 12
        press(dock, open_tab(dock, dock.review_tab).verify)
        assert [street["segment_id"] for street in review.trip.edits.verified] == row_of_streets(up)
        assert streets_of(review, trip_id) == row_of_streets(up)
    assert dock.review_tab.title.textFormat() == Qt.TextFormat.PlainText

    answer_file_dialog(tmp_path / "trips")
    press(dock, open_tab(dock, dock.trips_tab).export)
    with (tmp_path / "trips.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["trip_id"] for row in rows} == {"'=1+1", *ids[1:-1], ""}
    assert {(row["points"], row["hmm_accuracy_jaccard"]) for row in rows} == {("6", "1")}


def test_next_steps_through_disagreements_largest_first_showing_only_that_trip(dock):
    review, tab = match_sample(dock, sparse=True), open_tab(dock, dock.review_tab)
    layers = review.layers
    stretches = sorted(layers.layer("disagreements").getFeatures(), key=lambda s: -s["length_m"])
    assert len(stretches) >= 2

    for widget, rank in ((tab.next, 1), (tab.next, 2), (tab.previous, 1)):
        click(widget)
        stretch = stretches[rank - 1]
        assert tab.position.text() == f"Disagreement {rank} of {len(stretches)}"
        for role in ("routes", "trip_fixes", "disagreements"):
            assert set(column_of(layers.layer(role), "trip_id")) == {stretch["trip_id"]}
        assert iface.mapCanvas().extent().contains(stretch.geometry().boundingBox())
        assert layers.routes.selectedFeatureCount() == 2
    click(tab.previous)
    assert tab.position.text().startswith(f"Disagreement {len(stretches)} of")

    input_points = (
        QgsProject.instance().layerTreeRoot().findLayer(dock.match_tab.points.currentLayer())
    )
    assert not input_points.isVisible()
    click(tab.alone)
    assert input_points.isVisible()
    assert layers.routes.featureCount() == 2 * len(review.table.trip_ids)


def test_the_trip_plot_and_the_map_follow_each_others_pointer(dock, grid):
    tab, canvas = dock.review_tab, iface.mapCanvas()
    plot, places = tab.holder.plot, grid.trip.places
    assert plot.curves["hmm", "distance_m"].yData == pytest.approx([3] * 6, abs=0.5)
    assert plot.curves["transformer", "speed_kmh"].yData == pytest.approx([12] * 6, abs=1)

    hover(canvas.viewport(), pixel_on_map(places[3], grid.layers.routes))
    assert [(line.isVisible(), line.value()) for line in plot.markers] == [(True, 4)] * 3

    hover(plot.viewport(), pixel_on_plot(plot, 2))
    on_map = canvas.mapSettings().layerToMapCoordinates(grid.layers.routes, QgsPointXY(*places[1]))
    assert grid.view.ring.getPoint(0).distance(on_map) < 0.01
    QTest.mouseClick(plot.viewport(), LEFT, PLAIN, pixel_on_plot(plot, 2))
    assert canvas.center().distance(on_map) < 1


def test_a_bar_of_the_distribution_marks_and_selects_its_trips(dock):
    review, tab = match_sample(dock), open_tab(dock, dock.overview_tab)
    plot = tab.holder.plot
    heights = {matcher: bars.opts["height"] for matcher, bars in plot.bars.items()}
    assert {h.sum() for h in heights.values()} == {len(review.table.trip_ids)}
    bar = heights["hmm"].argmax()
    low, high = plot.edges[bar : bar + 2]

    hover(plot.viewport(), pixel_on_plot(plot, (low + high) / 2))
    assert f"HMM {heights['hmm'][bar]}" in tab.readout.full_text
    assert review.view.lines.size() > 0
    QTest.mouseClick(plot.viewport(), LEFT, PLAIN, pixel_on_plot(plot, (low + high) / 2))

    inside = review.layers.layer("metrics").getFeatures(f"mismatch >= {low} AND mismatch < {high}")
    selected = {route["trip_id"] for route in review.layers.routes.selectedFeatures()}
    assert selected == {row["trip_id"] for row in inside}


def test_street_summaries_count_trips_by_direction_and_show_speed_and_error(dock):
    points = grid_points("a")
    east = fixes_along("east", 1)
    west = [(there[0], "west", *back[2:]) for there, back in zip(east, reversed(east), strict=True)]
    points.dataProvider().addFeatures([feature(points, *row) for row in east + west])
    review, tab = match(dock, grid_streets(), points), open_tab(dock, dock.overview_tab)

    for title in ("Trips by direction", "Mean GPS error"):
        pick(tab.on_map, title)
        assert finish(dock) is None

    traffic = {
        s["forward"]: s
        for s in review.layers.layer("street_trips").getFeatures("segment_id = 'e2-1'")
    }
    assert (traffic[1]["trips"], traffic[0]["trips"]) == (2, 1)
    assert traffic[1]["median_speed_kmh"] == pytest.approx(12, abs=1)
    [error] = review.layers.layer("street_error").getFeatures("segment_id = 'e2-1'")
    assert (error["fixes"], error["mean_error_m"]) == (3, pytest.approx(3, abs=0.1))
    pause()
    shown = {layer.name() for layer in iface.mapCanvas().layers()}
    assert shown == {"Mean GPS error", "Grid", "Fixes"}


@pytest.mark.parametrize("theme", ["default", "Night Mapping"])
def test_every_tab_fits_a_narrow_dock_on_a_laptop(dock, theme):
    QgsApplication.setUITheme(theme)
    try:
        match_sample(dock)
        click(open_tab(dock, dock.review_tab).next)
        click(dock.review_tab.tools["pin"])
        for index in range(dock.tabs.count()):
            open_tab(dock, dock.tabs.widget(index))
            assert dock.minimumSizeHint().width() <= 380
            assert dock.minimumSizeHint().height() <= 580
        assert dock.match_tab.advanced.isCollapsed()
    finally:
        QgsApplication.setUITheme("default")
