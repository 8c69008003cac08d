import processing
import pytest
from driving import (
    CRS,
    LEFT,
    PLAIN,
    add_layer,
    answer_file_dialog,
    click,
    column_of,
    finish,
    grid_streets,
    hover,
    match,
    open_tab,
    pause,
    pick,
    pixel_on_map,
    place,
    press,
    row_of_streets,
    start_plugin,
    wait_until,
    wkt,
)
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingException,
    QgsProject,
    QgsRenderContext,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QPointF
from qgis.PyQt.QtTest import QTest
from qgis.utils import iface


def drives():
    """East along rows 1 to 3 at 10 s a block, but row 2 takes 60 s in the morning (UTC)."""
    rows = []
    for trip in range(48):
        up, hour = 1 + trip % 3, (8, 20)[trip % 2]
        for fix in range(12):
            across = 0.1 + trip / 160 + fix / 2
            seconds = fix * (30 if (up, hour) == (2, 8) else 5)
            time = f"2024-05-01T{hour:02}:{seconds // 60:02}:{seconds % 60:02}Z"
            rows.append((wkt("POINT", (across, up + 0.02)), f"<b>{trip}", time))
    return add_layer(f"Point?crs={CRS}&field=trip_id:string&field=time:string", "Fixes", rows)


def tables():
    """Every stretch of rows 1 and 2. A fare is 3, and 1 for a block of row 1 or 4 of row 2."""
    trips = [(up, a, b) for up in (1, 2) for b in range(7) for a in range(b)]
    steps = [
        (None, trip, seq, street, 1)
        for trip, (up, a, b) in enumerate(trips)
        for seq, street in enumerate(row_of_streets(up)[a:b])
    ]
    fields = "field=trip_id:int&field=seq:int&field=segment_id:string&field=forward:int"
    fares = [(None, trip, "cash", 3 + (b - a) * up**2) for trip, (up, a, b) in enumerate(trips)]
    return add_layer(f"None?{fields}", "Steps", steps), add_layer(
        "None?field=trip_id:int&field=paid:string&field=fare:double", "Fares", fares
    )


def cost_of(layer, street):
    [row] = layer.getFeatures(f"segment_id = '{street}' AND forward = 1")
    return row["cost"]


def class_of(layer, street):
    [row] = layer.getFeatures(f"segment_id = '{street}' AND forward = 1")
    rules = layer.renderer().rootRule().children()
    context = QgsRenderContext()
    context.expressionContext().setFields(layer.fields())
    return [rule.isFilterOK(row, context) for rule in rules].index(True), rules


def fit_fares(dock):
    dock.match_tab.streets.setLayer(grid_streets())
    tab = open_tab(dock, dock.costs_tab)
    for box, layer in zip((tab.form.routes, tab.form.totals), tables(), strict=True):
        box.setLayer(layer)
    pick(tab.form.kind, "A fare, with a fixed part")
    press(dock, tab.fit_button)
    return tab


def click_places(dock, *corners):
    layer = dock.costs_tab.fits.current.layer
    for corner in corners:
        at = pixel_on_map(place(*corner), layer)
        QTest.mouseClick(iface.mapCanvas().viewport(), LEFT, PLAIN, at)
    return finish(dock)


def routes_on_map():
    [layer] = QgsProject.instance().mapLayersByName("Routes by cost")
    return {row["route"]: row for row in layer.getFeatures()}


@pytest.fixture(autouse=True)
def plain_form(dock):
    yield
    form = start_plugin().costs_tab.form
    form.bands.clear()
    form.kind.setCurrentIndex(0)


def test_travel_times_are_learned_drawn_plotted_and_routed_by(dock):
    match(dock, grid_streets(), drives())
    QgsProject.instance().setCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    tab = open_tab(dock, dock.costs_tab)
    tab.form.bands.setText("6, 18")
    press(dock, tab.fit_button)

    page, layer = tab.page, tab.fits.current.layer
    assert cost_of(layer, "e2-1") == pytest.approx(10, rel=0.1)
    assert cost_of(layer, "e2-2") == pytest.approx(60, rel=0.1)
    (slow, rules), (fast, _), (unseen, _) = (class_of(layer, f"e2-{up}") for up in (2, 1, 5))
    assert fast < slow and rules[slow].label().endswith("km/h")
    assert rules[unseen].label() == "Never driven"
    assert "7 held-out trips" in page.error.text() and "constant speed" in page.error.text()
    assert layer not in map(dock.match_tab.streets.layer, range(dock.match_tab.streets.count()))

    wait_until(lambda: page.holder.plot is not None)
    plot = page.holder.plot
    observed, predicted = plot.fit.getData()
    assert predicted == pytest.approx(observed, rel=0.1) and len(observed) == 7
    pause(100)
    dot = plot.plots[0].getViewBox().mapViewToScene(QPointF(observed[0], predicted[0]))
    hover(plot.viewport(), plot.mapFromScene(dot))
    assert "trip <b>" in page.readout.full_text

    click(page.pick)
    assert click_places(dock, (1, 2), (5, 2)) is None
    routes = routes_on_map()
    assert routes["shortest"]["cost"] == pytest.approx(240, rel=0.1)
    assert routes["cheapest"]["cost"] < 140
    assert routes["cheapest"].geometry().length() == pytest.approx(600, abs=20)
    assert "Shortest: " in page.routes["shortest"].text()
    assert page.caution.isVisible()

    pick(page.band, "18:00-06:00")
    assert finish(dock) is None
    assert cost_of(layer, "e2-2") == pytest.approx(10, rel=0.2)
    assert routes_on_map()["cheapest"]["length_m"] == pytest.approx(400, abs=20)
    assert dock.minimumSizeHint().width() <= 380 and dock.minimumSizeHint().height() <= 580

    result = dock.workspace.review.layers.routes
    for opened, shown, hidden in ((dock.trips_tab, result, layer), (tab, layer, result)):
        open_tab(dock, opened)
        assert shown in iface.mapCanvas().layers() and hidden not in iface.mapCanvas().layers()


