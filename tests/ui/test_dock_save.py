import shutil
import subprocess
from pathlib import Path

from driving import (
    answer_file_dialog,
    click,
    click_line,
    finish,
    match,
    open_tab,
    pick,
    press,
    row_of_streets,
    save_result,
    streets_of,
)
from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QApplication, QMessageBox
from qgis.utils import iface


def open_menu(dock):
    menu = dock.result_bar.open.menu()
    menu.aboutToShow.emit()
    return {action.text(): action for action in menu.actions()}


def open_result(dock, path):
    answer_file_dialog(path)
    open_menu(dock)["Open a saved result…"].trigger()
    return finish(dock)


def test_a_saved_result_is_one_styled_file_that_takes_later_edits(dock, grid, tmp_path):
    draft, path = grid.layers.path, tmp_path / "résultat 1.gpkg"
    assert save_result(dock, path) is None
    press(dock, dock.review_tab.verify)

    assert not draft.exists()
    assert not list(tmp_path.glob("*-wal"))
    handed_on = shutil.copy(path, tmp_path / "copy.gpkg")
    routes = QgsVectorLayer(f"{handed_on}|layername=routes")
    assert [category.label() for category in routes.renderer().categories()] == [
        "Transformer",
        "HMM",
    ]
    assert routes.featureCount() == 4
    assert QgsVectorLayer(f"{handed_on}|layername=verified_routes").featureCount() == 6
    assert {layer.source().split("|")[0] for _, layer in grid.layers.present()} == {str(path)}


def test_a_file_that_the_project_uses_is_not_replaced(dock, grid, tmp_path):
    path = tmp_path / "first.gpkg"
    save_result(dock, path)
    review = match(dock)
    dock.workspace.save(review, path)
    assert "is open in this project" in finish(dock)


def test_a_moved_project_comes_back_with_its_layers_table_and_choices(dock, tmp_path):
    project, folder = QgsProject.instance(), tmp_path / "before"
    folder.mkdir()
    click(dock.match_tab.sample_button)
    pick(dock.match_tab.time_zone, "Europe/Paris")
    dock.match_tab.field_boxes["segment_id"].setField("SegmentID")
    trips = match(dock).table.trip_ids
    save_result(dock, folder / "result.gpkg")
    click(open_tab(dock, dock.review_tab).next)
    choices = dock.match_tab.record()
    project.setFilePathStorage(project.filePathStorage().Relative)
    assert project.write(str(folder / "work.qgz"))
    project.clear()
    pick(dock.match_tab.time_zone, "UTC")
    assert dock.trips_tab.model.rowCount() == 0
    folder.rename(tmp_path / "after")

    assert project.read(str(tmp_path / "after" / "work.qgz"))
    assert finish(dock) is None

    assert dock.match_tab.record() == choices
    assert dock.trips_tab.model.rowCount() == len(trips)
    assert dock.workspace.review.layers.routes.featureCount() == 2 * len(trips)
    review = dock.workspace.review
    click_line(
        dock, [review.table.values("apart_m")[row] for row in dock.trips_tab.model.rows].index(0)
    )
    press(dock, open_tab(dock, dock.review_tab).verify)
    assert review.table.values("verified").sum() == 1


def test_a_project_from_the_first_release_opens_whole_and_takes_further_edits(dock, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "project-1.zip", tmp_path)

    assert QgsProject.instance().read(str(tmp_path / "project.qgs"))

    assert finish(dock) is None
    tab, review = dock.match_tab, dock.workspace.review
    assert (tab.streets.currentText(), tab.points.currentText()) == ("streets", "fixes")
    assert (tab.settings().time_zone, tab.settings().carry) == ("America/New_York", ["vehicle"])
    assert [layer.isValid() for _, layer in review.layers.present()] == [True] * 8
    click_line(dock, 1)
    assert [street["segment_id"] for street in review.trip.edits.verified] == row_of_streets(2)
    click_line(dock, 0)
    assert [correction["kind"] for correction in review.trip.edits.corrections] == ["pin"]
    assert "e2-2" in streets_of(review, "a")

    press(dock, open_tab(dock, dock.review_tab).clear)
    assert streets_of(review, "a") == row_of_streets(1)


def test_an_unsaved_result_outlives_a_new_match_and_the_project(dock, grid):
    press(dock, dock.review_tab.verify)
    first = grid.layers.path
    match(dock)
    assert dock.result_bar.results.count() == 2

    QgsProject.instance().clear()

    assert "is kept" in iface.messageBar().currentItem().text()
    open_menu(dock)[first.stem].trigger()
    assert finish(dock) is None
    table = dock.workspace.review.table
    assert dict(zip(table.trip_ids, table.values("verified"), strict=True)) == {"a": 1, "b": 0}


def test_saving_the_project_warns_of_an_unsaved_result_and_brings_it_back(dock, grid, tmp_path):
    project = QgsProject.instance()
    project.write(str(tmp_path / "work.qgz"))
    assert "unsaved result" in iface.messageBar().currentItem().text()
    save_result(dock, tmp_path / "result.gpkg")
    project.read(str(tmp_path / "work.qgz"))
    assert finish(dock) is None
    assert streets_of(dock.workspace.review, "a") == row_of_streets(1)


def test_discarding_an_unsaved_result_asks_first(dock, grid):
    for answer, is_kept in (("Cancel", True), ("Discard", False)):
        choice = getattr(QMessageBox.StandardButton, answer)
        QTimer.singleShot(50, lambda c=choice: QApplication.activeModalWidget().button(c).click())
        click(dock.result_bar.discard)
        assert grid.layers.path.exists() == is_kept
    assert {layer.name() for layer in QgsProject.instance().mapLayers().values()} == {
        "Grid",
        "Fixes",
    }


def test_a_result_from_the_command_line_is_reviewed_in_a_copy(dock, tmp_path):
    from streetmatch.core.recipe import LAUNCHER
    from streetmatch.ui.engine.location import child_variables, engine_python
    from streetmatch.ui.folders import SAMPLE

    path = tmp_path / "cli.gpkg"
    code = (
        "import runpy, sys; runpy.run_path(sys.argv.pop(1))['import_package']();"
        "from streetmatch.core.cli import main; main()"
    )
    variables = dict(item.split("=", 1) for item in child_variables().toStringList())
    command = [engine_python(), "-c", code, LAUNCHER, "match", SAMPLE, SAMPLE, "-o", path]
    subprocess.run([*command, "--matcher", "hmm"], env=variables, check=True)
    original = path.read_bytes()

    assert open_result(dock, path) is None
    click_line(dock, 0)
    click(open_tab(dock, dock.review_tab).verify)
    assert "Choose a line layer of streets" in finish(dock)
    click(open_tab(dock, dock.first_page).currentWidget().sample_button)
    press(dock, open_tab(dock, dock.review_tab).verify)

    assert dock.workspace.review.table.values("verified").sum() == 1
    assert path.read_bytes() == original


def test_a_file_that_is_no_result_is_refused(dock, tmp_path):
    from streetmatch.ui.folders import SAMPLE

    (tmp_path / "text.gpkg").write_text("not a database")
    for path in (SAMPLE, tmp_path / "text.gpkg"):
        error = open_result(dock, path)
        assert path.name in error
        assert "fault" not in error
