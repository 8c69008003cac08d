from driving import (
    LEFT,
    PLAIN,
    click,
    click_line,
    column_of,
    feature,
    finish,
    fixes_along,
    grid_points,
    match,
    match_sample,
    open_tab,
    pick,
    pixel_on_map,
    place,
    press,
    row_of_streets,
    streets_of,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.utils import iface

ON_ROW_2 = (2.5, 2)


def pixel(dock, corner):
    return pixel_on_map(place(*corner), dock.workspace.review.layers.routes)


def use(dock, kind, *corners):
    if not dock.review_tab.tools[kind].isChecked():
        click(dock.review_tab.tools[kind])
    for corner in corners:
        QTest.mouseClick(iface.mapCanvas().viewport(), LEFT, PLAIN, pixel(dock, corner))
        assert finish(dock) is None


def both_routes(review):
    return [streets_of(review, "a", matcher) for matcher in review.table.matchers]


def test_pinning_a_fix_reroutes_that_trip_only_and_can_be_undone_and_redone(dock, grid):
    tab, others = dock.review_tab, list(grid.reader.rows("segments", ["fid"], "b"))
    use(dock, "pin", (2.5, 1.03), ON_ROW_2)
    assert all("e2-2" in route for route in both_routes(grid))
    assert list(grid.reader.rows("segments", ["fid"], "b")) == others
    assert column_of(grid.layers.layer("corrections"), "kind") == ["pin"]
    assert {route.geometry().length() > 690 for route in grid.layers.routes.selectedFeatures()} == {
        True
    }
    assert grid.table.values("length_m", "hmm")[0] > 690

    press(dock, tab.undo)
    assert both_routes(grid) == [row_of_streets(1)] * 2
    assert grid.layers.layer("corrections").featureCount() == 0
    press(dock, tab.redo)
    assert all("e2-2" in route for route in both_routes(grid))
    press(dock, tab.clear)
    assert both_routes(grid) == [row_of_streets(1)] * 2


def test_a_fix_can_be_dragged_to_its_street(dock, grid):
    use(dock, "pin")
    viewport = iface.mapCanvas().viewport()
    QTest.mousePress(viewport, LEFT, PLAIN, pixel(dock, (2.5, 1.03)))
    QTest.mouseRelease(viewport, LEFT, PLAIN, pixel(dock, ON_ROW_2))
    assert finish(dock) is None
    assert "e2-2" in streets_of(grid, "a")


def test_the_tool_and_the_lone_trip_stay_for_the_next_correction(dock, grid):
    click(dock.review_tab.alone)
    use(dock, "ignore", (5.5, 1.03))
    assert iface.mapCanvas().mapTool() is dock.review_tab.tool
    assert set(column_of(grid.layers.routes, "trip_id")) == {"a"}


def test_a_via_point_is_passed_between_the_nearest_fixes(dock, grid):
    use(dock, "via", (3, 1.5))
    assert all("n3-1" in route for route in both_routes(grid))
    assert grid.trip.edits.corrections[0]["source_id"] == grid.trip.source_ids[2]


def test_an_ignored_fix_is_left_out_until_it_is_clicked_again(dock, grid):
    use(dock, "ignore", (5.5, 1.03))
    assert grid.trip.statuses[-1] == "ignored"
    assert both_routes(grid) == [row_of_streets(1)[:-1]] * 2
    use(dock, "ignore", (5.5, 1.03))
    assert both_routes(grid) == [row_of_streets(1)] * 2


def test_a_miss_changes_nothing_and_escape_leaves_the_tool(dock, grid):
    tab = dock.review_tab
    use(dock, "pin", (3, 2.5))
    assert "No fix" in tab.hint.text()
    use(dock, "pin", (2.5, 1.03))
    for still_in_use in (True, False):
        QTest.keyClick(iface.mapCanvas(), Qt.Key.Key_Escape)
        assert tab.tools["pin"].isChecked() == still_in_use
    assert not grid.done


def test_a_verified_route_becomes_the_reference(dock, grid):
    press(dock, dock.review_tab.verify)
    assert grid.table.values("mismatch", "hmm", "accuracy")[0] == 0
    use(dock, "pin", (2.5, 1.03), ON_ROW_2)
    assert grid.table.values("mismatch", "hmm", "accuracy")[0] > 0.5
    assert dock.trips_tab.model.index(0, 0).data() == "✓ a"
    press(dock, dock.review_tab.verify)
    assert grid.table.kinds() == ["agreement"]


def test_where_the_routes_differ_the_user_says_which_is_right(dock):
    review, tab = match_sample(dock, sparse=True), open_tab(dock, dock.review_tab)
    click(tab.next)
    row, before = review.selected[0], review.table.of_each_matcher("length_m").copy()
    truth = review.table.values("mismatch", "hmm", "accuracy")[row]
    click(tab.verify)
    tab.verify_menu.actions()[1].trigger()
    tab.verify_menu.close()
    assert finish(dock) is None
    assert review.table.values("mismatch", "hmm", "accuracy")[row] == 0
    assert review.table.values("mismatch", "transformer", "accuracy")[row] > 0

    press(dock, tab.undo)
    assert review.table.values("mismatch", "hmm", "accuracy")[row] == truth
    assert abs(review.table.of_each_matcher("length_m") - before).max() < 0.01


def test_edits_survive_a_new_match_even_if_feature_ids_have_shifted(dock, grid):
    use(dock, "pin", (2.5, 1.03), ON_ROW_2)
    click_line(dock, 1)
    press(dock, open_tab(dock, dock.review_tab).verify)
    shifted = grid_points("new")
    rows = fixes_along("b", 2) + fixes_along("a", 1)
    shifted.dataProvider().addFeatures([feature(shifted, *row) for row in rows])

    again = match(dock, points=shifted)

    assert again is not grid
    assert streets_of(again, "a") == streets_of(grid, "a") != row_of_streets(1)
    assert again.table.values("verified")[again.table.row_of["b"]] == 1
    click(open_tab(dock, dock.first_page).currentWidget().keep_edits)
    assert streets_of(match(dock), "a") == row_of_streets(1)
    dock.match_tab.keep_edits.setChecked(True)


def test_edits_are_not_applied_to_other_points_that_share_a_trip_id(dock, grid):
    use(dock, "pin", (2.5, 1.03), ON_ROW_2)
    again = match(dock, points=grid_points("x", "y", "z", "a"))
    assert streets_of(again, "a") == row_of_streets(4)
    assert "The edits of one trip do not fit" in dock.banner.label.text()


def test_street_summaries_follow_a_correction(dock, grid):
    for title in ("Trips by direction", "Routes"):
        pick(open_tab(dock, dock.overview_tab).on_map, title)
        assert finish(dock) is None
    open_tab(dock, dock.review_tab)
    use(dock, "pin", (2.5, 1.03), ON_ROW_2)
    trips = {s["segment_id"]: s["trips"] for s in grid.layers.layer("street_trips").getFeatures()}
    assert trips["e2-2"] == 2
    assert "e2-1" not in trips