def test_fares_are_fitted_updated_saved_and_come_back_with_the_project(dock, tmp_path):
    tab = fit_fares(dock)
    first = tab.fits.current
    assert cost_of(first.layer, "e2-2") == pytest.approx(4, abs=0.01)
    assert "fixed part is 3." in tab.page.coverage.text()

    click(tab.new)
    click(tab.form.updates)
    press(dock, tab.fit_button)
    assert "after 42 earlier" in tab.page.coverage.text()
    assert tab.choice.count() == 2

    draft = tab.fits.current.path
    answer_file_dialog(tmp_path / "fäh res.gpkg")
    press(dock, tab.save)
    assert not draft.exists()
    styled = QgsVectorLayer(f"{tmp_path / 'fäh res.gpkg'}|layername=costs")
    assert styled.renderer().type() == "RuleRenderer"
    del styled

    unsaved = first.path
    assert QgsProject.instance().write(str(tmp_path / "project.qgz"))
    QgsProject.instance().clear()
    assert tab.fit_button.isVisible() and unsaved in tab.fits.closed_drafts()
    assert QgsProject.instance().read(str(tmp_path / "project.qgz"))
    assert (tab.choice.count(), tab.choice.currentText()) == (2, "fäh res.gpkg")
    open_tab(dock, tab).page.view.zoom_to(tab.fits.current.layer.extent())
    click(tab.page.pick)
    assert click_places(dock, (1, 2), (5, 2)) is None
    assert routes_on_map()["shortest"]["cost"] == pytest.approx(19, abs=0.5)

    click(tab.discard)
    assert (tmp_path / "fäh res.gpkg").exists() and tab.fits.current.path == unsaved
    assert iface.mapCanvas().mapTool() is not tab.page.tool


def test_what_goes_wrong_is_explained(dock):
    from streetmatch.ui.folders import SAMPLE

    dock.match_tab.streets.setLayer(grid_streets())
    tab = open_tab(dock, dock.costs_tab)
    click(tab.fit_button)
    assert "Match some trips first" in finish(dock)
    tab.form.routes.setLayer(tables()[0])
    click(tab.fit_button)
    assert "with the 'Totals' option" in finish(dock)
    tab.fits.open(SAMPLE)
    assert "holds no StreetMatch costs" in finish(dock)

    fit_fares(dock)
    iface.mapCanvas().zoomByFactor(20)
    click(tab.page.pick)
    assert "The end is over 2 km" in click_places(dock, (1, 2), (40, 2))


def test_processing_learns_times_from_a_matchs_layers_and_updates_a_fit(dock, tmp_path):
    streets, points = grid_streets(), drives()
    result = match(dock, streets, points).layers
    # A filter makes them plain layers, which reach the engine as copies.
    segments, fixes = (result.layer(name).clone() for name in ("segments", "points"))
    segments.setSubsetString("matcher = 'hmm'")
    given = {"STREETS": streets, "COSTS": "TEMPORARY_OUTPUT"}
    fit = str(tmp_path / "fit.gpkg")
    bands = {"BANDS": "15, 23", "TIME_ZONE": "Asia/Tokyo", "FIT": fit}
    outputs = processing.runAndLoadResults(
        "streetmatch:costs", {**given, **bands, "ROUTES": segments, "MATCHED_POINTS": fixes}
    )
    costs = QgsProject.instance().mapLayer(outputs["COSTS"])
    assert cost_of(costs, "e2-2") == pytest.approx(60, rel=0.1)
    assert costs.renderer().type() == "RuleRenderer"
    assert outputs["MEAN_ERROR"] < outputs["BASELINE_MEAN_ERROR"]

    matching = {"STREETS": streets, "POINTS": points, "MATCHER": 2, "ROUTES": "memory:"}
    processing.run(
        "streetmatch:match", {**matching, "COSTS": fit, "RESULT": str(tmp_path / "r.gpkg")}
    )
    assert b"fit.gpkg" in (tmp_path / "r.gpkg").read_bytes()
    with pytest.raises(QgsProcessingException, match="is the travel times"):
        processing.run("streetmatch:match", {**matching, "COSTS": fit, "RESULT": fit})

    again = {**given, "ROUTES": str(result.path), "UPDATE": fit}
    with pytest.raises(QgsProcessingException, match="is the fit to update"):
        processing.run("streetmatch:costs", {**again, "FIT": fit})
    updated = processing.run("streetmatch:costs", again)["COSTS"]
    assert max(column_of(updated, "trips")) == 2 * max(column_of(costs, "trips"))


def test_processing_takes_totals_and_a_strength_of_zero(dock):
    steps, fares = tables()
    given = {"STREETS": grid_streets(), "ROUTES": steps, "TOTALS": fares, "COSTS": "memory:"}
    with pytest.raises(QgsProcessingException, match="which field holds the totals"):
        processing.run("streetmatch:costs", given)
    more = {"TOTALS_FIELD": "fare", "INTERCEPT": True, "STRENGTH": 0}
    costs = processing.run("streetmatch:costs", {**given, **more})["COSTS"]
    assert [cost_of(costs, s) for s in ("e2-1", "e2-2")] == pytest.approx([1, 4], abs=1e-3)
